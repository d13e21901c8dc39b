"""Runs PX4 in a network namespace of its own, because it listens on every interface.

As a script: `isolate.py FD COMMAND...`. It opens the rig's two sockets inside the namespace, hands
them back through the Unix socket FD, and becomes the command.
"""

import ctypes
import fcntl
import os
import signal
import socket
import struct
import sys

from flight.service.system import signal_when_orphaned

SIMULATOR_PORT, PX4_PORT, COMPANION_PORT = 4560, 14580, 14540

_LOOPBACK = "127.0.0.1"
_NEW_NETWORK, _NEW_USER = 0x40000000, 0x10000000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_libc = ctypes.CDLL(None, use_errno=True)


def die_with_parent() -> None:
    """So that nothing is left running if the rig is killed."""
    signal_when_orphaned(signal.SIGKILL)


def main(channel: int, command: list[str]) -> None:
    if _libc.unshare(_NEW_NETWORK) and _libc.unshare(_NEW_NETWORK | _NEW_USER):
        sys.exit(
            f"no network namespace for PX4 ({os.strerror(ctypes.get_errno())}); "
            "allow unprivileged user namespaces, or run as root"
        )
    die_with_parent()
    link = socket.socket(type=socket.SOCK_DGRAM)
    fcntl.ioctl(link, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    link.bind((_LOOPBACK, COMPANION_PORT))
    link.connect((_LOOPBACK, PX4_PORT))
    simulator = socket.create_server((_LOOPBACK, SIMULATOR_PORT))
    with socket.socket(fileno=channel) as rig:
        socket.send_fds(rig, [b"."], [simulator.fileno(), link.fileno()])
    os.execv(command[0], command)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:])
