import numpy as np
import pytest
from msgspec.structs import replace

from planner.mission import load_mission
from planner.pursuit import LEAD, PERIOD, Pursuit
from planner.trajectory import Refused
from tests.planner import oracle

STILL = (0.0, 0.0, 0.0)


@pytest.fixture
def pursuit(planner, mission, trajectory):
    return Pursuit(planner, mission, trajectory)


def test_it_looks_at_20_hz_or_more():
    assert PERIOD <= 1 / 20


def test_an_object_that_is_where_it_should_be_changes_nothing(pursuit, mission, trajectory):
    assert not pursuit.update(0.5, mission.objects[0].center, STILL, None)
    assert (pursuit.trajectory is trajectory, pursuit.replans_ms) == (True, [])


def test_it_lets_be_once_the_grasp_is_too_near_to_change(pursuit, trajectory):
    grasp = trajectory.events[0].t
    assert [pursuit.quarry(grasp + t) for t in (-1.0, -0.2, 0.5)] == ["can", None, None]


@pytest.mark.parametrize("shift", [0.01, 0.2], ids=["warm", "afresh"])
@pytest.mark.parametrize("name", ["grasp", "transfer"])
def test_a_replan_keeps_the_past_and_joins_on_smoothly(planner, vehicle, examples, name, shift):
    mission = load_mission(examples / f"{name}.toml")
    old, (x, y, z) = planner.plan(mission, budget_ms=None), mission.objects[0].center
    pursuit, t = Pursuit(planner, mission, old), old.events[0].t - 1.2
    assert pursuit.update(t, (x, y + shift, z), STILL, None)
    past = np.linspace(0, t + LEAD, 50)
    assert pursuit.trajectory.sample(past).tool == pytest.approx(old.sample(past).tool, abs=1e-9)
    moved = replace(mission, objects=(replace(mission.objects[0], center=(x, y + shift, z)),))
    oracle.assert_flyable(pursuit.trajectory.to_json(), moved, vehicle)


def test_it_follows_a_cart_that_is_faster_than_the_mission_says(planner, vehicle, examples):
    believed = load_mission(examples / "moving.toml")
    item = replace(believed.objects[0], velocity=(0.03, 0.45, 0.0))
    pursuit = Pursuit(planner, believed, planner.plan(believed, budget_ms=None))
    for t in np.arange(0, 3, PERIOD).tolist():
        if pursuit.quarry(t):
            pursuit.update(t, item.after(t).center, item.velocity, None)
    assert pursuit.replans_ms
    oracle.assert_flyable(pursuit.trajectory.to_json(), replace(believed, objects=(item,)), vehicle)


@pytest.mark.parametrize("position", [(0.0, 0.0, 0.2), (0.0, 7.0, 0.6), (np.nan, 0.0, 0.6)])
def test_an_object_that_cannot_be_followed_is_refused(pursuit, trajectory, position):
    with pytest.raises(Refused, match=r"'can' has moved .* cannot be followed"):
        pursuit.update(0.5, position, STILL, None)
    assert pursuit.trajectory is trajectory
