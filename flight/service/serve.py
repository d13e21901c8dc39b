"""Starts the service's processes, and then is its control loop."""

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from arm.stowing import send_legs_to
from common.cli import say
from flight.client import ServiceError
from flight.log.writer import FlightLog
from flight.service.clocks import DeadlineClock, SteppedClock
from flight.service.cockpit import Cockpit
from flight.service.config import ServiceConfig, load_hardware
from flight.service.crew import Crew
from flight.service.desk import run_desk
from flight.service.listener import listening
from flight.service.loop import ControlLoop
from flight.service.messages import Say, channel_pair
from flight.service.recorder import Recorder
from flight.service.stopwatch import Stopwatch
from flight.service.system import become_real_time, freeze_garbage
from flight.service.wires import Wires
from flight.tick import tick_parameters


def serve(config: ServiceConfig) -> bool:
    """Run until SIGTERM or SIGINT, and then until landed. Return whether nothing broke."""
    stopwatch = Stopwatch()
    with _started(config, stopwatch) as loop:

        def stop(*_: object) -> None:
            loop.stopping = True

        signal.signal(signal.SIGTERM, stop)
        signal.signal(signal.SIGINT, stop)
        signal.signal(signal.SIGHUP, stop)
        loop.systemd.notify("READY=1")
        say(f"ready at {config.socket}")
        clock = SteppedClock(config.stepped_clock) if config.stepped_clock else DeadlineClock()
        loop.run(clock, stopwatch)
        loop.systemd.notify("STOPPING=1")
        return not loop.operator.closed


@contextmanager
def _started(config: ServiceConfig, stopwatch: Stopwatch) -> Iterator[ControlLoop]:
    """Yield the loop with everything compiled, the wires open and the other processes up."""
    vehicle, calibration = load_hardware(config)
    logs = Path(config.logs)
    logs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        log = stack.enter_context(closing(FlightLog()))
        listener = stack.enter_context(listening(Path(config.socket)))
        ours, theirs = channel_pair()
        parameters = tick_parameters(vehicle, config.battery_reserve)
        stow = partial(send_legs_to, config.servos, calibration, parameters.stowed_joints.tolist())
        # Forked before any port is open, so that while this process lives it alone can write one.
        desk = multiprocessing.get_context("fork").Process(
            target=run_desk,
            args=(Crew(config, vehicle, Cockpit(theirs), stopwatch), listener, ours, stow),
        )
        desk.start()
        stack.callback(desk.join)
        stack.callback(ours.link.close)
        theirs.link.close()
        listener.close()

        setup = {"vehicle": vehicle, "configuration": config, "calibration": calibration}
        wires = stack.enter_context(Wires(config, vehicle, calibration))
        loop = ControlLoop(parameters, wires, ours, Recorder(log, logs, setup))
        if ours.receive(wait=True) != (Say.READY, True):
            raise ServiceError("the planner could not start; see the lines above")
        freeze_garbage()
        if config.realtime and not config.stepped_clock:
            loop.privileges = become_real_time()
        yield loop
