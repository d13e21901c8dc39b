"""The MAVLink cable between service and autopilot. Faults tamper with it, whichever that is."""

import math
from collections import deque
from collections.abc import Callable

from flight.px4 import messages
from flight.px4.link import RATES_AND_THRUST
from flight.px4.messages import Frame, Reader
from flight.px4.status import Mode, unknown_status
from flight.px4.telemetry import Telemetry
from flight.px4.transport import UdpServer


class Lane:
    """One direction. Bytes pass untouched until a fault sets one of the attributes."""

    def __init__(self) -> None:
        self.cut = False
        self.delay = 0.0
        self.rewrites: list[Callable[[Frame], Frame | None]] = []
        self.garbles: list[Callable[[bytes], bytes]] = []
        self.frames: list[Frame] = []  # the last ones sent, before any tampering
        self._reader = Reader()
        self._travelling: deque[tuple[float, bytes]] = deque()

    def carry(self, now: float, data: bytes) -> bytes:
        self.frames = self._reader.feed(data) if data else []
        if self.rewrites:
            frames = self.frames
            for rewrite in self.rewrites:
                frames = list(filter(None, map(rewrite, frames)))
            data = b"".join(f.kind.pack(f.message, f.system, f.component, 0) for f in frames)
        for garble in self.garbles:
            data = garble(data)
        if data and not self.cut:
            self._travelling.append((now + self.delay, data))
        arrived = b""
        while self._travelling and self._travelling[0][0] <= now:
            arrived += self._travelling.popleft()[1]
        return arrived


class Wire:
    """It listens in too, so that the verdict need not rest on what the service says."""

    def __init__(self) -> None:
        self.to_autopilot, self.to_service = Lane(), Lane()
        self.armed, self.mode = False, Mode.UNKNOWN  # by the autopilot's heartbeats
        self.last_setpoint = -math.inf
        self.bad_setpoints = 0
        self._telemetry = Telemetry(unknown_status())
        self._port = UdpServer()
        self.settings = self._port.settings

    def from_service(self, now: float) -> bytes:
        data = self.to_autopilot.carry(now, self._port.read())
        for kind, _, _, message in self.to_autopilot.frames:
            if kind is messages.SET_ATTITUDE_TARGET:
                sound = message.type_mask == RATES_AND_THRUST and 0 <= message.thrust <= 1
                self.bad_setpoints += not (sound and math.isfinite(sum(message)))
                self.last_setpoint = now
        return data

    def from_autopilot(self, now: float, data: bytes) -> None:
        self._port.write(self.to_service.carry(now, data))
        for kind, _, _, message in self.to_service.frames:
            if kind is messages.HEARTBEAT:
                self._telemetry.heartbeat(message)
                status = self._telemetry.status
                self.armed, self.mode = bool(status.armed), Mode(status.mode)

    def close(self) -> None:
        self._port.close()
