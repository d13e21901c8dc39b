"""A flight beside its plan: tracking error, and each limit against time."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from arm.kinematics import build_delta, workspace_excess
from common.lanes import WIDTH
from common.records import Array
from common.rotations import yaw_of
from common.vectors import GRAVITY, UP, vec
from common.vehicle import Vehicle
from flight.report.page import Section, Table
from flight.report.plots import BLUE, GREY, ORANGE, Line, Timeline, time_plot
from planner.formulate import Formulator
from planner.mission import Mission
from planner.motion import ARM, BODY, POWERS, YAW
from planner.problem import Problem
from planner.safety import tightest_gap
from planner.steps import GraspStep
from planner.tasks.grasp import HELD_SPEED_WINDOW
from planner.trajectory import Samples, Trajectory

_AMPLE_CLEARANCE = 0.2  # m; plotting more would flatten the close passes
_LIMITS_NOTE = (
    "Limits bind the plan; the controller may pass them to correct an error. Spare clearance is "
    "what remains beyond the required clearance, round the spheres that enclose the vehicle, "
    f"shown up to {1e3 * _AMPLE_CLEARANCE:g} mm."
)


class _Limit(NamedTuple):
    title: str
    unit: str
    planned: Array
    flown: Array
    bounds: dict[str, float]  # "min", "max" or both
    binds: tuple[float, float] = (0.0, math.inf)  # from when to when


def flown_samples(
    t: Array, p_WB: Array, q_WB: Array, v_WB: Array, e: Array, drop: float
) -> Samples:
    """Put a flight in a plan's terms. `drop` is the vehicle's `tool_drop`.

    The acceleration is along the thrust axis, so that it gives the true attitude and tilt rate;
    its size is the measured one.
    """
    R_WB, up = rotation(q_WB), np.array(UP)
    thrust = np.linalg.norm(np.gradient(v_WB, t, axis=0) + GRAVITY * up, axis=1, keepdims=True)
    force = np.maximum(thrust, 1e-6) * R_WB.apply(up)
    yaw = np.array([yaw_of(tuple(q)) for q in q_WB])
    jerk, e_dot = np.gradient(force, t, axis=0), np.gradient(e, t, axis=0)
    tool = p_WB + R_WB.apply(e - drop * up)
    return Samples(p_WB, v_WB, force - GRAVITY * up, jerk, e, e_dot, yaw, tool)


def rotation(q: Any) -> Rotation:
    return Rotation.from_quat(q, scalar_first=True)


def millimetres(offsets: Array) -> Array:
    return 1e3 * np.linalg.norm(offsets, axis=-1)


def tracking_section(timeline: Timeline, planned: Samples, flown: Samples) -> Section:
    plots = []
    for part, error, colour in (
        ("Body", flown.position - planned.position, BLUE),
        ("Tool", flown.tool - planned.tool, ORANGE),
    ):
        lines = [Line("above the plan", 1e3 * error[:, 2], GREY)]
        lines.append(Line("distance from the plan", millimetres(error), colour))
        plots.append(time_plot(part, "mm", timeline, lines))
    return Section("Tracking error", plots)


def limits_section(
    timeline: Timeline, mission: Mission, vehicle: Vehicle, trajectory: Trajectory, flown: Samples
) -> Section:
    """`timeline.t` counts from the beginning of the trajectory."""
    t, plots, rows = timeline.t, [], []
    for limit in _limits(t, mission, Formulator(vehicle), trajectory, flown):
        lines = [Line("flown", limit.flown), Line("planned", limit.planned, GREY, dashed=True)]
        plots.append(time_plot(limit.title, limit.unit, timeline, lines, limit.bounds))
        during = (limit.binds[0] <= t) & (t <= limit.binds[1])
        for side, bound in limit.bounds.items() if during.any() else ():
            extreme, sign = (np.min, -1) if side == "min" else (np.max, 1)
            values = bound, extreme(limit.planned[during]), extreme(limit.flown[during])
            cells = [f"{value:.2f} {limit.unit}" for value in values]
            kept = "yes" if sign * (values[2] - bound) <= 0 else "no"
            rows.append([f"{limit.title}, {side}", *cells, kept])
    table = Table(("", "Limit", "Planned", "Flown", "Kept in flight"), rows)
    return Section("Limits", [_LIMITS_NOTE, *plots, table])


def _limits(
    t: Array, mission: Mission, formulator: Formulator, trajectory: Trajectory, flown: Samples
) -> Iterator[_Limit]:
    planned, limits = trajectory.sample(t), formulator.bounds(mission)
    delta = build_delta(formulator.vehicle.arm)
    both = planned, flown
    yield _Limit("Speed", "m/s", planned.speed, flown.speed, {"max": limits.speed})
    bounds = {"min": limits.thrust_min, "max": limits.thrust_max}
    yield _Limit("Thrust", "m/s²", planned.thrust, flown.thrust, bounds)
    bounds = {"max": limits.tilt_rate}
    under_way = (t >= 0) & (t <= trajectory.duration)  # beyond its ends, a plan keeps their jerk
    yield _Limit("Tilt rate", "rad/s", planned.tilt_rate * under_way, flown.tilt_rate, bounds)
    bounds = {"max": limits.arm_speed}
    yield _Limit("Arm speed", "m/s", planned.arm_speed, flown.arm_speed, bounds)
    plan, flight = (np.array([workspace_excess(delta, vec(e))[0] for e in at.arm]) for at in both)
    yield _Limit("Arm workspace to spare", "mm", -1e3 * plan, -1e3 * flight, {"min": 0.0})
    surroundings = _surroundings(formulator, mission, trajectory, t)
    plan, flight = (_spare_clearance(surroundings, at) for at in both)
    yield _Limit("Spare clearance", "mm", 1e3 * plan, 1e3 * flight, {"min": 0.0})
    for grasp, (_, instant) in zip(mission.steps, trajectory.events, strict=True):
        if isinstance(grasp, GraspStep) and grasp.min_speed > 0:
            window = instant - HELD_SPEED_WINDOW, instant + HELD_SPEED_WINDOW
            plan, flight = (np.hypot(*at.velocity[:, :2].T) for at in both)
            bounds = {"min": grasp.min_speed}
            yield _Limit("Level speed at the grasp", "m/s", plan, flight, bounds, window)


def _surroundings(
    formulator: Formulator, mission: Mission, trajectory: Trajectory, t: Array
) -> list[tuple[Problem, int]]:
    """For each time, return the nearest step's problem and a segment on that side of it."""
    course, instants = formulator.course(mission), [event.t for event in trajectory.events] or [0.0]
    nearest = np.abs(t[:, None] - instants).argmin(axis=1)
    problems = {}
    for step in np.unique(nearest).tolist():
        began = instants[step - 1] if step else 0.0
        problems[step] = formulator.window(course, step, trajectory.state_at(began), began).problem
        problems[step].setup.reach = math.inf  # or the gap to a distant solid is only a bound
    return [
        (problems[step], int(problems[step].setup.turn_until) - (time < instants[step]))
        for step, time in zip(nearest.tolist(), t.tolist(), strict=True)
    ]


def _spare_clearance(surroundings: list[tuple[Problem, int]], at: Samples) -> Array:
    gaps = np.zeros(len(surroundings))
    coefficients = np.zeros((max(segment for _, segment in surroundings) + 1, POWERS, WIDTH))
    for index, (exact, segment) in enumerate(surroundings):
        constant, _, quadratic = coefficients[segment, :3]
        constant[BODY], constant[ARM], constant[YAW] = (
            at.position[index],
            at.arm[index],
            at.yaw[index],
        )
        quadratic[BODY] = at.acceleration[index] / 2
        gaps[index] = tightest_gap(exact, coefficients, segment, 0.0)[0]
    return np.minimum(gaps, _AMPLE_CLEARANCE)
