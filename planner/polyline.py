"""Paths as rows of points."""

import numpy as np
from numpy.typing import ArrayLike

from common.records import Array


def length_of(points: Array) -> float:
    return float(_distances(points)[-1])


def along(points: Array, shares: ArrayLike) -> Array:
    """Return the points at these shares of the path's length."""
    distances = _distances(points)
    wanted = np.multiply(shares, distances[-1])
    return np.stack([np.interp(wanted, distances, axis) for axis in points.T], axis=-1)


def _distances(points: Array) -> Array:
    return np.append(0.0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum())
