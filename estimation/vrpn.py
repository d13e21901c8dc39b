"""The part of VRPN that carries tracker poses over TCP."""

import socket
import struct
from contextlib import suppress

from estimation.poses import Report

PORT = 3883
COOKIE = b"vrpn: ver. 07.38  0".ljust(24, b"\0")
HEADER = struct.Struct(">IIIiiI")  # length, s, us, sender, type, sequence number
POSE = struct.Struct(">i4x7d")  # sensor, position, quaternion
POSE_TYPE = "vrpn_Tracker Pos_Quat"
SENDER_NAME, TYPE_NAME = -1, -2  # messages that name the number in their sender field

_SAME_MAJOR_VERSION = len(b"vrpn: ver. 07.")
_LONGEST = 64_000  # VRPN's own buffer


class VrpnParser:
    """VRPN has no marker to look for, so a stream that goes `broken` must be opened again."""

    def __init__(self) -> None:
        self.greeted = self.broken = False
        self._pending = b""
        self._senders: dict[int, str] = {}
        self._pose_type: int | None = None

    def feed(self, received: bytes) -> list[Report]:
        data, at = self._pending + received, 0
        reports: list[Report] = []
        if not self.greeted and len(data) >= len(COOKIE):
            self.greeted = data.startswith(COOKIE[:_SAME_MAJOR_VERSION])
            self.broken, at = not self.greeted, len(COOKIE)
        while not self.broken and at + HEADER.size <= len(data):
            length, seconds, microseconds, sender, kind, _ = HEADER.unpack_from(data, at)
            self.broken = not HEADER.size <= length <= _LONGEST
            body, end = at + HEADER.size, at + length + -length % 8
            if self.broken or end > len(data):
                break
            if kind == self._pose_type and length == HEADER.size + POSE.size:
                values = POSE.unpack_from(data, body)
                if values[0] == 0 and sender in self._senders:
                    stamp = seconds + 1e-6 * microseconds
                    reports.append((self._senders[sender], stamp, values[1:]))
            elif kind in (SENDER_NAME, TYPE_NAME):
                name = data[body + 4 : end].partition(b"\0")[0].decode(errors="replace")
                if kind == SENDER_NAME:
                    self._senders[sender] = name
                elif name == POSE_TYPE:
                    self._pose_type = sender
            at = end
        self._pending = b"" if self.broken else data[at:]
        return reports


class VrpnClient:
    kind = socket.SOCK_STREAM

    def __init__(self, address: tuple[str, int]) -> None:
        self._address = address
        self._parser, self._cookie_sent = VrpnParser(), False

    @property
    def complaint(self) -> str:
        return "" if self._parser.greeted else "does not answer; turn its VRPN streaming on"

    def begin(self, link: socket.socket) -> None:
        self._parser, self._cookie_sent = VrpnParser(), False
        link.connect_ex(self._address)

    def maintain(self, link: socket.socket, now: float) -> None:
        if not self._cookie_sent:
            with suppress(BlockingIOError):  # still connecting
                self._cookie_sent = bool(link.send(COOKIE))

    def feed(self, data: bytes, sender: object) -> list[Report]:
        if not data or self._parser.broken:
            raise ConnectionResetError
        return self._parser.feed(data)
