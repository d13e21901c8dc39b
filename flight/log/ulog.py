"""PX4's own log of a flight, put on the tick's clock."""

import contextlib
import struct
import sys
from pathlib import Path

import numpy as np
from pyulog import ULog
from pyulog.exceptions import ULogException

from common.errors import InputError
from common.records import Array
from flight.log.reader import Log

_TOPICS = [
    "vehicle_angular_velocity",
    "vehicle_rates_setpoint",
    "actuator_motors",
    "battery_status",
]


class AlignedULog:
    def __init__(self, path: Path, log: Log) -> None:
        offsets = [note.data.get("px4_offset") for note in log.notes["clock"]]
        if not (known := [offset for offset in offsets if offset is not None]):
            raise InputError(f"{log.path}: PX4's clock was never synchronised; leave out --ulog")
        self._offset = float(np.median(known))
        try:
            with contextlib.redirect_stdout(sys.stderr), path.open("rb") as stream:
                self._ulog = ULog(stream, _TOPICS)
        except (ULogException, ValueError, KeyError, struct.error):
            raise InputError(f"{path}: not a ULog; give an .ulg file from PX4's SD card") from None
        begins, ends = self._time(np.array([self._ulog.start_timestamp, self._ulog.last_timestamp]))
        if ends < log.ticks.t[0] or begins > log.ticks.t[-1]:
            raise InputError(
                f"{path}: it does not overlap {log.path.name}; give that flight's ULog"
            )

    def at(self, t: Array, topic: str, field: str) -> Array:
        """Return a field at these times, and NaN wherever PX4 did not log it."""
        for data in self._ulog.data_list:
            if data.name == topic and field in data.data:
                times = self._time(data.data["timestamp"])
                return np.interp(t, times, data.data[field], left=np.nan, right=np.nan)
        return np.full(len(t), np.nan)

    @property
    def messages(self) -> list[tuple[float, str]]:
        found = self._ulog.logged_messages
        return [(float(self._time(np.array(m.timestamp))), m.message.strip()) for m in found]

    def _time(self, microseconds: Array) -> Array:
        return 1e-6 * microseconds - self._offset
