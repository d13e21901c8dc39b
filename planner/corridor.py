"""Smooths a searched path, as a quadratic program over boxes of free space along it."""

import math
from functools import lru_cache

import numpy as np
import osqp
from scipy import sparse

from common.records import Array, Table
from common.vectors import vec
from planner.polyline import along, length_of
from planner.search import gap_at
from planner.solids import Solid

_SPACING = 0.3  # m between boxes
_WIDEST = 0.5  # m to a box's side
_SHORTNESS = 0.05  # weight of length beside that of bending


def smoothed(solids: Table[Solid], corners: Array, radius: float) -> Array:
    count = max(math.ceil(length_of(corners) / _SPACING), 4) + 1
    points = along(corners, np.linspace(0.0, 1.0, count))
    gaps = np.array([gap_at(solids, vec(p), radius + 2 * _WIDEST) for p in points.tolist()])
    half = np.clip((gaps - radius) / math.sqrt(3), 0.0, _WIDEST)[:, None]
    half[[0, -1]] = 0.0
    bending, identity = _matrices(count)
    local = points - points[0]  # the solver's tolerances are relative
    solver = osqp.OSQP(algebra="builtin")
    low, high = (local - half).ravel(), (local + half).ravel()
    # Adapting by iteration count, not by the clock, makes the result repeat.
    settings = {"verbose": False, "adaptive_rho_interval": 25, "max_iter": 400}
    solver.setup(bending, np.zeros(len(low)), identity, low, high, **settings)
    return points[0] + np.clip(solver.solve(raise_error=False).x, low, high).reshape(-1, 3)


@lru_cache(maxsize=256)
def _matrices(count: int) -> tuple[sparse.csc_matrix, sparse.csc_matrix]:
    steps = _differences(count)
    bends = _differences(count - 1) @ steps
    cost = sparse.kron(sparse.triu(bends.T @ bends + _SHORTNESS * steps.T @ steps), sparse.eye(3))
    return sparse.csc_matrix(cost), sparse.csc_matrix(sparse.eye(3 * count))


def _differences(count: int) -> sparse.csr_matrix:
    return sparse.diags([-1.0, 1.0], [0, 1], (count - 1, count), "csr")
