"""Where an object is and how it moves, from the positions that motion capture gives."""

import math
from collections import deque

import numpy as np

from common.vectors import ZERO, Vec3, add_scaled, vec

_MEMORY = 1.0  # s of positions to which a straight line is fitted
_ENOUGH = 0.15  # s of them, before which the velocity is left as it was
_JUMP = 0.02  # m from the prediction; the object has been moved, and its past says nothing
_STILL = 0.01  # m/s; anything slower is noise


class ObjectTrack:
    """The object moves level, at a velocity that changes slowly."""

    def __init__(self, velocity: Vec3 = ZERO) -> None:
        self.velocity = velocity
        self._seen: deque[tuple[float, float, float, float]] = deque()
        self._time, self._position = 0.0, ZERO

    def see(self, t: float, position: Vec3) -> None:
        """Take in a position, with the time of its exposure."""
        settled = self._seen and self._seen[-1][0] - self._seen[0][0] >= _ENOUGH
        if settled and math.dist(position, self.position_at(t)) > _JUMP:
            self._seen.clear()
        self._seen.append((t, *position))
        while t - self._seen[0][0] > _MEMORY:
            self._seen.popleft()
        seen = np.array(self._seen)
        mean = seen.mean(axis=0)
        self._time, self._position = float(mean[0]), vec(mean[1:].tolist())
        if t - seen[0, 0] >= _ENOUGH:
            spread, x, y, _ = ((seen[:, 0] - mean[0]) @ (seen - mean)).tolist()
            moving = math.hypot(x, y) > _STILL * spread
            self.velocity = (x / spread, y / spread, 0.0) if moving else ZERO

    def position_at(self, t: float) -> Vec3:
        return add_scaled(self._position, t - self._time, self.velocity)
