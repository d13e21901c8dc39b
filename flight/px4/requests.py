"""Changes of mode and arming. An acknowledgement proves nothing: only a heartbeat confirms one."""

import math
from dataclasses import dataclass

from flight.px4.messages import Writer, mavlink
from flight.px4.status import MODE_NUMBERS, STICK_MODES, Mode, Px4Status

PATIENCE = 3.0  # s
FORCE = 21196  # disarms even in the air
_RETRY = 0.25  # s


@dataclass
class _Request:
    field: str  # of Px4Status
    wanted: int
    action: str
    command: tuple[int, ...]
    began: float
    mode_before: int
    sent: float = -math.inf
    confirmed: bool = False
    answer: str = "no answer came"


class Requests:
    def __init__(self, status: Px4Status) -> None:
        self.failure = ""
        self.explanation = ""  # PX4's last warning since a request began
        self._status = status
        self._queue: list[_Request] = []
        self._latest: dict[str, _Request] = {}

    @property
    def pending(self) -> bool:
        return bool(self._queue)

    def mode(self, now: float, mode: Mode) -> None:
        command = (mavlink.MAV_CMD_DO_SET_MODE, 1, *MODE_NUMBERS[mode])
        self._add(now, "mode", mode, f"enter {mode.name.title()}", command)

    def armed(self, now: float, armed: bool, force: bool) -> None:
        command = (mavlink.MAV_CMD_COMPONENT_ARM_DISARM, armed, FORCE * (force and not armed))
        self._add(now, "armed", armed, "arm" if armed else "disarm", command)

    def cancel(self) -> None:
        self._queue.clear()
        self._latest.clear()

    def acknowledged(self, command: int, result: int) -> None:
        if self._queue and self._queue[0].command[0] == command:
            accepted = result == mavlink.MAV_RESULT_ACCEPTED
            self._queue[0].answer = "it accepted, but nothing changed" if accepted else "it refused"

    def heartbeat(self) -> None:
        if not self._queue:
            return
        request, status = self._queue[0], self._status
        if request.sent > -math.inf and getattr(status, request.field) == request.wanted:
            request.confirmed = True
            del self._queue[0]
        elif status.armed and status.mode in STICK_MODES and status.mode != request.mode_before:
            self.cancel()  # a retry would take the vehicle from the pilot

    def send_due(self, now: float, writer: Writer, streaming: bool) -> bool:
        """Send or give up the first request, and return whether it was sent."""
        request, mode = self._queue[0], self._latest.get("mode")
        if now - request.began > PATIENCE:
            reason = f" ({self.explanation})" if self.explanation else ""
            self.failure = f"PX4 did not {request.action}: {request.answer}{reason}"
            self.cancel()
        elif (request.field, request.wanted) == ("mode", Mode.OFFBOARD) and not streaming:
            request.answer = "no setpoints were being sent"
        elif request.action == "arm" and mode and self._status.mode != mode.wanted:
            request.answer = "someone changed its mode"
        elif now - request.sent >= _RETRY:
            request.sent = now
            writer.command(*request.command)
            return True
        return False

    def _add(
        self, now: float, field: str, wanted: int, action: str, command: tuple[int, ...]
    ) -> None:
        latest = self._latest.get(field)
        same = latest is not None and latest.command == command
        if latest and same and (not latest.confirmed or getattr(self._status, field) == wanted):
            return
        request = _Request(field, wanted, action, command, now, self._status.mode)
        self._latest[field], self.failure, self.explanation = request, "", ""
        self._queue = [other for other in self._queue if other.field != field]
        # Arming waits for the mode; nothing else waits for anything.
        self._queue.insert(len(self._queue) if action == "arm" else 0, request)
