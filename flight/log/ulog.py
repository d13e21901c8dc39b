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

FRD = (1.0, -1.0, -1.0)  # the sign of each body axis in PX4

_MISMATCH = 0.9  # of the gyro's rms. The same flight gives far less, and another over 1.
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
        if ends < log.ticks.t[0] or begins > log.ticks.t[-1] or not self._turns_alike(log):
            raise InputError(f"{path}: not the flight in {log.path.name}; give that one's ULog")

    def at(self, t: Array, topic: str, field: str) -> Array:
        """Return a field at these times, and NaN wherever PX4 did not log it."""
        for data in self._ulog.data_list:
            if data.name == topic and field in data.data:
                times = self._time(data.data["timestamp"])
                return np.interp(t, times, data.data[field], left=np.nan, right=np.nan)
        return np.full(len(t), np.nan)

    def rate(self, t: Array, axis: int) -> Array:
        """Return the measured body rate, in Osprey's axes."""
        return FRD[axis] * self.at(t, "vehicle_angular_velocity", f"xyz[{axis}]")

    @property
    def messages(self) -> list[tuple[float, str]]:
        found = self._ulog.logged_messages
        return [(float(self._time(np.array(m.timestamp))), m.message.strip()) for m in found]

    def _turns_alike(self, log: Log) -> bool:
        """PX4's clock starts afresh at each boot, so another flight's times may well overlap."""
        t, _, samples = log.ticks
        theirs = np.column_stack([self.rate(t, axis) for axis in range(3)])
        ours = samples["inputs"]["gyro"]
        both = np.isfinite(theirs + ours)
        return bool(np.linalg.norm((theirs - ours)[both]) <= _MISMATCH * np.linalg.norm(ours[both]))

    def _time(self, microseconds: Array) -> Array:
        return 1e-6 * microseconds - self._offset
