"""What paces the control loop."""

import socket
import struct
import time

from common.errors import InputError
from flight.signals import TICK_PERIOD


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

    def __init__(self, path: str) -> None:
        self._socket, self._owes_answer = (
            socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET),
            False,
        )
        try:
            self._socket.connect(path)
        except OSError as error:
            raise InputError(f"stepped_clock {path}: {error.strerror}; start the rig") from None

    def wait(self) -> float | None:
        """Return None once the rig has gone."""
        try:
            if self._owes_answer:
                self._socket.send(b"\0")
            self._owes_answer, step = True, self._socket.recv(8)
        except ConnectionError:
            return None
        return struct.unpack("<d", step)[0] if step else None
