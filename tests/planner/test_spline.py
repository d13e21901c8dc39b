import math

import numpy as np
import pytest
from scipy.linalg import block_diag

from common.lanes import WIDTH
from planner.spline import allocate_spline, differentiate, fit

pytestmark = pytest.mark.parametrize("segments", [1, 2, 3, 6, 13])


def random_spline(segments):
    rng = np.random.default_rng(segments)
    boundary = np.zeros((6, WIDTH))
    boundary[:, :6] = rng.normal(size=(6, 6))
    return boundary, np.append(rng.normal(size=6 * (segments - 1)), rng.uniform(-1, 0.7, segments))


def fitted(boundary, x, segments):
    spline = allocate_spline(segments)
    fit(boundary, x, spline)
    return spline


def least_jerk(boundary, waypoints, durations):
    """Solve the quadratic programme itself: least squared jerk, continuous to acceleration."""
    count = len(durations)

    def row(segment, t, order):
        line = np.zeros((count, 6))
        line[segment, order:] = [math.perm(k, order) * t ** (k - order) for k in range(order, 6)]
        return line.ravel()

    def gram(T):
        k, jerk = np.arange(6), np.array([0, 0, 0, 6, 24, 60])
        power = np.maximum(k[:, None] + k - 5, 1)
        return np.outer(jerk, jerk) * T**power / power

    rows = [row(0, 0, order) for order in range(3)]
    rows += [row(-1, durations[-1], order) for order in range(3)]
    values = list(boundary)
    for knot, waypoint in enumerate(waypoints, start=1):
        rows += [row(knot, 0, 0)]
        rows += [row(knot - 1, durations[knot - 1], k) - row(knot, 0, k) for k in range(3)]
        values += [waypoint, *np.zeros((3, 6))]
    A = np.array(rows)
    system = np.block([[block_diag(*map(gram, durations)), A.T], [A, np.zeros((len(A),) * 2)]])
    solution = np.linalg.solve(system, np.vstack([np.zeros((6 * count, 6)), values]))
    return solution[: 6 * count].reshape(count, 6, 6)


def test_the_spline_has_the_least_jerk_through_its_waypoints(segments):
    boundary, x = random_spline(segments)
    spline, durations = fitted(boundary, x, segments), np.exp(x[-segments:])
    expected = least_jerk(boundary[:, :6], x[:-segments].reshape(-1, 6), durations)
    assert spline.durations == pytest.approx(durations)
    assert spline.coefficients[:, :, :6] == pytest.approx(expected, rel=1e-6, abs=1e-6)


def test_sensitivities_match_finite_differences(segments):
    boundary, x = random_spline(segments)
    spline = fitted(boundary, x, segments)
    differentiate(spline)
    directions = block_diag(*[np.ones(6)] * (segments - 1), np.eye(segments))
    for direction, exact in zip(1e-6 * directions, spline.sensitivity, strict=True):
        ahead, behind = (fitted(boundary, x + s * direction, segments) for s in (1, -1))
        numeric = (ahead.coefficients - behind.coefficients) / 2e-6
        assert exact[:, :, :6] == pytest.approx(numeric[:, :, :6], rel=1e-5, abs=1e-4)
