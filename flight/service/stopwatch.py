"""Histograms of the loop's timing, in memory that a forked process can read."""

import mmap

import numpy as np

from common.records import Array
from flight.signals import TICK_PERIOD

MEASURES = ("wake_late_us", "tick_us", "busy_us")

_BINS = 100_000  # of a microsecond; the last takes all that is longer


class Stopwatch:
    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 4 * (len(MEASURES) * _BINS + 1))
        self._counts = memoryview(self._memory).cast("I")
        np.frombuffer(self._memory, np.uint32)[:] = 0  # now, so that no page faults in flight

    def add(self, late: float, tick: float, busy: float) -> bool:
        """Return whether it missed. From waking, `tick` runs to the outputs and `busy` to sleep."""
        counts, last = self._counts, _BINS - 1
        counts[min(int(1e6 * late), last)] += 1
        counts[_BINS + min(int(1e6 * tick), last)] += 1
        counts[2 * _BINS + min(int(1e6 * busy), last)] += 1
        counts[-1] += (missed := late + tick > TICK_PERIOD)
        return missed

    @property
    def missed(self) -> int:
        """How often the outputs went out after the next deadline."""
        return self._counts[-1]

    def histograms(self) -> Array:
        """Return a row for each of MEASURES."""
        return np.array(self._counts[:-1], np.int64).reshape(len(MEASURES), _BINS)
