"""The part of NatNet 3 and 4 that carries rigid bodies, by unicast."""

import math
import socket
import struct
from enum import IntEnum

from estimation.poses import Report

PORT = 1510
HEADER = struct.Struct("<HH")  # message, and the length of what follows
# Name, own version, NatNet version, clock rate, data port, whether it multicasts, and to where.
SERVER_INFO = struct.Struct("<256s4s4sQH?4s")
BODY = struct.Struct("<i7ffH")  # ID, position, quaternion, marker error, flags
TRACKED = 0x01  # a body's flag
SIZED = (4, 1)  # from this version on, each section gives its length in bytes
SECTIONS_AFTER_BODIES = 5  # skeletons, assets, labelled markers, force plates, devices
MARKER_SET, RIGID_BODY, SKELETON = 0, 1, 2  # kinds of description

_NUMBER, _STAMP = struct.Struct("<I"), struct.Struct("<8xd")  # the stamp follows the timecode
_UNSIZED_SUFFIX = 46  # bytes from the timecode to the end of a frame
_MODELS_CHANGED, _FLAGS_FROM_END = 0x02, 6
_KEEP_ALIVE_PERIOD = 0.5  # s


class Message(IntEnum):
    CONNECT = 0
    SERVER_INFO = 1
    REQUEST_DESCRIPTIONS = 4
    DESCRIPTIONS = 5
    FRAME = 7
    KEEP_ALIVE = 10


def datagram(message: Message, body: bytes = b"") -> bytes:
    return HEADER.pack(message, len(body)) + body


class _Cursor:
    """Reading past the end raises, and each loop reads, so no count can keep one going."""

    def __init__(self, data: bytes) -> None:
        self.data, self.at = data, HEADER.size

    def number(self) -> int:
        self.at += 4
        return _NUMBER.unpack_from(self.data, self.at - 4)[0]

    def text(self) -> bytes:
        start, self.at = self.at, self.data.index(0, self.at) + 1
        return self.data[start : self.at - 1]

    def skip(self, size: int) -> None:
        self.at += size

    def skip_sections(self, count: int) -> None:
        for _ in range(count):
            self.skip(4)
            self.skip(self.number())


class NatNetParser:
    def __init__(self) -> None:
        self.version = (0, 0)
        self.multicast = False
        self.names: dict[int, str] = {}
        self.wants_names = False

    def feed(self, data: bytes) -> list[Report]:
        """Take in one datagram. One that is malformed changes nothing."""
        try:
            message, length = HEADER.unpack_from(data)
            if length > len(data) - HEADER.size:
                return []
            if message == Message.SERVER_INFO:
                _, _, version, _, _, self.multicast, _ = SERVER_INFO.unpack_from(data, HEADER.size)
                self.version, self.wants_names = (version[0], version[1]), True
            elif message == Message.FRAME and self.version >= (3, 0):
                return self._frame(_Cursor(data))
            elif message == Message.DESCRIPTIONS and self.version >= (3, 0):
                self.names, self.wants_names = self._descriptions(_Cursor(data)), False
        except (struct.error, ValueError):
            pass
        return []

    def _frame(self, cursor: _Cursor) -> list[Report]:
        data, sized = cursor.data, self.version >= SIZED
        cursor.skip(4)  # the frame's number
        if sized:
            cursor.skip_sections(2)
        else:
            for _ in range(cursor.number()):  # marker sets
                cursor.text()
                cursor.skip(12 * cursor.number())
            cursor.skip(12 * cursor.number())  # unlabelled markers
        size = BODY.size * cursor.number()
        first = cursor.at + (4 if sized else 0)
        cursor.at = first + size
        if sized:
            cursor.skip_sections(SECTIONS_AFTER_BODIES)
        else:
            cursor.at = max(cursor.at, len(data) - _UNSIZED_SUFFIX)
        (stamp,) = _STAMP.unpack_from(data, cursor.at)
        self.wants_names |= bool(data[-_FLAGS_FROM_END] & _MODELS_CHANGED)
        reports = []
        for body in BODY.iter_unpack(data[first : first + size]):
            if (name := self.names.get(body[0])) is None:
                self.wants_names = True
            elif body[-1] & TRACKED:
                reports.append((name, stamp, body[1:8]))
        return reports

    def _descriptions(self, cursor: _Cursor) -> dict[int, str]:
        bodies = []
        for _ in range(cursor.number()):
            kind = cursor.number()
            if self.version >= SIZED:
                end = cursor.number() + cursor.at
                if kind == RIGID_BODY:
                    bodies.append((cursor.text(), cursor.number()))
                cursor.at = end
            elif kind == RIGID_BODY:
                bodies.append(self._unsized_body(cursor))
            elif kind == MARKER_SET:
                cursor.text()
                for _ in range(cursor.number()):
                    cursor.text()
            elif kind == SKELETON:
                cursor.text()
                cursor.skip(4)
                for _ in range(cursor.number()):
                    self._unsized_body(cursor)
            else:
                break  # force plates, devices and cameras come after the bodies
        return {number: name.decode(errors="replace") for name, number in bodies}

    def _unsized_body(self, cursor: _Cursor) -> tuple[bytes, int]:
        name, number = cursor.text(), cursor.number()
        cursor.skip(16)  # its parent, and its offset from that
        markers = cursor.number()
        cursor.skip(16 * markers)
        for _ in range(markers if self.version >= (4, 0) else 0):
            cursor.text()
        return name, number


class NatNetClient:
    kind = socket.SOCK_DGRAM

    def __init__(self, address: tuple[str, int]) -> None:
        self._address = address
        self._parser, self._next_call = NatNetParser(), -math.inf

    @property
    def complaint(self) -> str:
        if self._parser.multicast:
            return "streams by multicast; set its Transmission Type to Unicast"
        if self._parser.version < (3, 0):
            return "does not answer in NatNet 3 or newer; turn its streaming on, or use VRPN"
        return ""

    def begin(self, link: socket.socket) -> None:
        # Not connected, as frames may come from the server's data port.
        self._parser, self._next_call = NatNetParser(), -math.inf
        link.sendto(datagram(Message.CONNECT), self._address)

    def maintain(self, link: socket.socket, now: float) -> None:
        if now >= self._next_call and self._parser.version[0]:
            self._next_call = now + _KEEP_ALIVE_PERIOD
            link.sendto(datagram(Message.KEEP_ALIVE), self._address)
            if self._parser.wants_names:
                link.sendto(datagram(Message.REQUEST_DESCRIPTIONS), self._address)

    def feed(self, data: bytes, sender: tuple[str, int]) -> list[Report]:
        return self._parser.feed(data) if sender[0] == self._address[0] else []
