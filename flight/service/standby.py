"""The service's main process: it forks the control loop, and takes its place if it falls silent.

systemd kills a whole unit as soon as its main process dies, so the survivor has to be the parent.
"""

import multiprocessing
import signal
import sys

from common.cli import say
from flight.service.clocks import Clock, DeadlineClock, Relay, SteppedClock
from flight.service.config import ServiceConfig
from flight.service.loop import ControlLoop
from flight.service.system import (
    LOOP_PRIORITY,
    STANDBY_PRIORITY,
    Systemd,
    become_real_time,
    signal_when_orphaned,
)

# Counted in the standby's own ticks, so that a pause of the whole computer is not held against
# the loop. Meanwhile PX4 keeps the last body rate.
PATIENCE = 10

_LAST_WORDS = 2000  # ticks in which a stopping loop on the ground may finish its log
_WATCHDOG_EVERY = 40  # ticks
_STILL_LANDING = "WATCHDOG=1\nSTOPPING=1\nEXTEND_TIMEOUT_USEC=5000000"


class Standby:
    """It has its own copy of `loop`, compiled and on the same ports, which it runs only in need."""

    def __init__(self, config: ServiceConfig, loop: ControlLoop) -> None:
        self._config, self._loop = config, loop
        self._systemd, self._ticks = Systemd(), 0
        self._relay = Relay() if config.stepped_clock else None
        self._control = multiprocessing.get_context("fork").Process(target=self._be_the_loop)

    def run(self) -> bool:
        """Return once the service has stopped, and say whether nothing broke."""
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._stop)
        self._control.start()
        try:
            self._take_priority(STANDBY_PRIORITY)
            self._systemd.notify("READY=1")
            say(f"ready at {self._config.socket}")
            path = self._config.stepped_clock
            clock = SteppedClock.connect(path) if path else DeadlineClock()
            if self._watch(clock):
                self._take_over(clock)
        except BaseException:
            self._control.terminate()  # it lands first
            raise
        finally:
            if self._relay:
                self._relay.close()
            self._control.join()
        self._systemd.notify("STOPPING=1")
        return self._control.exitcode == 0

    def _be_the_loop(self) -> None:
        loop = self._loop
        signal_when_orphaned(signal.SIGTERM)
        self._take_priority(LOOP_PRIORITY)
        loop.run(self._relay.far_end() if self._relay else DeadlineClock(), loop.handover.save)
        loop.recorder.log.close()
        sys.exit(int(loop.operator.closed))

    def _watch(self, clock: Clock) -> bool:
        """Return True if the loop has to be relieved, and False if the service is over."""
        loop, control = self._loop, self._control
        saves, silence, told = 0, 0, False
        while (now := clock.wait()) is not None:
            if self._relay:
                self._relay.pass_on(now, control)
            loop.wires.px4.stand_by()
            before, saves = saves, loop.handover.saves
            silence = silence + 1 if saves == before else 0
            if not silence:
                self._feed_watchdog()
                if loop.stopping and not told:  # only now, as a signal just after a fork is lost
                    control.terminate()
                    told = True
            elif silence >= PATIENCE:
                if control.exitcode != 0 and loop.was_armed():
                    return True
                if loop.stopping and silence >= _LAST_WORDS:  # otherwise systemd's watchdog does
                    control.kill()
                if control.exitcode is not None:
                    break
        return False

    def _take_over(self, clock: Clock) -> None:
        self._control.kill()  # first, so that it can never wake up and send again
        self._loop.resume()
        self._loop.run(clock, self._feed_watchdog)

    def _stop(self, *_: object) -> None:
        self._loop.stopping = True

    def _take_priority(self, priority: int) -> None:
        if self._config.realtime and not self._config.stepped_clock:
            self._loop.privileges = become_real_time(priority)

    def _feed_watchdog(self) -> None:
        self._ticks += 1
        if self._ticks % _WATCHDOG_EVERY == 1:
            self._systemd.notify(_STILL_LANDING if self._loop.stopping else "WATCHDOG=1")
