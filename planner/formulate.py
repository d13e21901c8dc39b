"""Turns a mission into the problems that the solver and the safety check see.

A mission is planned in windows. Each runs from the end of the last, through one step, to a hover
where the next step happens, and only its part up to just after the step is kept. The flight never
stops, yet each kept part has a way on, and the work grows in proportion to the steps. Via steps
that lie close together share a window.
"""

import math
from copy import copy
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from arm.kinematics import build_delta
from common.errors import InputError
from common.records import Array
from common.vectors import GRAVITY, Vec3, add_scaled, vec
from common.vehicle import Vehicle, check_can_hover
from planner import tuning
from planner.envelope import Sphere, build_hull, carried_sphere, vehicle_spheres
from planner.itinerary import Stage, stages
from planner.mission import Mission, Object
from planner.problem import Bounds, Problem, Setup
from planner.scenery import ALWAYS, Scenery
from planner.solids import Thing
from planner.steps import GraspStep, PlaceStep, ThrowStep, ViaStep
from planner.tasks.aim import Aim, Situation
from planner.tasks.grasp import grip_height
from planner.tasks.kinds import MODULES
from planner.tasks.task import Task
from planner.trajectory import StartState

_SHARED_HOP = 1.0  # m; via steps nearer than this to the one before share its window
_SHARED_SEGMENTS = 10  # until it has this many


class Course(NamedTuple):
    """What all the windows of one mission share."""

    stages: list[Stage]
    scenery: Scenery
    limits: Bounds


class Window(NamedTuple):
    problem: Problem
    steps: range  # of the mission, whose tasks end the problem's table
    kept: int  # how many of them are final
    is_last: bool
    things: list[Thing]  # what each solid after the room stands for


class Formulator:
    """Holds what depends on the vehicle alone, which is worked out once."""

    def __init__(self, vehicle: Vehicle) -> None:
        self.vehicle = vehicle
        self._setup = Setup.new(
            samples=tuning.SAMPLES,
            weights=tuning.WEIGHTS,
            margins=tuning.MARGINS,
            delta=build_delta(vehicle.arm),
            hull=build_hull(vehicle),
        )
        spheres = vehicle_spheres(vehicle)
        self._spheres = Sphere.table([*spheres, Sphere.new()])
        self._reach = max(map(self._reach_of, spheres))

    def problem(self, mission: Mission, start: StartState | None = None) -> Problem:
        """Return the problem of the first window, which is all of a mission of one step."""
        return self.window(self.course(mission), 0, start or StartState(mission.start)).problem

    def course(self, mission: Mission) -> Course:
        return Course(stages(mission, self.vehicle), Scenery(mission), self.bounds(mission))

    def window(
        self,
        course: Course,
        first: int,
        start: StartState,
        began: float = 0.0,
        passed: Task | None = None,
    ) -> Window:
        """Open a window on step `first`, `began` seconds into the mission, after task `passed`."""
        stage, setup = course.stages[first], copy(self._setup)
        aims, knot, cut_short = self._aims(course, first, start, began)
        steps = range(first, first + len(aims))
        is_last = steps.stop >= len(course.stages) - 1
        kept = (len(aims) + 1) // 2 if cut_short else len(aims)
        end, yaw = course.stages[steps.stop].lookout, aims[0].yaw if aims else start.yaw
        tasks = [aim.task for aim in aims]
        last = vec(tasks[-1].seed[0]) if tasks else start.position
        segments = knot + _segments(last, end, tuning.SEGMENTS_PER_LEG + (not aims))
        setup.limits, setup.segments = course.limits, segments
        setup.turn_until = event = tasks[0].knot if tasks else segments
        setup.kept_knot = segments if is_last else tasks[kept - 1].knot
        setup.kept_after = 0.0 if is_last else aims[kept - 1].settles
        setup.cos_yaw, setup.sin_yaw = math.cos(yaw), math.sin(yaw)
        self._write_boundary(setup.boundary, start, end, yaw)
        try:
            solids, things = course.scenery.around(stage, event, began)
        except InputError as error:
            raise InputError(f"step[{first + 1}].{error}") from None
        spheres = self._spheres.copy()
        setup.reach, setup.carry_from = self._reach, ALWAYS
        if item := stage.item:
            gripped = grip_height(self.vehicle.gripper, item)
            spheres[-1] = carried = carried_sphere(self.vehicle, item, gripped)
            setup.reach = max(self._reach, self._reach_of(carried))
            setup.carry_from = event if isinstance(stage.step, GraspStep) else 0
        setup.carry_until = event if isinstance(stage.step, PlaceStep | ThrowStep) else ALWAYS
        problem = Problem(setup, spheres, solids, Task.table(_with_holds(passed, tasks)))
        return Window(problem, steps, kept, is_last, things)

    def bounds(self, mission: Mission) -> Bounds:
        """Return the mission's limits, else the vehicle's, with thrust in reserve for a payload."""
        limits = {}
        for name in mission.limits.__struct_fields__:
            asked, allowed = getattr(mission.limits, name), getattr(self.vehicle.limits, name)
            limits[name] = allowed if asked is None else asked
            if (limits[name] < allowed) if name == "thrust_min" else (limits[name] > allowed):
                raise InputError(
                    f"limits.{name} is {asked:g}, looser than the vehicle's {allowed:g}; "
                    "a mission may only tighten it"
                )
        check_can_hover(limits["thrust_min"], limits["thrust_max"])
        limits["thrust_max"] = min(limits["thrust_max"], self.vehicle.loaded_thrust_max)
        return Bounds.new(**limits)

    def _aims(
        self, course: Course, first: int, start: StartState, began: float
    ) -> tuple[list[Aim], int, bool]:
        """Return the window's tasks, their last knot, and whether more would have joined them."""
        aims, knot, limits = list[Aim](), 0, course.limits
        speed, lift = limits.speed, limits.thrust_max - GRAVITY
        for index in range(first, len(course.stages) - 1):
            stage, following = course.stages[index : index + 2]
            assert stage.step is not None
            item = _after(stage.item, began)
            situation = Situation(
                self.vehicle, start, following.lookout, following.step, item, speed, lift
            )
            try:
                aim = MODULES[stage.step.do].aim(stage.step, situation)
            except InputError as error:
                raise InputError(f"step[{index + 1}].{error}") from None
            body = vec(aim.task.seed[0])
            aim.task.knot = knot = knot + _segments(start.position, body, aim.segments)
            aims.append(aim)
            if not _shares_window(stage, following):
                break
            if knot >= _SHARED_SEGMENTS and len(aims) > 1:
                return aims, knot, True
            start = StartState(body, yaw=aim.yaw)
        return aims, knot, False

    def _write_boundary(self, boundary: Array, start: StartState, end: Vec3, yaw: float) -> None:
        rest = self.vehicle.arm.rest
        boundary[:4, :7] = (
            (*start.position, *(start.arm or rest), start.yaw),
            (*start.velocity, *start.arm_velocity, start.yaw_rate),
            (*start.acceleration, *start.arm_acceleration, 0.0),
            (*end, *rest, yaw),
        )
        if not np.isfinite(boundary).all():
            raise InputError(f"the start state must be finite, but is {start}")

    def _reach_of(self, sphere: Sphere) -> float:
        arm = self.vehicle.arm.upper_arm + self.vehicle.arm.rod
        return math.hypot(*sphere.offset) + sphere.follows_arm * arm + sphere.keep_out


def _shares_window(stage: Stage, following: Stage) -> bool:
    """A window has one yaw, so a step that turns opens another."""
    if not (isinstance(stage.step, ViaStep) and isinstance(following.step, ViaStep)):
        return False
    near = math.dist(stage.lookout, following.lookout) < _SHARED_HOP
    return following.step.yaw_deg is None and (near or bool(stage.step.hold))


def _with_holds(passed: Task | None, tasks: list[Task]) -> list[Task]:
    """End each hold at the next task. One from the window before carries on from the first knot."""
    if passed is not None and passed.held.any():
        passed = copy(passed)
        passed.knot, passed.earliest, passed.tolerance = 0, 0.0, math.inf
        passed.weights.position = passed.weights.axis = passed.weights.velocity[:] = 0.0
        if tasks:
            passed.cos_yaw, passed.sin_yaw = tasks[0].cos_yaw, tasks[0].sin_yaw
        tasks = [passed, *tasks]
    for task, following in pairwise(tasks):
        task.held_until = following.knot if task.held.any() else 0
    return tasks


def _after(item: Object | None, seconds: float) -> Object | None:
    if item is None or not (seconds and any(item.velocity)):
        return item
    return replace(item, center=add_scaled(item.center, seconds, item.velocity))


def _segments(a: Vec3, b: Vec3, fewest: int) -> int:
    return max(fewest, math.ceil(math.dist(a, b) / tuning.LONGEST_SEGMENT))
