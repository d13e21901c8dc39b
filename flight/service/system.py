"""What the service asks of Linux and tells systemd."""

import ctypes
import gc
import os
import socket
from contextlib import suppress
from typing import NamedTuple

STANDBY_PRIORITY = 45  # just under the kernel's interrupt threads, which bring the loop its bytes
LOOP_PRIORITY = STANDBY_PRIORITY - 1  # so that a loop that spins cannot keep the standby out

_SET_PARENT_DEATH_SIGNAL = 1
_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4


class Privileges(NamedTuple):
    priority: bool = False
    locked_memory: bool = False


def become_real_time(level: int) -> Privileges:
    """Raise this thread's priority and lock memory, as far as permitted."""
    try:
        policy = os.SCHED_FIFO | os.SCHED_RESET_ON_FORK
        os.sched_setscheduler(0, policy, os.sched_param(level))
        priority = True
    except PermissionError:
        priority = False
    # Pages are locked as they are touched: most of the compiler's never will be again.
    locked = ctypes.CDLL(None).mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT) == 0
    return Privileges(priority, locked)


def signal_when_orphaned(number: int) -> None:
    ctypes.CDLL(None).prctl(_SET_PARENT_DEATH_SIGNAL, number)


def freeze_garbage() -> None:
    """Exempt all that exists from collection: a pass over the compiler's objects takes 20 ms."""
    gc.collect()
    gc.freeze()


class Systemd:
    """sd_notify. It does nothing unless the service runs under systemd."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)

    def notify(self, message: str) -> None:
        if self._address:
            with suppress(OSError):
                self._socket.sendto(message.encode(), self._address)
