"""Poses from a motion capture server, read without ever waiting for it."""

import math
import socket
import struct
import time
from typing import Annotated, Literal

import msgspec

from common.errors import InputError
from common.settings import Positive, Settings, choices
from estimation import natnet, vrpn
from estimation.poses import Axes, Pose, Track

Axis = Literal["x", "y", "z", "-x", "-y", "-z"]

_RECONNECT = 1.0  # s without a report of the vehicle
_FIRST_WAIT = 0.12  # s for a new connection's first report, doubling up to `_RECONNECT`
_RETRY = 0.1  # s after a connection fails
_LOST = 0.25  # s without a good pose, before `problem` speaks
_MOST_READS = 16  # in one poll, so that a flood cannot hold up the tick
_SO_TIMESTAMPNS = 35  # Linux's; the socket module lacks it
_TIMESPEC = struct.Struct("@ll")
_LONGEST_WAIT = 0.01  # s that a packet is believed to have waited: the wall clock may jump
_REMEDIES = {
    "frozen": "its pose is frozen; check that the cameras see its markers",
    "stale": "its poses arrive late; check the network, and the load on the server",
    "invalid": "its poses are invalid; check that the cameras see its markers, and mocap.scale",
    "": "it is not tracked; check that the cameras see its markers",
}


class MocapSettings(Settings, frozen=True):
    protocol: Literal["vrpn", "natnet"]
    host: str
    vehicle: str  # the name of its rigid body
    port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 0  # 0 for the protocol's usual one
    axes: tuple[Axis, Axis, Axis] = ("x", "y", "z")  # the server's that are the world's x, y, z
    scale: Positive = 1.0  # m in each of the server's units

    def __post_init__(self) -> None:
        if not Axes(self.axes, self.scale).right_handed:
            raise InputError(
                f"mocap.axes is {list(self.axes)}, which mirrors or flattens the room; "
                'name each axis once, and check the signs: for Y up it is ["x", "-z", "y"]'
            )


class MocapReader:
    def __init__(self, settings: MocapSettings, stepped: bool) -> None:
        is_vrpn = settings.protocol == "vrpn"
        port = settings.port or (vrpn.PORT if is_vrpn else natnet.PORT)
        try:
            address = socket.gethostbyname(settings.host), port
        except (OSError, ValueError):
            raise InputError(
                f"mocap.host is {settings.host!r}, which is unknown; give the server's IP address"
            ) from None
        self._client = vrpn.VrpnClient(address) if is_vrpn else natnet.NatNetClient(address)
        self._server = f"the motion capture server at {settings.host}:{port}"
        self._name, self._stepped = settings.vehicle, stepped
        self._axes = Axes(settings.axes, settings.scale)
        self._vehicle = Track(self._axes)
        self._tracks = {self._name: self._vehicle}
        self._link: socket.socket | None = None
        self._reconnect_at, self._wait = -math.inf, _FIRST_WAIT
        self._complaint = self._client.complaint  # kept while a new connection is being made

    @property
    def accepted(self) -> int:
        return self._vehicle.accepted

    @property
    def rejected(self) -> int:
        return self._vehicle.rejected

    def poll(self, now: float) -> Pose | None:
        """Take in what has come. Return the vehicle's newest pose, if there is a new one."""
        before = self._vehicle.pose
        try:
            if self._link:
                self._read(self._link, now)
            if now >= self._reconnect_at:
                self._connect(now)
            if self._link:
                self._client.maintain(self._link, now)
        except OSError:
            self.close()
            self._reconnect_at = now + _RETRY
        return None if self._vehicle.pose is before else self._vehicle.pose

    def latest(self, name: str) -> Pose | None:
        """Return a body's last good pose, however old."""
        return self._tracks[name].pose if name in self._tracks else None

    def others(self) -> dict[str, Pose]:
        """Return the last good pose of each body but the vehicle."""
        tracks = self._tracks.items()
        return {name: t.pose for name, t in tracks if t.pose and t is not self._vehicle}

    def names(self) -> list[str]:
        """Return the bodies that have been reported."""
        return sorted(name for name, t in self._tracks.items() if t.accepted or t.rejected)

    def problem(self, now: float, name: str | None = None) -> str:
        """Return why a body, by default the vehicle, has no fresh pose; or "" if it has one."""
        name = name or self._name
        if (pose := self.latest(name)) and now - pose.arrived < _LOST:
            return ""
        if self._complaint:
            return f"{self._server} {self._complaint}"
        if name in (names := self.names()):
            return f"motion capture has lost {name!r}: {_REMEDIES[self._tracks[name].objection]}"
        remedy = choices(name, names) if names else "check that the cameras see its markers"
        return f"{self._server} reports no body named {name!r}; {remedy}"

    def close(self) -> None:
        if self._link:
            self._complaint = self._client.complaint
            self._link.close()
            self._link = None

    def _connect(self, now: float) -> None:
        """One lost packet must not cost the standby, which connects in flight, a whole second."""
        self.close()
        self._reconnect_at, self._wait = now + self._wait, min(2 * self._wait, _RECONNECT)
        self._link = socket.socket(socket.AF_INET, self._client.kind | socket.SOCK_NONBLOCK)
        if not self._stepped:
            self._link.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._client.begin(self._link)

    def _read(self, link: socket.socket, now: float) -> None:
        for _ in range(_MOST_READS):
            try:
                data, stamps, _, sender = link.recvmsg(65536, 64)
            except BlockingIOError:
                return
            arrived = now
            if stamps:
                seconds, nanoseconds = _TIMESPEC.unpack(stamps[0][2])
                waited = time.time() - seconds - 1e-9 * nanoseconds
                arrived -= min(max(waited, 0.0), _LONGEST_WAIT)
            for name, stamp, values in self._client.feed(data, sender):
                if name not in self._tracks:
                    self._tracks[name] = Track(self._axes)
                self._tracks[name].offer(arrived, stamp, values)
                if name == self._name:
                    self._reconnect_at, self._wait = now + _RECONNECT, _FIRST_WAIT
            self._complaint = self._client.complaint


def open_mocap(settings: MocapSettings, stepped: bool = False) -> MocapReader:
    """`stepped` is for a clock that is not the wall's: packets then arrive when they are read."""
    return MocapReader(settings, stepped)
