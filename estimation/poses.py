"""Decides which motion capture reports to believe, and when each would have arrived on time."""

import math
from typing import NamedTuple

from common.rotations import Quat
from common.vectors import Vec3

# A body's name, the server's time, and x, y, z, qx, qy, qz, qw in the server's axes and units.
Report = tuple[str, float, tuple[float, ...]]

_STALE = 0.05  # s later than the quickest recent report
_MEMORY = 2.0  # s; the quickest report counts for one to two of these, as the clocks drift apart
_CLOCK_RESET = 3  # reports in a row from the past: the server's clock was set back
_FARTHEST = 1e4  # m


class Pose(NamedTuple):
    arrived: float  # s on the caller's clock, with the network's jitter taken out
    p: Vec3
    q: Quat


class Axes:
    """Takes the server's axes and units into the world's."""

    def __init__(self, names: tuple[str, str, str], scale: float) -> None:
        self._picks = [("xyz".index(name[-1]), -1.0 if "-" in name else 1.0) for name in names]
        self._scale = scale

    @property
    def right_handed(self) -> bool:
        (i, a), (j, b), (k, c) = self._picks
        return (j - i) * (k - j) * (k - i) * a * b * c > 0

    def convert(self, values: tuple[float, ...]) -> tuple[Vec3, Quat]:
        """A body's own axes are renamed too, so one lined up with the room has no rotation."""
        ((i, a), (j, b), (k, c)), scale = self._picks, self._scale
        return (
            (a * scale * values[i], b * scale * values[j], c * scale * values[k]),
            (values[6], a * values[3 + i], b * values[3 + j], c * values[3 + k]),
        )


class Track:
    """One body's reports."""

    def __init__(self, axes: Axes) -> None:
        self.pose: Pose | None = None
        self.accepted = self.rejected = 0
        self.objection = ""  # to the last report, if it was rejected
        self._axes = axes
        self._values: tuple[float, ...] = ()
        self._stamp = self._forget_at = -math.inf
        self._least_lag = self._least_lag_before = math.inf
        self._from_the_past = 0

    def offer(self, arrived: float, stamp: float, values: tuple[float, ...]) -> None:
        p, q = self._axes.convert(values)
        if not (abs(math.hypot(*q) - 1.0) < 0.004 and math.hypot(*p) < _FARTHEST):
            self.objection = "invalid"
        elif values == self._values:
            # Real poses are noisy. Servers repeat the last one for a body that they have lost.
            self.objection = "frozen"
        elif (late := self._lateness(arrived, stamp)) > _STALE:
            self.objection = "stale"
        else:
            self.objection, self.pose = "", Pose(arrived - late, p, q)
        self._values = values
        if self.objection:
            self.rejected += 1
        else:
            self.accepted += 1

    def _lateness(self, arrived: float, stamp: float) -> float:
        if stamp == self._stamp or not math.isfinite(stamp):
            return 0.0  # some servers do not stamp their reports
        if stamp < self._stamp:
            self._from_the_past += 1
            if self._from_the_past < _CLOCK_RESET:
                return math.inf
            self._least_lag = self._least_lag_before = math.inf
        self._stamp, self._from_the_past = stamp, 0
        if arrived >= self._forget_at:
            self._least_lag_before, self._least_lag = self._least_lag, math.inf
            self._forget_at = arrived + _MEMORY
        lag = arrived - stamp
        self._least_lag = min(self._least_lag, lag)
        return lag - min(self._least_lag, self._least_lag_before)
