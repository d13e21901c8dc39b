"""Emulated VRPN and NatNet servers on the loopback interface. The caller supplies the poses."""

import socket
import struct
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import ClassVar, Literal

from estimation import natnet, vrpn
from estimation.mocap import MocapSettings
from estimation.natnet import Message

Poses = Mapping[str, tuple[Iterable[float], Iterable[float]]]  # position, and w, x, y, z

LOOPBACK = "127.0.0.1"
_CLOCK_RATE = 10**7  # Hz; Windows's performance counter


class MocapServer(ABC):
    protocol: ClassVar[Literal["vrpn", "natnet"]]

    def __init__(self, names: Iterable[str], link: socket.socket) -> None:
        self._names, self._link = list(names), link
        link.setblocking(False)
        self.port: int = link.getsockname()[1]

    def settings(self, vehicle: str) -> MocapSettings:
        return MocapSettings(protocol=self.protocol, host=LOOPBACK, port=self.port, vehicle=vehicle)

    def publish(self, now: float, poses: Poses) -> None:
        """Send a frame exposed at `now`. A body that is left out is hidden from the cameras."""
        self.serve()
        values = {name: (*p, x, y, z, w) for name, (p, (w, x, y, z)) in poses.items()}
        self.send(self.frame(now, values))

    @abstractmethod
    def serve(self) -> None:
        """Take on new clients and answer their requests, without waiting."""

    @abstractmethod
    def frame(self, now: float, values: Mapping[str, tuple[float, ...]]) -> bytes: ...

    @abstractmethod
    def send(self, data: bytes) -> None:
        """Send any bytes to every client."""

    def close(self) -> None:
        self._link.close()


class VrpnServer(MocapServer):
    protocol = "vrpn"

    def __init__(self, names: Iterable[str], port: int = 0) -> None:
        super().__init__(names, socket.create_server((LOOPBACK, port)))
        self._clients: list[socket.socket] = []

    def greeting(self) -> bytes:
        named = [(vrpn.SENDER_NAME, number, name) for number, name in enumerate(self._names)]
        greeting = vrpn.COOKIE
        for kind, number, name in [*named, (vrpn.TYPE_NAME, 0, vrpn.POSE_TYPE)]:
            text = name.encode() + b"\0"
            greeting += _vrpn_message(0.0, number, kind, len(text).to_bytes(4, "big") + text)
        return greeting

    def serve(self) -> None:
        with suppress(OSError):
            client, _ = self._link.accept()
            client.setblocking(False)
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._clients.append(client)
            client.send(self.greeting())

    def frame(self, now: float, values: Mapping[str, tuple[float, ...]]) -> bytes:
        return b"".join(
            _vrpn_message(now, self._names.index(name), 0, vrpn.POSE.pack(0, *pose))
            for name, pose in values.items()
        )

    def send(self, data: bytes) -> None:
        for client in list(self._clients):
            try:
                client.sendall(data)
            except OSError:  # it has gone, or has long stopped reading
                client.close()
                self._clients.remove(client)

    def close(self) -> None:
        super().close()
        for client in self._clients:
            client.close()


class NatNetServer(MocapServer):
    protocol = "natnet"

    def __init__(
        self, names: Iterable[str], port: int = 0, version: tuple[int, int] = (4, 1)
    ) -> None:
        link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        link.bind((LOOPBACK, port))
        super().__init__(names, link)
        self._version, self._sized = version, version >= natnet.SIZED
        self._clients: list[tuple[str, int]] = []
        self._frames = 0

    def info(self, multicast: bool = False) -> bytes:
        version = bytes([*self._version, 0, 0])
        fields = b"Osprey", version, version, _CLOCK_RATE, self.port, multicast, bytes(4)
        return natnet.datagram(Message.SERVER_INFO, natnet.SERVER_INFO.pack(*fields))

    def descriptions(self) -> bytes:
        """Each body has one marker, and comes with a marker set of its name, as in Motive."""
        entries = []
        for number, name in enumerate(self._names, start=1):
            label, marker = name.encode() + b"\0", b"Marker1\0"
            turn = struct.pack("<4f", 0, 0, 0, 1) if self._version >= (4, 2) else b""
            body = label + struct.pack("<ii12x", number, -1) + turn + _number(1) + bytes(16)
            entries += [
                self._section(natnet.MARKER_SET, label + _number(1) + marker),
                self._section(natnet.RIGID_BODY, body + marker * (self._version >= (4, 0))),
            ]
        return natnet.datagram(Message.DESCRIPTIONS, _number(len(entries)) + b"".join(entries))

    def serve(self) -> None:
        with suppress(OSError):
            while True:
                request, client = self._link.recvfrom(1024)
                message = int.from_bytes(request[:2], "little")
                if message == Message.CONNECT:
                    self._link.sendto(self.info(), client)
                    self._clients = [*(c for c in self._clients[-3:] if c != client), client]
                elif message == Message.REQUEST_DESCRIPTIONS:
                    self._link.sendto(self.descriptions(), client)

    def frame(self, now: float, values: Mapping[str, tuple[float, ...]]) -> bytes:
        self._frames += 1
        marker_sets = bodies = b""
        for number, name in enumerate(self._names, start=1):
            pose = values.get(name, (0, 0, 0, 0, 0, 0, 1))
            marker_sets += name.encode() + b"\0" + struct.pack("<I3f", 1, *pose[:3])
            bodies += natnet.BODY.pack(number, *pose, 0.0, natnet.TRACKED * (name in values))
        count, empty, ticks = len(self._names), self._section(0, b""), round(now * _CLOCK_RATE)
        parts = (
            _number(self._frames),
            self._section(count, marker_sets) + empty + self._section(count, bodies),
            empty * (natnet.SECTIONS_AFTER_BODIES - (not self._sized)),  # assets came with sizes
            struct.pack("<8xd3q", now, ticks, ticks, ticks),
            bytes(8 * self._sized + 6),  # the precision time, the flags and the end tag
        )
        return natnet.datagram(Message.FRAME, b"".join(parts))

    def send(self, data: bytes) -> None:
        for client in self._clients:
            with suppress(OSError):
                self._link.sendto(data, client)

    def _section(self, first: int, body: bytes) -> bytes:
        return _number(first) + (_number(len(body)) if self._sized else b"") + body


def _number(value: int) -> bytes:
    return value.to_bytes(4, "little")


def _vrpn_message(now: float, sender: int, kind: int, body: bytes) -> bytes:
    seconds, microseconds = divmod(round(now * 1e6), 10**6)
    length = vrpn.HEADER.size + len(body)
    header = vrpn.HEADER.pack(length, seconds % 2**32, microseconds, sender, kind, 0)
    return header + body + bytes(-length % 8)
