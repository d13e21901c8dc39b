import numpy as np
import pytest

from sim.suites import scene
from tests.planner import oracle


def test_samples_agree_with_the_json_format(planner, vehicle):
    trajectory = planner.plan(scene("standard", 2, stream="tuning"), budget_ms=None)
    expected = oracle.sample(trajectory.to_json(), vehicle)
    at = trajectory.sample(expected.t)
    assert np.ptp(at.yaw) > 0.05
    np.testing.assert_allclose(at.position, expected.p, atol=1e-9)
    for name in ("tool", "yaw", "speed", "thrust", "tilt_rate", "arm_speed"):
        np.testing.assert_allclose(getattr(at, name), getattr(expected, name), atol=1e-9)


@pytest.mark.parametrize("times", [0.7, 1, [0.7], np.linspace(0.2, 3, 6).reshape(2, 3).T, []])
def test_samples_take_the_shape_of_the_times(trajectory, times):
    tool = trajectory.sample(times).tool
    assert tool.shape == (*np.shape(times), 3)
    assert tool.reshape(-1, 3) == pytest.approx(trajectory.sample(np.ravel(times)).tool)


def test_times_outside_hold_the_ends(trajectory, mission):
    ends = trajectory.sample([-1.0, 99.0]).position
    assert ends == pytest.approx(np.array([mission.start, mission.goal]), abs=1e-9)


def test_yaw_is_a_seventh_axis_only_when_it_is_used(trajectory):
    assert np.shape(trajectory.to_json()["coefficients"]) == (len(trajectory.durations), 6, 6)
