"""Finds the messages of an MCAP file in batches, as far as the file is intact.

The library's reader makes an object of every message and index entry, and an hour has millions.
"""

import struct
from collections.abc import Iterator
from io import BytesIO
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile, McapError
from mcap.opcode import Opcode
from mcap.records import Channel, Chunk, Metadata
from mcap.stream_reader import get_chunk_data_stream
from mcap.writer import MCAP0_MAGIC
from zstandard import ZstdError

from common.records import Array

# How a file that was cut off, or ends in rubbish, shows itself.
_DAMAGE = (McapError, ZstdError, struct.error, ValueError, OverflowError, MemoryError)
_LARGEST_RECORD = 1 << 26  # bytes
_BATCH = 1 << 22  # bytes

_PREFIX = struct.Struct("<BQ")  # of every record: its opcode, and the length of the rest
_MESSAGE_HEAD = np.dtype(
    [
        ("opcode", "u1"),
        ("length", "<u8"),
        ("channel", "<u2"),
        ("sequence", "<u4"),
        ("log_time", "<i8"),
        ("publish_time", "<i8"),
    ]
)


class Messages(NamedTuple):
    """One channel's. Each lies in `data`, from its start to its end."""

    dates_ns: Array
    sequences: Array
    data: bytearray
    starts: Array
    ends: Array


class Scan:
    """Its attributes hold what has been found so far."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.channels: dict[int, Channel] = {}
        self.metadata: dict[str, dict[str, str]] = {}
        self.finished = False

    def batches(self) -> Iterator[dict[int, Messages]]:
        """Yield messages by their channel's number. The last batch may be empty."""
        data, offsets = bytearray(), list[int]()
        try:
            for records in self._chunks():
                offsets += self._message_offsets(records, len(data))
                data += records
                if len(data) >= _BATCH:
                    yield _by_channel(data, offsets)
                    data, offsets = bytearray(), []
        except _DAMAGE:
            pass
        yield _by_channel(data, offsets)

    def _chunks(self) -> Iterator[bytes]:
        """Yield each chunk's records. A message or a channel outside any counts as a chunk."""
        read, intact = self._stream.read, True
        if read(len(MCAP0_MAGIC)) != MCAP0_MAGIC:
            return
        while True:
            opcode, length = _PREFIX.unpack(prefix := read(_PREFIX.size))
            if not opcode or length > _LARGEST_RECORD or len(body := read(length)) < length:
                return
            match opcode:
                case Opcode.CHUNK:
                    try:
                        chunk, size = get_chunk_data_stream(_parsed(Chunk, body), validate_crc=True)
                        yield chunk.read(size)
                    except _DAMAGE:  # those after it are whole, and their ticks are numbered
                        intact = False
                case Opcode.MESSAGE_INDEX:  # the commonest by far
                    pass
                case Opcode.MESSAGE | Opcode.CHANNEL:
                    yield prefix + body
                case Opcode.METADATA:
                    found = _parsed(Metadata, body)
                    self.metadata.setdefault(found.name, found.metadata)
                case Opcode.FOOTER:
                    self.finished = intact and read(len(MCAP0_MAGIC)) == MCAP0_MAGIC
                    return

    def _message_offsets(self, records: bytes, base: int) -> list[int]:
        """Channels on the way are noted."""
        offsets, at, end = [], 0, len(records)
        unpack, prefix_size, message = _PREFIX.unpack_from, _PREFIX.size, Opcode.MESSAGE.value
        shortest = _MESSAGE_HEAD.itemsize - prefix_size
        while at < end:
            opcode, length = unpack(records, at)
            if opcode == message and length >= shortest:
                offsets.append(base + at)
            elif opcode == Opcode.CHANNEL:
                channel = _parsed(Channel, records[at + prefix_size : at + prefix_size + length])
                self.channels.setdefault(channel.id, channel)
            at += prefix_size + length
        if at > end:
            raise EndOfFile
        return offsets


def gathered(data: bytearray, offsets: Array, dtype: np.dtype[Any]) -> Array:
    """Return the records that begin at these offsets."""
    size = dtype.itemsize
    # As plain bytes, since NumPy copies records a field at a time.
    at_every_byte = np.ndarray(max(len(data) - size + 1, 0), f"V{size}", data, strides=1)
    return at_every_byte[offsets].view(dtype)


def _by_channel(data: bytearray, offsets: list[int]) -> dict[int, Messages]:
    begins = np.array(offsets, np.int64)
    heads = gathered(data, begins, _MESSAGE_HEAD)
    starts = begins + _MESSAGE_HEAD.itemsize
    ends = begins + _PREFIX.size + heads["length"].astype(np.int64)
    dates_ns, sequences, batch = heads["log_time"], heads["sequence"].astype(np.int64), {}
    for channel in np.unique(heads["channel"]).tolist():
        own = heads["channel"] == channel
        batch[channel] = Messages(dates_ns[own], sequences[own], data, starts[own], ends[own])
    return batch


def _parsed(kind: Any, body: bytes) -> Any:
    return kind.read(ReadDataStream(BytesIO(body)))
