"""The serial port or UDP socket under the link. Once open, neither blocks nor raises."""

import os
import socket
import termios
from contextlib import suppress
from typing import Annotated, Protocol
from urllib.parse import urlsplit

import msgspec
import serial

from common.errors import InputError
from common.settings import Settings
from common.terminal import read_waiting

LOOPBACK = "127.0.0.1"
BAUD = 921_600

_READ_SIZE = 4096  # a backlog is worked off over several ticks
_READS_BETWEEN_OPENS = 100


class Px4Settings(Settings, frozen=True):
    port: str  # a serial device, or udp://HOST:PORT where PX4 listens
    baud: Annotated[int, msgspec.Meta(gt=0)] = BAUD
    # PX4 answers to the first UDP port that it hears from, so a restart must come from the same.
    local_port: Annotated[int, msgspec.Meta(ge=0, le=65535)] = 14540


class Transport(Protocol):
    def read(self) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


def open_transport(settings: Px4Settings) -> Transport:
    if "://" not in settings.port:
        return SerialPort(settings.port, settings.baud)
    try:
        address = urlsplit(settings.port)
        if address.scheme != "udp" or not address.hostname or not address.port:
            raise ValueError
        host = socket.gethostbyname(address.hostname)
        return UdpClient((host, address.port), settings.local_port)
    except ValueError:
        raise InputError(
            f"px4.port is {settings.port!r}; expected a serial device or udp://HOST:PORT"
        ) from None
    except OSError as error:
        raise InputError(
            f"px4.port {settings.port}: {error.strerror}; check the host, and that no other "
            f"program uses px4.local_port {settings.local_port}"
        ) from None


class SerialPort:
    """Opens the device again when it returns, as a USB port does after a reboot."""

    def __init__(self, device: str, baud: int) -> None:
        try:
            self._port = serial.Serial(device, baud, timeout=0, exclusive=True)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot open PX4's port {device}: {error}; check the cable, that you are in the "
                "dialout group, and that no other program has it open"
            ) from None
        self._failed_reads = 0

    def read(self) -> bytes:
        try:
            if self._port.is_open:
                return read_waiting(self._port.fileno(), _READ_SIZE)
            self._failed_reads += 1
            if self._failed_reads % _READS_BETWEEN_OPENS == 0:
                self._port.open()
        except OSError as error:
            self._close_if_gone(error)
        return b""

    def write(self, data: bytes) -> None:
        """What does not fit is dropped: a late setpoint is worse than none."""
        if self._port.is_open:
            try:
                os.write(self._port.fileno(), data)
            except OSError as error:
                self._close_if_gone(error)

    def stand_by(self) -> None:
        """Follow the device through a reboot, and leave its bytes and lock to another process.

        A USB port that is still held open when it returns comes back under another name.
        """
        try:
            if self._port.is_open:
                termios.tcgetattr(self._port.fileno())  # fails once the device has gone
            else:
                self._port.exclusive = None
                self._port.open()
        except (OSError, termios.error):
            self._port.close()

    def close(self) -> None:
        self._port.close()

    def _close_if_gone(self, error: OSError) -> None:
        if not isinstance(error, BlockingIOError):
            self._port.close()


class UdpClient:
    """A connected socket, so the kernel drops what any other sender addresses to it."""

    def __init__(self, peer: tuple[str, int], local_port: int) -> None:
        self._socket = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        try:
            self._socket.bind((LOOPBACK if peer[0].startswith("127.") else "", local_port))
            self._socket.connect(peer)
        except OSError:
            self._socket.close()
            raise

    def read(self) -> bytes:
        data = b""
        try:
            while len(data) < _READ_SIZE:
                data += self._socket.recv(_READ_SIZE)
        except OSError:
            pass
        return data

    def write(self, data: bytes) -> None:
        try:  # noqa: SIM105, a context manager costs a microsecond
            self._socket.send(data)
        except OSError:
            pass

    def close(self) -> None:
        self._socket.close()


class UdpServer:
    """The autopilot's end, on a free loopback port. It answers whoever spoke last."""

    def __init__(self) -> None:
        self._socket = socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self._socket.bind((LOOPBACK, 0))
        self._peer = None
        port = self._socket.getsockname()[1]
        self.settings = Px4Settings(port=f"udp://{LOOPBACK}:{port}", local_port=0)

    def read(self) -> bytes:
        data = b""
        with suppress(OSError):
            while True:
                datagram, self._peer = self._socket.recvfrom(_READ_SIZE)
                data += datagram
        return data

    def write(self, data: bytes) -> None:
        if self._peer and data:
            with suppress(OSError):
                self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()
