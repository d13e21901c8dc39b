"""Reads a flight log by its own description of itself, as far as it is intact."""

import struct
from array import array
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from mcap.exceptions import McapError
from mcap.records import Channel, Message, Metadata
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from common.errors import InputError
from common.records import Array
from flight.log.layout import FORMAT, dtype_of

# How a file that was cut off, or ends in rubbish, shows itself.
_DAMAGE = (McapError, ZstdError, struct.error, ValueError, OverflowError, MemoryError)
_LARGEST_RECORD = 1 << 26  # bytes


class Note(NamedTuple):
    t: float  # s, on the tick's clock
    data: Any


class Series(NamedTuple):
    t: Array
    numbers: Array  # of the tick that each belongs to; a jump is a gap in the log
    records: Array  # in the layout that they were written in


@dataclass
class Log:
    path: Path
    versions: dict[str, str] = field(default_factory=dict)
    origin: float = 0.0  # the Unix time at which the tick's clock read zero
    finished: bool = False
    series: dict[str, Series] = field(default_factory=dict)
    notes: defaultdict[str, list[Note]] = field(default_factory=lambda: defaultdict(list))

    @property
    def ticks(self) -> Series:
        if "tick" not in self.series:
            raise InputError(f"{self.path}: the log ends before its first tick; choose another")
        return self.series["tick"]

    @property
    def missing_ticks(self) -> int:
        return int(self.ticks.numbers[-1]) - len(self.ticks.numbers)

    def last(self, topic: str) -> Any:
        """Return the newest note on a topic, or an empty one."""
        return self.notes[topic][-1].data if self.notes[topic] else {}

    def name_of(self, kind: str, value: int) -> str:
        """Return what a Phase or an Event was called in the release that wrote the log."""
        return self.last("names").get(kind, {}).get(str(value), "").lower()


class _Messages:
    """One channel's, in columns: an hour has millions."""

    def __init__(self) -> None:
        self.dates_ns, self.numbers, self.ends = array("q"), array("q"), array("q", [0])
        self.data = bytearray()

    def add(self, message: Message) -> None:
        self.dates_ns.append(message.log_time)
        self.numbers.append(message.sequence)
        self.data += message.data
        self.ends.append(len(self.data))


def read_log(path: str | Path) -> Log:
    log = Log(Path(path))
    channels: dict[int, Channel] = {}
    messages: defaultdict[int, _Messages] = defaultdict(_Messages)
    metadata: dict[str, dict[str, str]] = {}
    with log.path.open("rb") as stream:
        reader = StreamReader(stream, validate_crcs=True, record_size_limit=_LARGEST_RECORD)
        try:
            for record in reader.records:
                if isinstance(record, Message):
                    messages[record.channel_id].add(record)
                elif isinstance(record, Channel):
                    channels.setdefault(record.id, record)
                elif isinstance(record, Metadata):
                    metadata.setdefault(record.name, record.metadata)
            log.finished = True
        except _DAMAGE:
            pass
    log.versions = metadata.get("osprey", {})
    if not (written := log.versions.get("format", "")).isdecimal():
        raise InputError(f"{path}: not a flight log; give an .mcap file that `flight serve` wrote")
    if int(written) > FORMAT:
        raise InputError(f"{path}: its format is {written}, newer than {FORMAT}; update Osprey")
    origin_ns = int(metadata.get("clock", {}).get("origin_ns", 0))
    log.origin = origin_ns / 1e9
    for number in channels.keys() & messages.keys():
        channel, found = channels[number], messages[number]
        topic, t = channel.topic.lstrip("/"), (np.array(found.dates_ns) - origin_ns) / 1e9
        if layout := channel.metadata.get("layout"):
            dtype = dtype_of(msgspec.json.decode(layout))
            log.series[topic] = Series(t, np.array(found.numbers), np.frombuffer(found.data, dtype))
        elif channel.message_encoding == "json":
            notes = (msgspec.json.decode(found.data[a:b]) for a, b in pairwise(found.ends))
            log.notes[topic] = list(map(Note, t.tolist(), notes))
    return log
