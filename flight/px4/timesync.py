"""Tracks PX4's clock through TIMESYNC round trips."""

import math
from collections import deque
from statistics import median

_WINDOW = 5  # samples; a jump of either clock is followed after three
MAX_ROUND_TRIP = 0.03  # s, of which up to a tick is spent waiting to be read


class ClockOffset:
    def __init__(self) -> None:
        self._offsets: deque[float] = deque(maxlen=_WINDOW)
        self._round_trips: deque[float] = deque(maxlen=_WINDOW)

    def add(self, sent: float, px4_time: float, now: float) -> None:
        if (round_trip := now - sent) < 0:
            return
        self._round_trips.append(round_trip)
        if round_trip <= MAX_ROUND_TRIP:  # a slow one says little about when PX4 read its clock
            self._offsets.append(px4_time - (sent + now) / 2)

    @property
    def offset(self) -> float:
        """PX4's time since boot minus our clock, or NaN."""
        return median(self._offsets) if self._offsets else math.nan

    @property
    def round_trip(self) -> float:
        return median(self._round_trips) if self._round_trips else math.nan
