"""Puts into words why a mission has no trajectory. Runs only after planning has failed."""

from collections.abc import Callable

import numpy as np

from arm.kinematics import workspace_excess
from common.errors import InputError
from common.lanes import WIDTH
from common.records import Array
from common.vectors import GRAVITY, scale, vec
from planner.envelope import Part
from planner.faults import Fault, Verdict
from planner.formulate import Course, Window
from planner.mission import Mission
from planner.motion import ARM, BODY, POWERS, YAW
from planner.problem import Problem
from planner.refiner import Candidate
from planner.safety import tightest_gap
from planner.search import has_way
from planner.steps import GateStep, GraspStep
from planner.tasks.gate import way_out
from planner.tasks.grasp import HELD_SPEED_WINDOW
from planner.tasks.task import Kind
from planner.trajectory import Trajectory

_INSTANTS = 400  # at which the failing segment is searched for its worst moment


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
    if gap <= 0 and not window.is_last:
        part = _part_name(window.problem, sphere)
        reason = f"clearance: the {part} would be {-gap:.3f} m too close to {names(solid)}"
        return blame(mission, window.steps.stop, reason)
    if (index := _walled_off(course, window)) is not None:
        where = "it" if index < len(mission.steps) else "the goal"
        reason = f"walled off: no way to {where} is wide enough. The nearest try broke {reason}"
        return blame(mission, index, reason)
    if not mission.steps:
        return reason
    tasks = list(window.problem.tasks)[-len(window.steps) :]
    own = verdict.fault in _STEP_FAULTS and verdict.fault != Fault.HOLD
    earlier = sum(task.knot + own <= verdict.segment for task in tasks)
    return blame(mission, window.steps[min(earlier, len(tasks) - 1)], reason)


def _walled_off(course: Course, window: Window) -> int | None:
    """Return the first step, of the window's and the next, that the body has no way to."""
    problem = window.problem
    here, radius = vec(problem.setup.boundary[0].tolist()), float(problem.spheres[0].keep_out)
    for index in range(window.steps.start, window.steps.stop + 1):
        stage = course.stages[index]
        there = scale(1.0, stage.lookout)
        if not has_way(problem.solids, here, there, radius):
            return index
        here = way_out(stage.step) if isinstance(stage.step, GateStep) else there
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
    ends = [("start", setup.boundary[0], 0)] if window.steps.start == 0 else []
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
