import re
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

from common.lanes import WIDTH
from planner.faults import Verdict
from planner.mission import Obstacle, TighterLimits
from planner.refusal import describe_fault
from planner.safety import SCRATCH_SHAPE, check
from planner.scenery import Scenery
from planner.seed import heuristic_seed
from planner.solids import build_solids
from planner.tasks.grasp import MAX_MISS
from planner.trajectory import Event, Trajectory
from planner.yaw import write_yaw
from sim.suites import scene
from tests.planner import oracle
from tests.planning import cost_of, refine


def refusal(mission, problem, trajectory):
    """Return why the check refuses the trajectory, or None."""
    verdict, scratch = Verdict.new(), np.zeros(SCRATCH_SHAPE)
    if check(problem, trajectory.durations, trajectory.coefficients, scratch, verdict):
        return None
    names = ["the edge of the room", *map(Scenery(mission).name, mission.obstacles)]
    return describe_fault(problem, trajectory, verdict, names.__getitem__)


def unchecked(planner, problem, x):
    work = planner.refiner.workspace(problem)
    cost_of(problem, x, work)
    durations, coefficients = work.spline.durations.copy(), work.spline.coefficients.copy()
    write_yaw(problem.setup, durations, coefficients)
    event = Event("grasp", durations[: problem.tasks[0].knot].sum())
    return Trajectory(None, durations, coefficients, (event,), planner.vehicle.tool_drop)


def sampled_faults(mission, problem, trajectory, vehicle):
    plan, grasp_time = trajectory.to_json(), trajectory.events[0].t
    at = oracle.sample(plan, vehicle)
    faults = oracle.broken_limits(at, mission, vehicle)
    near = oracle.sample(plan, vehicle, grasp_time + np.linspace(-0.1, 0.1, 201))
    if np.linalg.norm(near.tool[100] - problem.tasks[0].point) > MAX_MISS:
        faults.add("miss")
    if np.hypot(*near.v[:, :2].T).min() < mission.steps[0].min_speed:
        faults.add("min_speed")
    table, *others = mission.obstacles
    for number, sphere in enumerate(problem.spheres, start=1):
        centres = at.p + at.R.apply(sphere.offset + sphere.follows_arm * at.e)
        centres = centres[at.t >= grasp_time] if number == len(problem.spheres) else centres
        gaps = [oracle.distance(table, centres) - sphere.keep_out_of_support]
        gaps += [oracle.room_distance(mission.room, centres) - sphere.keep_out]
        gaps += [oracle.distance(other, centres) - sphere.keep_out for other in others]
        if np.min(gaps) < 0:
            faults.add("clearance")
    return faults


def test_it_never_passes_a_violator_and_seldom_refuses_anything_else(planner, vehicle):
    rng, seen = np.random.default_rng(0), Counter()
    for index in range(200):
        mission = scene(("standard", "swoop")[index % 2], index, stream="tuning")
        problem = planner.formulator.problem(mission)
        x = heuristic_seed(problem)
        solved = refine(planner, problem, x)
        x += rng.normal(size=len(x)) * 10 ** rng.uniform(-4, -1.8)
        x[-problem.setup.segments :] += rng.uniform(-0.03, 0.05)
        passing = solved.sample(rng.uniform(0, solved.duration)).position
        speck = Obstacle(center=tuple(passing + rng.normal(0, 0.25, 3)), size=(0.01,) * 3)
        mission = replace(mission, obstacles=(*mission.obstacles, speck))
        # Formulating afresh would route round the speck, with other variables.
        solids = build_solids(mission.room, mission.obstacles)
        solids[:-1] = problem.solids
        problem = problem._replace(solids=solids)
        trajectory = unchecked(planner, problem, x)
        reason = refusal(mission, problem, trajectory)
        faults = sampled_faults(mission, problem, trajectory, vehicle)
        assert reason or not faults
        named = reason.partition(":")[0] if reason else "passed"
        seen[named if named in faults or not reason else "needlessly refused"] += 1
    assert seen["needlessly refused"] <= 4, seen
    assert min(seen[kind] for kind in ("passed", "clearance", "tilt_rate", "arm_speed")) >= 3, seen


def one_segment(duration, **axes):
    """Return a hover at (0, 0, 2), with the polynomials of some axes replaced."""
    coefficients = np.zeros((1, 6, WIDTH))
    coefficients[0, 0, :6] = 0, 0, 2, 0, 0, -0.1
    for name, powers in axes.items():
        coefficients[0, : len(powers), ["x", "y", "z", "ex", "ey", "ez", "yaw"].index(name)] = (
            powers
        )
    return Trajectory(None, np.array([duration]), coefficients)


@pytest.fixture
def judge(planner, mission):
    def in_an_empty_room(trajectory, *obstacles):
        empty = replace(mission, limits=TighterLimits(), obstacles=obstacles, objects=(), steps=())
        return refusal(empty, planner.formulator.free_flight(empty), trajectory)

    return in_an_empty_room


@pytest.mark.parametrize(
    ("axes", "name", "value", "t", "amount"),
    [
        ({"x": (0, 4, 3)}, "speed", 5.2, 0.2, 0.2),
        ({"z": (2, 0, 0, 8)}, "thrust_max", 19.41, 0.2, 1.41),
        ({"z": (2, 0, 0, -6)}, "thrust_min", 2.61, 0.2, 0.39),
        ({"z": (2, 0, -8)}, "upward thrust", -6.19, 0, 6.19),
        ({"y": (0, 0, 0, 3.5 * 9.81 / 6)}, "tilt_rate", 3.5, 0, 0.5),
        ({"ez": (-0.1, 0, -1.25)}, "arm_speed", 0.5, 0.2, 0.1),
        ({"ez": (-0.1, 0.25)}, "arm workspace", None, 0.2, None),
        ({"ez": (-0.23, -0.3)}, "arm workspace", None, 0.2, None),
        ({"ex": (0.05, 0.2), "ez": (-0.16,)}, "arm workspace", 0.01, 0.2, 0.01),
    ],
)
def test_a_refusal_names_the_constraint_time_and_amount(judge, axes, name, value, t, amount):
    reason = judge(one_segment(0.2, **axes))
    pattern = rf"{name}: (\S+) .* at t = (\S+) s, (\S+) (?:over|under) the limit"
    told = [float(number) for number in re.match(pattern, reason).groups()]
    assert told[1] == t
    assert told[2] > 0
    if value is not None:
        assert (told[0], told[2]) == pytest.approx((value, amount), abs=1e-3)


def test_a_clearance_refusal_names_the_part_obstacle_time_and_amount(judge, planner, mission):
    beam = Obstacle(center=(0.3, 0.0, 2.25), size=(0.001, 4.0, 0.1))
    amount = planner.formulator.problem(mission).spheres[0].keep_out - 0.2
    pattern = (
        rf"clearance: the body comes {amount:.3f} m too close to obstacle\[1] at t = 0\.(299|30)"
    )
    assert re.match(pattern, judge(one_segment(1.0, x=(0, 1)), beam))


@pytest.mark.parametrize(("peak", "safe"), [(5 + 1e-8, False), (4.999, True)])
def test_a_violation_between_millisecond_samples_is_caught(judge, vehicle, peak, safe):
    when = 0.1235  # speed is peak - 2 (t - when)^2
    trajectory = one_segment(0.3, x=(0, peak - 2 * when**2, 2 * when, -2 / 3))
    assert oracle.sample(trajectory.to_json(), vehicle).speed.max() < 5
    assert (judge(trajectory) is None) == safe


@pytest.mark.parametrize("at", np.linspace(-3.9, 3.9, 7))
def test_a_thin_wire_cannot_slip_by_at_full_speed(judge, planner, mission, at):
    reach = planner.formulator.problem(mission).spheres[0].keep_out
    dash = one_segment(1.7, x=(-4.2, 4.9))
    for graze, safe in ((-1e-4, False), (2e-3, True)):
        wire = Obstacle(center=(at, 0.0, 2 + reach + graze), size=(1e-5, 4.0, 1e-5))
        assert (judge(dash, wire) is None) == safe


def test_a_foot_swung_into_a_post_by_yaw_alone_is_caught(judge, vehicle):
    post = Obstacle(center=(0.0, 0.02**0.5, 1.79), size=(0.002,) * 3)
    assert judge(one_segment(0.5), post) is None
    assert "the foot" in judge(one_segment(0.5, yaw=(0, np.pi)), post)


def test_leaving_the_room_is_caught(judge):
    assert "the edge of the room" in judge(one_segment(1.0, z=(2, 0.9)))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_trajectory_that_is_not_finite_is_refused(judge, bad):
    assert "diverged" in judge(one_segment(1.0, yaw=(0, 0, bad)))
    assert "diverged" in judge(one_segment(bad))


@pytest.mark.parametrize("shift", [0.025, np.nan])
def test_a_missed_object_is_refused(planner, mission, trajectory, shift):
    problem = planner.formulator.problem(mission)
    assert refusal(mission, problem, trajectory) is None
    problem.tasks[0].point[1] += shift
    reason = refusal(mission, problem, trajectory)
    assert reason.startswith("miss: ")
    assert f"t = {trajectory.events[0].t:.3f} s" in reason


def test_passing_too_slowly_is_refused(planner, mission, trajectory):
    problem = planner.formulator.problem(mission)
    problem.tasks[0].min_speed = 3.0
    reason = refusal(mission, problem, trajectory)
    assert re.match(r"min_speed: \S+ m/s at t = \S+ s, \S+ under the limit of 3", reason)
