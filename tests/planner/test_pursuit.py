import numpy as np
import pytest
from msgspec.structs import replace

from planner.mission import load_mission
from planner.pursuit import LEAD, PERIOD, Pursuit
from planner.solids import build_solids, distance
from planner.steps import GraspStep, PlaceStep
from planner.trajectory import Refused
from tests.planner import oracle

STILL = (0.0, 0.0, 0.0)


@pytest.fixture
def pursuit(planner, mission, trajectory):
    return Pursuit(planner.vehicle, mission, trajectory)


def test_it_looks_at_20_hz_or_more():
    assert PERIOD <= 1 / 20


def test_an_object_that_is_where_it_should_be_changes_nothing(
    planner, pursuit, mission, trajectory
):
    assert not pursuit.update(planner, 0.5, mission.objects[0].center, STILL, None)
    assert (pursuit.trajectory is trajectory, pursuit.replans_ms) == (True, [])


def test_it_lets_be_once_the_grasp_is_too_near_to_change(pursuit, trajectory):
    grasp = trajectory.events[0].t
    assert [pursuit.quarry(grasp + t) for t in (-1.0, -0.2, 0.5)] == ["can", None, None]


@pytest.mark.parametrize("shift", [0.01, 0.2], ids=["warm", "afresh"])
@pytest.mark.parametrize("name", ["grasp", "transfer"])
def test_a_replan_keeps_the_past_and_joins_on_smoothly(planner, vehicle, examples, name, shift):
    mission = load_mission(examples / f"{name}.toml")
    old, (x, y, z) = planner.plan(mission, budget_ms=None), mission.objects[0].center
    pursuit, t = Pursuit(planner.vehicle, mission, old), old.events[0].t - 1.2
    assert pursuit.update(planner, t, (x, y + shift, z), STILL, None)
    past = np.linspace(0, t + LEAD, 50)
    assert pursuit.trajectory.sample(past).tool == pytest.approx(old.sample(past).tool, abs=1e-9)
    moved = replace(mission, objects=(replace(mission.objects[0], center=(x, y + shift, z)),))
    oracle.assert_flyable(pursuit.trajectory.to_json(), moved, vehicle)


def test_a_replan_resumes_the_later_steps_from_their_old_solutions(
    planner, vehicle, examples, monkeypatch
):
    mission = load_mission(examples / "shuttle.toml")
    old, (x, y, z) = planner.plan(mission, budget_ms=None), mission.objects[0].center
    pursuit, replans, plan = Pursuit(vehicle, mission, old), [], planner.plan
    monkeypatch.setattr(planner, "plan", lambda *given: replans.append(plan(*given)) or replans[-1])
    for t, shift in ((0.1, 0.01), (0.2, 0.02)):
        assert pursuit.update(planner, t, (x, y + shift, z), STILL, None)
        assert replans[-1].iterations < old.iterations / 3
    assert pursuit.trajectory.duration == pytest.approx(old.duration, rel=0.02)
    moved = replace(mission, objects=(replace(mission.objects[0], center=(x, y + 0.02, z)),))
    oracle.assert_flyable(pursuit.trajectory.to_json(), moved, vehicle)


def test_it_follows_a_cart_that_is_faster_than_the_mission_says(planner, vehicle, examples):
    believed = load_mission(examples / "moving.toml")
    item = replace(believed.objects[0], velocity=(0.03, 0.45, 0.0))
    pursuit = Pursuit(planner.vehicle, believed, planner.plan(believed, budget_ms=None))
    for t in np.arange(0, 3, PERIOD).tolist():
        if pursuit.quarry(t):
            pursuit.update(planner, t, item.after(t).center, item.velocity, None)
    assert pursuit.replans_ms
    oracle.assert_flyable(pursuit.trajectory.to_json(), replace(believed, objects=(item,)), vehicle)


@pytest.mark.parametrize("position", [(0.0, 0.0, 0.2), (0.0, 7.0, 0.6), (np.nan, 0.0, 0.6)])
def test_an_object_that_cannot_be_followed_is_refused(planner, pursuit, trajectory, position):
    with pytest.raises(Refused, match=r"'can' has moved .* cannot be followed"):
        pursuit.update(planner, 0.5, position, STILL, None)
    assert pursuit.trajectory is trajectory


def test_an_object_that_someone_has_picked_up_is_not_chased(planner, pursuit):
    with pytest.raises(Refused, match="stands on nothing"):
        pursuit.update(planner, 0.5, (0.0, 0.1, 0.9), STILL, None)


def test_a_cart_rolls_on_after_its_object_is_taken(planner, examples, monkeypatch):
    moving = load_mission(examples / "moving.toml")
    table = replace(moving.obstacles[0], center=(2.5, -1.5, 0.285))
    jar = replace(moving.objects[0], name="jar", center=(2.5, -1.5, 0.6), velocity=STILL)
    mission = replace(
        moving,
        obstacles=(*moving.obstacles, table, replace(table, center=(2.5, 1.5, 0.285))),
        objects=(*moving.objects, jar),
        steps=(*moving.steps, PlaceStep((2.5, 1.5, 0.6)), GraspStep("jar")),
    )
    pursuit = Pursuit(planner.vehicle, mission, planner.plan(mission, budget_ms=None))
    asked, plan, t = [], planner.plan, pursuit.trajectory.events[2].t - 0.8
    monkeypatch.setattr(planner, "plan", lambda *given: asked.append(given[0]) or plan(*given))
    assert pursuit.update(planner, t, (2.5, -1.49, 0.6), STILL, None)
    solids = build_solids(None, asked[0].obstacles[:1])
    for later in (t, pursuit.trajectory.duration):
        assert distance(solids[1], (0.0, 0.4 * later, 0.5))[0] < 0
    assert distance(solids[1], (0.0, -0.2, 0.5))[0] > 0  # where it stood at first
