"""Dynamixel Protocol 2.0 framing, as the ROBOTIS e-manual defines it."""

import struct
from collections.abc import Iterable
from enum import IntEnum

from fastcrc.crc16 import umts as crc

from arm.registers import Register

BROADCAST = 0xFE
ALERT = 0x80  # in a reply's error byte: the servo has a hardware error

_HEADER = b"\xff\xff\xfd\x00"
# Within a packet the header's first three bytes are followed by a filler, never by its fourth.
_MARK, _STUFFED = b"\xff\xff\xfd", b"\xff\xff\xfd\xfd"
_PREFIX = struct.Struct("<4sBH")  # header, ID, and the length of all that follows
_LONGEST = 1024  # the servos' own buffers are no larger

Packet = tuple[int, bytes]  # the ID, and the instruction with its parameters


class Instruction(IntEnum):
    PING = 0x01
    READ = 0x02
    WRITE = 0x03
    REBOOT = 0x08
    STATUS = 0x55  # a reply: an error byte, then the data
    SYNC_READ = 0x82
    SYNC_WRITE = 0x83


class Refusal(IntEnum):
    """The low bits of a reply's error byte."""

    FAILED = 1
    UNKNOWN_INSTRUCTION = 2
    BAD_CRC = 3
    OUT_OF_RANGE = 4
    WRONG_LENGTH = 5
    BEYOND_LIMIT = 6
    NO_ACCESS = 7


def encode(servo_id: int, body: bytes) -> bytes:
    body = body.replace(_MARK, _STUFFED)
    packet = _PREFIX.pack(_HEADER, servo_id, len(body) + 2) + body
    return packet + crc(packet).to_bytes(2, "little")


def addressed(instruction: Instruction, address: int, size: int) -> bytes:
    """Return how a read, a sync read and a sync write begin."""
    return struct.pack("<BHH", instruction, address, size)


def sync_write(register: Register, ids: Iterable[int], values: Iterable[int]) -> bytes:
    """Return the packet that sets a register in each of these servos. None answers it."""
    begin = addressed(Instruction.SYNC_WRITE, register.address, register.size)
    each = (bytes([i]) + register.pack(value) for i, value in zip(ids, values, strict=True))
    return encode(BROADCAST, begin + b"".join(each))


class Decoder:
    """Finds the intact packets in a stream of any bytes, however it is cut up."""

    def __init__(self) -> None:
        self._pending = b""

    def feed(self, received: bytes) -> list[Packet]:
        data, packets, at = self._pending + received, [], 0
        size = len(data)
        while (start := data.find(_HEADER, at)) >= 0 and start + _PREFIX.size <= size:
            length = data[start + 5] | data[start + 6] << 8
            end = start + _PREFIX.size + length
            at = start + 1
            if not 3 <= length <= _LONGEST:
                continue
            if end > size:
                if data.find(_HEADER, at) < 0:
                    break  # otherwise it was cut short, and waiting would hold up the next
            elif crc(data[start : end - 2]) == data[end - 2] | data[end - 1] << 8:
                body = data[start + _PREFIX.size : end - 2].replace(_STUFFED, _MARK)
                packets.append((data[start + 4], body))
                at = end
        self._pending = data[start if start >= 0 else max(at, size - len(_MARK)) :]
        return packets
