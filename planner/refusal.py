"""Puts into words why a mission has no trajectory. Runs only after planning has failed."""

import numpy as np

from arm.kinematics import workspace_excess
from common.errors import InputError
from common.lanes import WIDTH
from common.records import Array
from common.vectors import GRAVITY, vec
from planner.envelope import Part
from planner.mission import Mission
from planner.motion import ARM, BODY, POWERS, YAW
from planner.problem import Problem
from planner.safety import MAX_MISS, Fault, Verdict, tightest_gap
from planner.tasks.grasp import HELD_SPEED_WINDOW
from planner.trajectory import Trajectory

_INSTANTS = 400  # at which the failing segment is searched for its worst moment


def describe_fault(
    mission: Mission, problem: Problem, rejected: Trajectory, verdict: Verdict
) -> str:
    """Name the constraint that the trajectory breaks, when it does so worst, and by how much."""
    fault, segment, limits = Fault(verdict.fault), int(verdict.segment), problem.setup.limits
    if fault == Fault.NOT_FINITE:
        return "the solver diverged; check the mission's distances and limits"
    begins = rejected.durations[:segment].sum()
    times = begins + np.linspace(verdict.t, rejected.durations[segment], _INSTANTS)
    if fault == Fault.MIN_SPEED:
        times = rejected.events[0].t + np.linspace(-HELD_SPEED_WINDOW, HELD_SPEED_WINDOW, _INSTANTS)
    at = rejected.sample(times)

    def worst(name: str, values: Array, limit: float, unit: str, side: int = 1) -> str:
        index = np.argmax(side * values)
        return (
            f"{name}: {values[index]:.3f} {unit} at t = {times[index]:.3f} s, "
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
            return worst("min_speed", ground_speed, problem.grasps[0].min_speed, "m/s", -1)
        case Fault.ARM_WORKSPACE:
            excess = [workspace_excess(problem.setup.delta, vec(e))[0] for e in at.arm]
            return worst("arm workspace", np.array(excess), 0, "m outside")
        case Fault.MISS:
            miss = np.linalg.norm(at.tool[:1] - problem.grasps[0].point, axis=1)
            return worst("tool miss at the grasp", miss, MAX_MISS, "m")
        case _:
            gaps = [
                tightest_gap(problem, rejected.coefficients, segment, t - begins) for t in times
            ]
            (gap, sphere, solid), t = min(zip(gaps, times, strict=True))
            return (
                f"clearance: the {_part_name(problem, sphere)} comes {abs(gap):.3f} m too close "
                f"to {_solid_name(mission, solid)} at t = {t:.3f} s"
            )


def raise_if_impossible(mission: Mission, problem: Problem) -> None:
    """Raise an InputError if no trajectory could exist: start, goal or grasp has no room."""
    setup, last = problem.setup, int(problem.setup.segments) - 1
    for key, state, segment in (("start", setup.boundary[0], 0), ("goal", setup.boundary[3], last)):
        gap, sphere, solid = _gap_when_level(problem, state, segment)
        if gap <= 0:
            raise InputError(
                f"{key} puts the vehicle's {_part_name(problem, sphere)} inside or too close to "
                f"{_solid_name(mission, solid)}; move it at least {-gap + 0.001:.3f} m clear"
            )
    for grasp in problem.grasps:
        poses = np.zeros((40, WIDTH))
        poses[:, ARM][:, 2] = np.linspace(0, -setup.delta.upper_arm - setup.delta.rod, len(poses))
        poses[:, BODY] = grasp.point - poses[:, ARM] + (0, 0, grasp.tool_drop)
        poses[:, YAW] = setup.boundary[3, YAW]
        gap, sphere, solid = max(
            _gap_when_level(problem, pose, last)
            for pose in poses
            if workspace_excess(setup.delta, vec(pose[ARM]))[0] <= 0
        )
        if gap <= 0:
            raise InputError(
                f"object[{mission.object_index(mission.steps[0].object) + 1}].center is out of "
                f"reach: the {_part_name(problem, sphere)} would be {-gap:.3f} m too close to "
                f"{_solid_name(mission, solid)}; move the object into the open, inside the room"
            )


def _gap_when_level(problem: Problem, state: Array, segment: int) -> tuple[float, int, int]:
    still = np.zeros((segment + 1, POWERS, WIDTH))
    still[segment, 0] = state
    return tightest_gap(problem, still, segment, 0.0)


def _part_name(problem: Problem, sphere: int) -> str:
    return Part(problem.spheres[sphere].part).name.lower().replace("_", " ")


def _solid_name(mission: Mission, solid: int) -> str:
    targets = [step.object for step in mission.steps]
    return [
        "the edge of the room",
        *(f"obstacle[{number + 1}]" for number in range(len(mission.obstacles))),
        *(f"object {item.name!r}" for item in mission.objects if item.name not in targets),
    ][solid]
