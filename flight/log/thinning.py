"""Cuts a long log down to the ticks that its report needs, and hides no spike in doing so."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from common.records import Array
from flight.log.attempts import ticks_near
from flight.log.reader import Log, Series, joined, read_parts
from flight.log.tracking import body_error

_MOST_PEAKS = 8000  # and as many ticks, which last 40 s, are all kept
_FOR_REPLAY = ("reference", "state")  # large records, and one comes with every replan


def read_thinned(path: Path) -> Log:
    """Return what `thinned` would, without ever holding the whole log."""
    return thinned(joined(map(thinned, read_parts(path))))


def thinned(log: Log) -> Log:
    """Keep both ends, changes of phase, the planned instants, and two peaks in each span of ticks.

    The peaks are those of the body's error and of the pose's age.
    """
    if "tick" not in log.series or log.ticks.numbers[-1] <= _MOST_PEAKS:
        return log
    t, numbers, samples = log.ticks
    # A power of two, so that thinning the parts first leaves all that thinning the whole keeps.
    span = 2 ** math.ceil(math.log2(2 * numbers[-1] / _MOST_PEAKS))
    keep = np.zeros(len(t), bool)
    keep[[0, -1]] = True
    keep[1:] |= np.diff(samples["phase"]) != 0
    for values in (body_error(log), np.where(samples["located"], samples["pose_age"], np.nan)):
        keep[_peaks(numbers // span, values)] = True
    for instant in _planned_instants(log):
        keep[ticks_near(log, instant)] = True
    series = {topic: found for topic, found in log.series.items() if topic not in _FOR_REPLAY}
    series["tick"] = _rows(log.ticks, np.flatnonzero(keep))
    if arm := log.series.get("arm"):  # the readings on both sides of each tick
        after = np.searchsorted(arm.t, t[keep])
        series["arm"] = _rows(arm, np.unique(np.r_[after - 1, after].clip(0, len(arm.t) - 1)))
    return replace(log, series=series)


def _peaks(spans: Array, values: Array) -> Array:
    """Return the row of each span's largest value, or its first if all are NaN."""
    return np.lexsort((-values, spans))[np.unique(spans, return_index=True)[1]]


def _planned_instants(log: Log) -> list[float]:
    """From the plans, as an attempt is noted only long after its grasp."""
    plans = (plan for _, plan in log.notes["plan"])
    return [p["begins"] + event["t"] for p in plans for event in p["trajectory"]["events"]]


def _rows(series: Series, rows: Array) -> Series:
    return Series(*(column.take(rows) for column in series))
