"""What paces the control loop."""

import os
import select
import socket
import struct
import time
from multiprocessing.process import BaseProcess
from typing import Self

from common.errors import InputError
from flight.signals import TICK_PERIOD

STEP = struct.Struct("<d")  # a tick's time, on a stepped clock's socket


class DeadlineClock:
    """Ticks on a fixed grid of the monotonic clock, so that lateness never accumulates."""

    def __init__(self) -> None:
        self._origin, self._ticks = time.monotonic(), 0
        self.late = 0.0  # s after its deadline that the last wait returned

    def wait(self) -> float | None:
        """Return the time of the next tick when it has come. Ticks already past are skipped."""
        self._ticks += 1
        deadline = self._origin + self._ticks * TICK_PERIOD
        # Python turns this into an absolute clock_nanosleep, which no signal shortens.
        time.sleep(max(deadline - time.monotonic(), 0.0))
        self.late = max(time.monotonic() - deadline, 0.0)
        self._ticks += int(self.late / TICK_PERIOD)
        return self._origin + self._ticks * TICK_PERIOD


class SteppedClock:
    """The rig sends each tick's time, and waits to hear that the tick is over."""

    late = 0.0

    def __init__(self, link: socket.socket) -> None:
        self._link, self._owes_answer = link, False

    @classmethod
    def connect(cls, path: str) -> Self:
        link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            link.connect(path)
        except OSError as error:
            raise InputError(f"stepped_clock {path}: {error.strerror}; start the rig") from None
        return cls(link)

    def wait(self) -> float | None:
        """Return None once the rig has gone."""
        try:
            if self._owes_answer:
                self._link.send(b"\0")
            self._owes_answer, step = True, self._link.recv(STEP.size)
        except ConnectionError:
            return None
        return STEP.unpack(step)[0] if step else None


Clock = DeadlineClock | SteppedClock


class Relay:
    """Passes a stepped clock on to a forked child. One that is dead or frozen misses its ticks."""

    def __init__(self) -> None:
        self._near, self._far = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._unanswered = False

    def far_end(self) -> SteppedClock:
        """For the child."""
        self._near.close()
        return SteppedClock(self._far)

    def pass_on(self, now: float, child: BaseProcess) -> None:
        """Return when the child has had its tick, or cannot."""
        if not self._unanswered:
            self._near.send(STEP.pack(now))
        while not select.select([self._near], [], [], 0.01)[0]:
            if _is_frozen(child) or child.exitcode is not None:
                self._unanswered = True
                return
        self._near.recv(1)
        self._unanswered = False

    def close(self) -> None:
        self._near.close()
        self._far.close()


def _is_frozen(child: BaseProcess) -> bool:
    try:
        return bool(os.waitid(os.P_PID, child.pid or 0, os.WSTOPPED | os.WNOHANG | os.WNOWAIT))
    except ChildProcessError:  # it has ended
        return False
