"""Puts into words why a mission has no trajectory. Runs only after planning has failed."""

import math
from collections.abc import Callable

import numpy as np

from arm.kinematics import workspace_excess
from common.errors import InputError
from common.lanes import WIDTH
from common.records import Array
from common.vectors import GRAVITY, scale, vec
from planner.envelope import Part
from planner.faults import Fault, Verdict
from planner.itinerary import Stage
from planner.mission import Mission
from planner.motion import ARM, BODY, POWERS, YAW
from planner.problem import Problem
from planner.refiner import Candidate
from planner.safety import tightest_gap
from planner.search import has_way
from planner.steps import GraspStep, ThrowStep, ViaStep
from planner.tasks.grasp import HELD_SPEED_WINDOW
from planner.tasks.task import Kind
from planner.trajectory import Trajectory
from planner.window import Course, Window

_INSTANTS = 400  # at which the failing segment is searched for its worst moment
_RECOVERY = 1.5  # m from a via step, within which what it demanded still shapes the flight

# What each of a step's own faults measures.
_STEP_FAULTS = {
    Fault.MISS: ("miss", "m"),
    Fault.TOOL_VELOCITY: ("tool_velocity error", "m/s"),
    Fault.THRUST_AXIS: ("thrust_axis error", "rad"),
    Fault.HOLD: ("drift from a held axis", "m"),
    Fault.LANDING: ("miss of the bin", "m"),
    Fault.RANGE: ("shortfall from min_range", "m"),
}


def explain(mission: Mission, course: Course, window: Window, tried: list[Candidate]) -> str:
    """Say why the nearest of a window's candidates failed, or raise if none could have passed."""
    names = solid_names(course, window)
    _raise_if_impossible(mission, window, names)
    nearest, verdict = min(tried, key=lambda candidate: candidate.trajectory.cost)
    assert verdict is not None
    reason = describe_fault(window.problem, nearest, verdict, names, window.began)
    # A window ends in a hover where the next step happens. If that has no room, neither has it.
    setup = window.problem.setup
    gap, sphere, solid = _gap_when_level(window.problem, setup.boundary[3], int(setup.segments) - 1)
    if gap <= 0 and not (window.is_last or window.ends_short):
        part = _part_name(window.problem, sphere)
        reason = f"clearance: the {part} would be {-gap:.3f} m too close to {names(solid)}"
        return _with_remedy(mission, window.steps.stop, reason)
    if (index := _walled_off(course, window)) is not None:
        where = "it" if index < len(mission.steps) else "the goal"
        reason = f"walled off: no way to {where} is wide enough. The nearest try broke {reason}"
        return _with_remedy(mission, index, reason)
    index = _step_ahead(window, verdict)
    if demand := _demand_left_behind(course, index, nearest, verdict):
        reason = f"no way on from its {demand}. The nearest try broke {reason}"
        return blame(mission, index - 1, reason)
    return _with_remedy(mission, index, reason)


def _step_ahead(window: Window, verdict: Verdict) -> int:
    """Return the step that a fault belongs to or leads up to, or else the window's last."""
    if not window.steps:
        return window.steps.start
    tasks = list(window.problem.tasks)[-len(window.steps) :]
    own = verdict.fault in _STEP_FAULTS and verdict.fault != Fault.HOLD
    earlier = sum(task.knot + own <= verdict.segment for task in tasks)
    return window.steps[min(earlier, len(tasks) - 1)]


def _demand_left_behind(
    course: Course, index: int, rejected: Trajectory, verdict: Verdict
) -> str | None:
    """Return the key of the step before, if that has left the vehicle unable to keep a limit."""
    stage, before = course.stages[index], course.stages[index - 1]
    if index == 0 or verdict.fault in _STEP_FAULTS or _demand(stage):
        return None
    # A plain waypoint can always be met within the limits, by going slowly.
    blameless = isinstance(stage.step, ViaStep) and verdict.fault != Fault.CLEARANCE
    where = rejected.sample(rejected.durations[: verdict.segment].sum() + verdict.t).position
    return _demand(before) if blameless or math.dist(where, before.lookout) < _RECOVERY else None


def _demand(stage: Stage) -> str | None:
    keys = ("thrust_axis", "tool_velocity")
    return next((key for key in keys if getattr(stage.step, key, None)), None)


def _with_remedy(mission: Mission, index: int, reason: str) -> str:
    """A throw's `min_range` sets how far out and how high it is let go, which no fault shows."""
    step = mission.steps[index] if index < len(mission.steps) else None
    if isinstance(step, ThrowStep) and step.min_range:
        reason += f"; lower min_range from {step.min_range:g} m, or give the throw more room"
    return blame(mission, index, reason)


def _walled_off(course: Course, window: Window) -> int | None:
    """Return the first step, of the window's and the next, that the body has no way to."""
    problem = window.problem
    here, radius = vec(problem.setup.boundary[0].tolist()), float(problem.spheres[0].keep_out)
    for index in range(window.steps.start, window.steps.stop + 1):
        stage = course.stages[index]
        if not has_way(problem.solids, here, scale(1.0, stage.lookout), radius):
            return index
        here = scale(1.0, stage.way_out)
    return None


def blame(mission: Mission, index: int, reason: str) -> str:
    """Put the step's number before a reason, unless the mission is just a grasp or a flight."""
    if [step.do for step in mission.steps] in ([], ["grasp"]) or index == len(mission.steps):
        return reason
    return f"step[{index + 1}] ({mission.steps[index].do}): {reason}"


def solid_names(course: Course, window: Window) -> Callable[[int], str]:
    things, name = window.things, course.scenery.name
    return lambda solid: name(things[solid - 1]) if solid else "the edge of the room"


def describe_fault(
    problem: Problem,
    rejected: Trajectory,
    verdict: Verdict,
    names: Callable[[int], str],
    began: float = 0.0,
) -> str:
    """Name the constraint that the trajectory breaks, when it does so worst, and by how much."""
    fault, segment, limits = Fault(verdict.fault), int(verdict.segment), problem.setup.limits
    if fault == Fault.NOT_FINITE:
        return "the solver diverged; check the mission's distances and limits"
    begins = rejected.durations[:segment].sum()
    times = begins + np.linspace(verdict.t, rejected.durations[segment], _INSTANTS)
    if fault == Fault.MIN_SPEED:
        times = rejected.events[verdict.task].t + np.linspace(
            -HELD_SPEED_WINDOW, HELD_SPEED_WINDOW, _INSTANTS
        )
    at = rejected.sample(times)

    def worst(name: str, values: Array, limit: float, unit: str, side: int = 1) -> str:
        index = np.argmax(side * values)
        return (
            f"{name}: {values[index]:.3f} {unit} at t = {began + times[index]:.3f} s, "
            f"{abs(values[index] - limit):.3f} {'over' if side > 0 else 'under'} "
            f"the limit of {limit:g}"
        )

    match fault:
        case Fault.SPEED:
            return worst("speed", at.speed, limits.speed, "m/s")
        case Fault.THRUST_MIN:
            return worst("thrust_min", at.thrust, limits.thrust_min, "m/s2", -1)
        case Fault.THRUST_MAX:
            return worst("thrust_max", at.thrust, limits.thrust_max, "m/s2")
        case Fault.TILT_RATE:
            return worst("tilt_rate", at.tilt_rate, limits.tilt_rate, "rad/s")
        case Fault.ARM_SPEED:
            return worst("arm_speed", at.arm_speed, limits.arm_speed, "m/s")
        case Fault.UPSIDE_DOWN:
            return worst("upward thrust", at.acceleration[:, 2] + GRAVITY, 0, "m/s2", -1)
        case Fault.MIN_SPEED:
            ground_speed = np.hypot(*at.velocity[:, :2].T)
            return worst(
                "min_speed", ground_speed, problem.tasks[verdict.task].min_speed, "m/s", -1
            )
        case Fault.ARM_WORKSPACE:
            excess = [workspace_excess(problem.setup.delta, vec(e))[0] for e in at.arm]
            return worst("arm workspace", np.array(excess), 0, "m outside")
        case _ if fault in _STEP_FAULTS:
            name, unit = _STEP_FAULTS[fault]
            return worst(name, np.array([verdict.amount]), verdict.allowed, unit)
        case _:
            gaps = [
                tightest_gap(problem, rejected.coefficients, segment, t - begins) for t in times
            ]
            (gap, sphere, solid), t = min(zip(gaps, times, strict=True))
            return (
                f"clearance: the {_part_name(problem, sphere)} comes {abs(gap):.3f} m too close "
                f"to {names(solid)} at t = {began + t:.3f} s"
            )


def _raise_if_impossible(mission: Mission, window: Window, names: Callable[[int], str]) -> None:
    """No trajectory can exist if the start, the goal or a step has no room for the vehicle."""
    problem, setup = window.problem, window.problem.setup
    ends = [("start", setup.boundary[0], 0)] if window.began == 0 else []
    ends += [("goal", setup.boundary[3], int(setup.segments) - 1)] if window.is_last else []
    for key, state, segment in ends:
        gap, sphere, solid = _gap_when_level(problem, state, segment)
        if gap <= 0:
            raise InputError(
                f"{key} puts the vehicle's {_part_name(problem, sphere)} inside or too close to "
                f"{names(solid)}; move it at least {-gap + 0.001:.3f} m clear"
            )
    for index, task in zip(reversed(window.steps), reversed(list(problem.tasks)), strict=False):
        step = mission.steps[index]
        if task.kind in (Kind.THROW, Kind.GATE) or getattr(step, "thrust_axis", None):
            continue
        poses = np.zeros((40, WIDTH))
        poses[:, ARM][:, 2] = np.linspace(0, -setup.delta.upper_arm - setup.delta.rod, len(poses))
        poses[:, BODY] = task.point
        if not task.on_body:
            poses[:, BODY] += (0, 0, task.tool_drop) - poses[:, ARM]
        poses[:, YAW] = setup.boundary[3, YAW]
        gap, sphere, solid = max(
            _gap_when_level(problem, pose, int(task.knot) - (task.kind == Kind.PLACE))
            for pose in poses
            if workspace_excess(setup.delta, vec(pose[ARM]))[0] <= 0
        )
        if gap <= 0 and not task.drift.any():
            key = f"step[{index + 1}] ({step.do})"
            if isinstance(step, GraspStep):
                key += f": object[{mission.object_index(step.object) + 1}].center"
            raise InputError(
                f"{key} is out of reach: the {_part_name(problem, sphere)} would be {-gap:.3f} m "
                f"too close to {names(solid)}; move it into the open, inside the room"
            )


def _gap_when_level(problem: Problem, state: Array, segment: int) -> tuple[float, int, int]:
    still = np.zeros((segment + 1, POWERS, WIDTH))
    still[segment, 0] = state
    return tightest_gap(problem, still, segment, 0.0)


def _part_name(problem: Problem, sphere: int) -> str:
    return Part(problem.spheres[sphere].part).name.lower().replace("_", " ")
