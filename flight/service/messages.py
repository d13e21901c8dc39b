"""What the control loop and the operator's process say to each other, a pickled tuple a packet."""

import pickle
import socket
from enum import IntEnum
from typing import Any, NamedTuple

from arm.servos import ArmStatus
from flight.px4.link import Snapshot
from flight.service.system import Privileges

NOTICE = 0.1  # s from the offer of a plan to its beginning
MANOEUVRE_NOTICE = NOTICE + 0.3  # the arm has to leave its stowed position

_LARGEST = 3 << 16  # bytes; a plan is the largest message, and Linux allows 208 KiB by default


class Say(IntEnum):
    # From the loop.
    SAMPLES = 0  # the bytes of a few Samples, and the last pose of each other body
    REPORT = 1
    OFFERED = 2  # when the last plan begins
    # To the loop.
    READY = 3
    PLAN = 4  # the bytes of a Reference
    HOLD = 5
    LAND = 6
    NOTE = 7  # topic and JSON, for the log
    TEXT = 8  # words and level, likewise
    STEP = 9  # under a stepped clock: the samples have been dealt with
    REVISION = 10  # the bytes of a Reference that carries on the one in flight, and its deadline


class Report(NamedTuple):
    """The slow news, five times a second."""

    px4: Snapshot
    px4_failure: str
    arm: ArmStatus
    mocap_problem: str
    poses: tuple[int, int]  # counts of the vehicle's: accepted and rejected by the reader
    log: str  # the file of this flight, or of the last
    log_failure: str
    log_pid: int
    loop_pid: int
    privileges: Privileges


class Channel:
    """One end of a packet socket. Neither sending nor receiving waits, unless asked to."""

    def __init__(self, link: socket.socket) -> None:
        self.link, self.closed = link, False
        self._buffer = memoryview(bytearray(_LARGEST))

    def send(self, say: Say, *values: Any, wait: bool = False) -> bool:
        """Return whether there was room for it."""
        packet = pickle.dumps((int(say), *values))
        if len(packet) > _LARGEST:  # it would arrive cut short
            return False
        try:
            self.link.send(packet, 0 if wait else socket.MSG_DONTWAIT)
        except OSError:
            return False
        return True

    def receive(self, wait: bool = False) -> tuple[Any, ...] | None:
        try:
            size = self.link.recv_into(self._buffer, 0, 0 if wait else socket.MSG_DONTWAIT)
        except BlockingIOError:
            return None
        except ConnectionError:
            size = 0
        self.closed = size == 0
        return None if self.closed else pickle.loads(self._buffer[:size])


def channel_pair() -> tuple[Channel, Channel]:
    first, second = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    return Channel(first), Channel(second)
