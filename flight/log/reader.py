"""Reads a flight log by its own description of itself, as far as it is intact."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from common.errors import InputError
from common.records import Array
from flight.log.layout import FORMAT, dtype_of
from flight.log.scanning import Messages, Scan, gathered

_FOR_VIEWERS = "pose"  # a topic that only repeats the ticks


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
    versions: dict[str, str]
    origin: float  # the Unix time at which the tick's clock read zero
    finished: bool
    missing_ticks: int
    series: dict[str, Series]
    notes: defaultdict[str, list[Note]]

    @property
    def ticks(self) -> Series:
        if "tick" not in self.series:
            raise InputError(f"{self.path}: the log ends before its first tick; choose another")
        return self.series["tick"]

    def last(self, topic: str) -> Any:
        """Return the newest note on a topic, or an empty one."""
        return self.notes[topic][-1].data if self.notes[topic] else {}

    def name_of(self, kind: str, value: int) -> str:
        """Return what a Phase or an Event was called in the release that wrote the log."""
        return self.last("names").get(kind, {}).get(str(value), "").lower()


def read_log(path: str | Path) -> Log:
    return joined(read_parts(path))


def read_parts(path: str | Path) -> Iterator[Log]:
    """Yield a log a few megabytes at a time, so that its length costs no memory.

    A part's series hold its own records, if any. All else is of the whole log up to there.
    """
    notes: defaultdict[str, list[Note]] = defaultdict(list)
    path, ticks, missing = Path(path), 0, 0
    with path.open("rb") as stream:
        scan = Scan(stream)
        for batch in scan.batches():
            versions, series = scan.metadata.get("osprey", {}), {}
            _check_format(path, versions.get("format", ""))
            origin_ns = _origin_ns(path, scan.metadata.get("clock", {}).get("origin_ns", "0"))
            for number in scan.channels.keys() & batch.keys():
                channel, found = scan.channels[number], batch[number]
                topic, t = channel.topic.lstrip("/"), (found.dates_ns - origin_ns) / 1e9
                if layout := channel.metadata.get("layout"):
                    series[topic] = Series(t, found.sequences, _records(path, found, layout))
                elif channel.message_encoding == "json" and topic != _FOR_VIEWERS:
                    notes[topic] += map(Note, t.tolist(), _decoded(found))
            if "tick" in series:
                ticks += len(numbers := series["tick"].numbers)
                missing = int(numbers[-1]) - ticks
            yield Log(path, versions, origin_ns / 1e9, scan.finished, missing, series, notes)


def joined(parts: Iterable[Log]) -> Log:
    """Return the log that has the records of all its parts."""
    # A bytearray grows in place, where concatenating would hold everything twice.
    columns: dict[str, list[tuple[bytearray, np.dtype[Any]]]] = {}
    for part in parts:
        for topic, series in part.series.items():
            empty = [(bytearray(), column.dtype) for column in series]
            for (data, _), column in zip(columns.setdefault(topic, empty), series, strict=True):
                data += column.view(np.uint8).data
    whole = {
        topic: Series(*(np.frombuffer(data, dtype) for data, dtype in found))
        for topic, found in columns.items()
    }
    return replace(part, series=whole)


def _check_format(path: Path, written: str) -> None:
    if not written.isdecimal():
        raise InputError(f"{path}: not a flight log; give an .mcap file that `flight serve` wrote")
    if int(written) > FORMAT:
        raise InputError(f"{path}: its format is {written}, newer than {FORMAT}; update Osprey")


def _origin_ns(path: Path, written: str) -> int:
    try:
        return int(written)
    except ValueError:
        raise InputError(f"{path}: its header is damaged; fetch the original again") from None


def _records(path: Path, messages: Messages, layout: str) -> Array:
    dtype = _dtype(layout)
    if (messages.ends - messages.starts != dtype.itemsize).any():
        raise InputError(f"{path}: its records do not fit their layout; fetch the original again")
    return gathered(messages.data, messages.starts, dtype)


@cache
def _dtype(layout: str) -> np.dtype[Any]:
    return dtype_of(msgspec.json.decode(layout))


def _decoded(messages: Messages) -> Iterator[Any]:
    for start, end in zip(messages.starts, messages.ends, strict=True):
        yield msgspec.json.decode(messages.data[start:end])
