import re

import numpy as np
import pytest
from msgspec.structs import replace

from common.errors import InputError
from planner.mission import Obstacle, Room, TighterLimits
from planner.trajectory import Refused, StartState
from sim.suites import scene
from tests.planner import oracle
from tests.planning import new_planner, planned_json

WALL = Obstacle(center=(1.5, 0.0, 1.5), size=(0.02, 12.0, 4.0))
HALL = Room(min=(-40.0, -40.0, 0.0), max=(40.0, 40.0, 6.0))
PILLAR = Obstacle(center=(-1.5, 0.0, 1.5), size=(0.4, 0.4, 3.0), shape="cylinder")

VARIATIONS = {
    "the example": lambda m: m,
    "no steps": lambda m: replace(m, steps=()),
    "nowhere to go": lambda m: replace(m, steps=(), goal=m.start),
    "a millimetre": lambda m: replace(m, steps=(), goal=(-3.0, 0.001, 1.2)),
    "straight up": lambda m: replace(m, steps=(), goal=(-3.0, 0.0, 2.6)),
    "back to the start": lambda m: replace(m, goal=m.start),
    "from overhead": lambda m: replace(m, start=(0.0, 0.0, 1.5), goal=(0.0, 0.0, 1.5)),
    "from below the table top": lambda m: replace(m, start=(-1.5, 0.0, 0.4)),
    "a long way": lambda m: replace(m, room=HALL, start=(-20.0, 5.0, 3.0), goal=(15.0, 9.0, 2.0)),
    "a long way with no steps": lambda m: replace(m, room=HALL, goal=(35.0, 9.0, 2.0), steps=()),
    "a pillar in the way": lambda m: replace(m, obstacles=(*m.obstacles, PILLAR)),
    "an object on the floor": lambda m: replace(
        m, obstacles=(), objects=(replace(m.objects[0], center=(0.0, 0.0, 0.03)),)
    ),
    "another object nearby": lambda m: replace(
        m, objects=(replace(m.objects[0], name="cup", center=(0.25, 0.1, 0.6)), *m.objects)
    ),
    "gentle limits": lambda m: replace(
        m,
        limits=TighterLimits(speed=0.5, thrust_min=9, thrust_max=11, tilt_rate=0.5, arm_speed=0.1),
    ),
}


@pytest.mark.parametrize("suite", ["standard", "swoop", "stoop"])
def test_benchmark_plans_keep_every_limit(planner, vehicle, suite):
    missions = [scene(suite, index, stream="tuning") for index in range(25)]
    plans = [(planned_json(planner, mission), mission) for mission in missions]
    assert sum(plan["ok"] for plan, _ in plans) >= 24
    for plan, mission in plans:
        if plan["ok"]:
            oracle.assert_flyable(plan, mission, vehicle)


@pytest.mark.parametrize("variation", VARIATIONS)
def test_other_missions_are_planned_and_keep_every_limit(any_vehicle, mission, variation):
    varied = VARIATIONS[variation](mission)
    oracle.assert_flyable(planned_json(new_planner(any_vehicle), varied), varied, any_vehicle)


@pytest.mark.parametrize("seed", range(12))
def test_a_plan_from_a_moving_state_begins_in_that_state(planner, vehicle, mission, seed):
    rng = np.random.default_rng(seed)
    start = StartState(
        position=(-2.5, 0.3, 1.5),
        velocity=tuple(rng.uniform(-1, 1, 3) * (2, 2, 0.7)),
        acceleration=tuple(rng.uniform(-2, 2, 3)),
        arm=(0.01, -0.02, -0.14),
        arm_velocity=tuple(rng.uniform(-0.1, 0.1, 3)),
        yaw=rng.uniform(-3, 3),
        yaw_rate=rng.uniform(-0.5, 0.5),
    )
    plan = planned_json(planner, mission, start)
    oracle.assert_flyable(plan, mission, vehicle, from_rest=False)
    at = oracle.sample(plan, vehicle, [0.0])
    state = np.ravel([at.p, at.v, at.a, at.e, at.e_dot])
    assert state == pytest.approx(np.ravel(start[:5]))
    assert plan["coefficients"][0][6][:2] == pytest.approx([start.yaw, start.yaw_rate])


@pytest.mark.parametrize("share", [0.1, 0.3, 0.5, 0.7])
def test_it_replans_from_the_middle_of_its_own_approach(planner, mission, trajectory, share):
    at = trajectory.sample(share * trajectory.events[0].t)
    start = StartState(at.position, at.velocity, at.acceleration, tuple(at.arm), at.arm_velocity)
    plan = planned_json(planner, mission, start)
    oracle.assert_flyable(plan, mission, planner.vehicle, from_rest=False)


def test_a_start_state_beyond_a_limit_is_refused(planner, mission):
    start = StartState(mission.start, velocity=(0.0, 5.5, 0.0))
    assert planner.plan(mission, budget_ms=None, start=start).reason.startswith("speed: 5.")


def test_a_start_state_with_nan_is_bad_input(planner, mission):
    with pytest.raises(InputError, match="finite"):
        planner.plan(mission, start=StartState(mission.start, velocity=(np.nan, 0.0, 0.0)))


def test_a_blocked_mission_gets_a_refusal_that_cannot_be_flown(planner, mission):
    refusal = planner.plan(replace(mission, obstacles=(*mission.obstacles, WALL)), budget_ms=None)
    assert re.search(r"^[\w ]+: .*\d\.\d{3} .*t = \d", refusal.reason)
    plan = refusal.to_json()
    assert (plan["ok"], plan["durations"], plan["coefficients"]) == (False, [], [])
    with pytest.raises(Refused):
        refusal.sample(0.0)


def test_a_spent_budget_stops_the_solver_before_its_first_iteration(planner, mission):
    hurried = planner.plan(replace(mission, obstacles=(*mission.obstacles, WALL)), budget_ms=1e-6)
    assert (hurried.iterations, hurried.optimizer_calls) == (0, 1)
    assert "budget" in hurried.reason


def test_a_generous_budget_changes_nothing(planner, mission, trajectory):
    assert np.array_equal(
        planner.plan(mission, budget_ms=1e6).coefficients, trajectory.coefficients
    )


@pytest.mark.parametrize("budget_ms", [0, -1, np.nan])
def test_a_budget_must_be_positive(planner, mission, budget_ms):
    with pytest.raises(InputError, match="budget"):
        planner.plan(mission, budget_ms=budget_ms)


def test_plans_repeat_exactly_whatever_was_planned_before(planner, mission):
    first = new_planner().plan(mission, budget_ms=None)
    kept = first.coefficients.copy()
    planner.plan(replace(mission, obstacles=(*mission.obstacles, WALL)), budget_ms=None)
    again = planner.plan(mission, budget_ms=None)
    planner.plan(scene("swoop", 0, stream="tuning"), budget_ms=None)
    assert np.array_equal(again.coefficients, kept)
    assert (again.cost, again.iterations) == (first.cost, first.iterations)
