"""Each kind of step: its derivatives, and that the plan does what it asks."""

import math

import numpy as np
import pytest
from msgspec.structs import replace

from common.errors import InputError
from planner.mission import Object, load_mission
from planner.normal_equations import build_jacobian
from planner.seed import heuristic_seed
from planner.spline import differentiate
from planner.steps import GateStep, GraspStep, ViaStep
from planner.tasks.kinds import demanded_rows, task_rows
from planner.trajectory import StartState
from tests.planner import oracle
from tests.planner.differences import central_differences
from tests.planning import cost_of, linearised, new_planner, planned_json, refine

A, B, C = (-0.5, 0.0, 1.3), (0.0, 0.0, 1.3), (0.3, 0.2, 1.3)
VIAS = {
    "tool": [ViaStep(tool=B)],
    "body": [ViaStep(body=B)],
    "the same point twice": [ViaStep(tool=B), ViaStep(tool=B)],
    "strike": [ViaStep(tool=B, tool_velocity=(1.5, 0.5, 0.0))],
    "press": [ViaStep(tool=B, tool_velocity=(0.0, 0.0, 0.0), thrust_axis=(0.3, 0.0, 1.0))],
    "push": [ViaStep(tool=A, hold=("y", "z")), ViaStep(tool=B)],
    "pull": [ViaStep(tool=B, hold=("y", "z")), ViaStep(tool=A)],
    "lift": [ViaStep(tool=B, hold=("x", "y")), ViaStep(tool=(0.0, 0.0, 1.7))],
    "a long hold": [ViaStep(tool=(-2.0, 1.0, 1.3), hold=("z",)), ViaStep(tool=(2.0, 0.0, 1.3))],
    "turns": [ViaStep(tool=A, yaw_deg=120), ViaStep(body=C, yaw_deg=-150)],
    "a hold across windows": [
        ViaStep(tool=(0.2 * i - 2, 0.1 * (i % 2), 1.3), hold=("z",) * (i < 14)) for i in range(15)
    ],
}


@pytest.fixture(scope="module")
def empty(examples):
    return replace(load_mission(examples / "gate.toml"), steps=())


@pytest.fixture(params=["place", "via", "hold", "throw", "gate", "drifting grasp"])
def problem(request, planner, examples, empty):
    def last_window(mission, start):
        course = planner.formulator.course(mission)
        state = StartState(start, (0.5, 0.2, 0.1), yaw=0.3)
        return planner.formulator.window(course, len(mission.steps) - 1, state, 0.7).problem

    if request.param == "via":
        step = ViaStep(tool=B, tool_velocity=(1, 0.3, 0), thrust_axis=(0.2, 0, 1), yaw_deg=170)
        return last_window(replace(empty, steps=(step,)), empty.start)
    if request.param == "hold":
        return planner.formulator.problem(replace(empty, steps=tuple(VIAS["push"])))
    name = {"place": "transfer", "drifting grasp": "moving"}.get(request.param, request.param)
    mission = load_mission(examples / f"{name}.toml")
    return last_window(mission, (0.3, 0.3, 1.2) if len(mission.steps) > 1 else mission.start)


def test_each_residual_matches_finite_differences(planner, problem):
    work, rng = planner.refiner.workspace(problem), np.random.default_rng(0)
    spline, task = work.spline, problem.tasks[0]

    def write(x):
        cost_of(problem, x, work)
        count = demanded_rows(task, spline.durations, spline.coefficients, work.rows, 0)
        return task_rows(task, spline.durations, spline.coefficients, work.rows, count)

    def residuals(x):
        rows = work.rows[: write(x)]
        return rows["residual"][~rows["continues"]]

    for pace in np.linspace(-1.2, 0.8, 6):
        x = heuristic_seed(problem)
        x += rng.normal(0, 0.02, len(x))
        x[-problem.setup.segments :] += pace
        numeric, count = central_differences(residuals, x), write(x)
        differentiate(spline)
        lines = build_jacobian(spline, work.rows, count, work.model.jacobian)
        assert lines > 2
        np.testing.assert_allclose(work.model.jacobian[:lines, : len(x)], numeric, 1e-4, 1e-4)


@pytest.mark.parametrize("solved", [False, True])
def test_the_whole_gradient_matches_finite_differences(planner, problem, solved):
    work, x = planner.refiner.workspace(problem), heuristic_seed(problem)
    if solved:
        refine(planner, problem, x)
    x += np.random.default_rng(0).normal(0, 1e-3, len(x))
    numeric = central_differences(lambda x: cost_of(problem, x, work), x, step=1e-7)
    exact = linearised(problem, x, work)[1]
    assert exact == pytest.approx(numeric, rel=1e-4, abs=1e-6 * max(np.abs(numeric).max(), 1))


@pytest.mark.parametrize("name", VIAS)
def test_via_steps_are_met_within_3_mm(any_vehicle, empty, name):
    mission = replace(empty, steps=tuple(VIAS[name]))
    oracle.assert_flyable(planned_json(new_planner(any_vehicle), mission), mission, any_vehicle)


@pytest.mark.parametrize("yaw_deg", [20, 45, 90])
def test_a_turn_during_a_hold_is_held_or_refused(planner, vehicle, empty, yaw_deg):
    steps = ViaStep(tool=A, hold=("y", "z")), ViaStep(tool=B, yaw_deg=yaw_deg)
    try:
        mission = replace(empty, steps=steps)
        plan = planned_json(planner, mission)
    except InputError as error:
        plan = {"ok": False, "reason": str(error)}
    if plan["ok"]:
        oracle.assert_flyable(plan, mission, vehicle)
    else:
        assert plan["reason"].startswith("step[")


def test_a_random_tour_of_via_steps_is_met_within_3_mm(planner, vehicle, empty):
    walk = np.cumsum(np.random.default_rng(0).normal(0, (0.5, 0.5, 0.08), (30, 3)), axis=0)
    points = np.clip(walk + B, (-4, -4, 0.6), (4, 4, 2.2)).tolist()
    mission = replace(empty, steps=tuple(ViaStep(tool=tuple(point)) for point in points))
    oracle.assert_flyable(planned_json(planner, mission), mission, vehicle)


@pytest.mark.parametrize("roll_deg", [-45, 30])
def test_a_gate_is_passed_rolled_to_match_and_again_on_the_way_back(
    planner, vehicle, empty, roll_deg
):
    there, back = (GateStep((0, 0, 1.5), (0.6, 0.32), 90 - s * 90, s * roll_deg) for s in (1, -1))
    mission = replace(empty, steps=(there, ViaStep(body=empty.goal), back), goal=empty.start)
    plan = planned_json(planner, mission)
    oracle.assert_flyable(plan, mission, vehicle)
    z_B = oracle.sample(plan, vehicle, [event["t"] for event in plan["events"][::2]]).R.apply(
        oracle.UP
    )
    assert np.degrees(np.arccos(z_B @ oracle.gate_frame(there).apply(oracle.UP))).max() < 15


@pytest.mark.parametrize("yaw_deg", [0, 50, 100])
def test_a_bar_longer_than_the_opening_is_taken_across(planner, simulator, mission, yaw_deg):
    bar = Object("bar", (0.0, 0.0, 0.59), (0.16, 0.025, 0.04), yaw_deg=yaw_deg, mass=0.06)
    mission = replace(mission, objects=(bar,), steps=(GraspStep("bar"),))
    plan = planner.plan(mission, budget_ms=None)
    oracle.assert_flyable(plan.to_json(), mission, planner.vehicle)
    fingers = plan.sample(plan.events[0].t).yaw + np.radians(planner.vehicle.gripper.finger_deg)
    assert np.abs(np.cos(fingers - math.radians(yaw_deg))).min() < 1e-6
    assert simulator.fly(mission, plan, record=False).outcome.complete
