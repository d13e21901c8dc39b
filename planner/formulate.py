"""Turns a mission into the problems that the solver and the safety check see.

A mission is planned in windows. Each runs from the end of the last, through one step, to a hover
where the next step happens, and only its part up to just after the step is kept. The flight never
stops, yet each kept part has a way on, and the work grows in proportion to the steps. Via steps
that lie close together share a window.
"""

import math
from copy import copy
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from arm.kinematics import build_delta
from common.errors import InputError
from common.records import Array, Table, copied
from common.vectors import GRAVITY, Vec3, vec
from common.vehicle import Vehicle, check_can_hover
from planner import tuning
from planner.envelope import Sphere, build_hull, carried_sphere, vehicle_spheres
from planner.itinerary import Stage, stages
from planner.mission import Mission, Object, TighterLimits
from planner.polyline import length_of
from planner.problem import Bounds, Problem, Setup
from planner.routing import Route, nearby_solids, route, seen_from_end
from planner.scenery import ALWAYS, Scenery, with_steps
from planner.solids import Solid, Thing
from planner.steps import GateStep, GraspStep, PlaceStep, ThrowStep, ViaStep
from planner.tasks.aim import Aim, Situation
from planner.tasks.gate import way_out
from planner.tasks.grasp import grip_height
from planner.tasks.kinds import MODULES
from planner.tasks.task import Task
from planner.trajectory import StartState, Trajectory
from planner.warm_start import WarmStart

_FEW_SOLIDS = 24  # up to this many, the solver looks at all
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
    routes: tuple[Route, Route]  # to its first step, and on from its last
    began: float  # s into the mission

    def kept_part(self, trajectory: Trajectory) -> Trajectory:
        """Return what will be flown of a trajectory for this window, with its own steps' events."""
        if carried_over := len(trajectory.events) - len(self.steps):
            trajectory = replace(trajectory, events=trajectory.events[carried_over:])
        if self.is_last:
            return trajectory
        settled = trajectory.events[self.kept - 1].t + self.problem.setup.kept_after
        return trajectory.until(min(trajectory.duration, settled))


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
        self._tightened = lru_cache(maxsize=8)(self._tighten)
        self._route_radius = float(spheres[0].keep_out + tuning.MARGINS.clearance)

    def problem(self, mission: Mission, start: StartState | None = None) -> Problem:
        """Return the problem of the first window, which is all of a mission of one step."""
        return self.window(self.course(mission), 0, start or StartState(mission.start)).problem

    def free_flight(self, mission: Mission, held: Object | None = None) -> Problem:
        """Return a problem for checking any other flight in the mission's room, such as a stop."""
        room = with_steps(mission, (), limits=TighterLimits())
        problem = self.window(self.course(room, held), 0, StartState(mission.goal)).problem
        problem.setup.kept_knot = ALWAYS
        return problem

    def course(self, mission: Mission, held: Object | None = None) -> Course:
        return Course(stages(mission, self.vehicle, held), Scenery(mission), self.bounds(mission))

    def window(
        self,
        course: Course,
        first: int,
        start: StartState,
        began: float = 0.0,
        passed: Task | None = None,
        warm: WarmStart | None = None,
    ) -> Window:
        """Open a window on step `first`, `began` seconds into the mission, after task `passed`."""
        stage, setup = course.stages[first], copy(self._setup)
        try:
            solids, things = course.scenery.around(first, stage, began)
        except InputError as error:
            raise InputError(f"step[{first + 1}].{error}") from None
        routes = self._routes(solids, course.stages[first : first + 2], start.position)
        aims, knot, cut_short = self._aims(course, first, start, began, routes, warm)
        steps = range(first, first + len(aims))
        is_last = steps.stop >= len(course.stages) - 1
        kept = (len(aims) + 1) // 2 if cut_short else len(aims)
        end, yaw = course.stages[steps.stop].lookout, aims[0].yaw if aims else start.yaw
        if passed is not None and passed.held.any() and abs(yaw - start.yaw) > 1e-6:
            raise InputError(
                f"step[{first}].hold would last through a turn; end it with a via step first"
            )
        tasks = [aim.task for aim in aims]
        last = vec(tasks[-1].seed[0].tolist()) if tasks else start.position
        segments = knot + _segments(last, end, tuning.SEGMENTS_PER_LEG + (not aims), routes[1])
        setup.limits, setup.segments = course.limits, segments
        setup.turn_until = event = tasks[0].knot if tasks else segments
        setup.kept_knot = segments if is_last else tasks[kept - 1].knot
        setup.kept_after = 0.0 if is_last else aims[kept - 1].settles
        setup.cos_yaw, setup.sin_yaw = math.cos(yaw), math.sin(yaw)
        self._write_boundary(setup.boundary, start, end, yaw)
        if isinstance(stage.step, PlaceStep):  # the object set down is the last solid
            solids[-1].from_segment, solids[-1].support_until = event + 1, event + 2
        problem = Problem(
            setup,
            self._carrying(setup, stage, event),
            solids,
            Task.table(_with_holds(passed, tasks, is_last)),
            _nearby(solids, start.position, tasks, end, routes),
        )
        return Window(problem, steps, kept, is_last, things, routes, began)

    def next_window(self, course: Course, window: Window, kept: Trajectory) -> Window:
        passed = window.problem.tasks[window.kept - 1 - len(window.steps)]
        first, lasted = window.steps.start + window.kept, kept.duration
        return self.window(course, first, kept.state_at(lasted), window.began + lasted, passed)

    def bounds(self, mission: Mission) -> Bounds:
        """Return the mission's limits, else the vehicle's, with thrust in reserve for a payload."""
        return self._tightened(mission.limits)

    def _tighten(self, tighter: TighterLimits) -> Bounds:
        limits = {}
        for name in tighter.__struct_fields__:
            asked, allowed = getattr(tighter, name), getattr(self.vehicle.limits, name)
            limits[name] = allowed if asked is None else asked
            if (limits[name] < allowed) if name == "thrust_min" else (limits[name] > allowed):
                raise InputError(
                    f"limits.{name} is {asked:g}, looser than the vehicle's {allowed:g}; "
                    "a mission may only tighten it"
                )
        check_can_hover(limits["thrust_min"], limits["thrust_max"])
        limits["thrust_max"] = min(limits["thrust_max"], self.vehicle.loaded_thrust_max)
        return Bounds.new(**limits)

    def _routes(
        self, solids: Table[Solid], stages: list[Stage], start: Vec3
    ) -> tuple[Route, Route]:
        stage, following, radius = stages[0], stages[-1], self._route_radius
        if stage.step is None:
            return None, route(solids, start, stage.lookout, radius)
        there = route(solids, start, stage.lookout, radius)
        if _shares_window(stage, following):
            return there, None
        leaving = way_out(stage.step) if isinstance(stage.step, GateStep) else stage.lookout
        return there, route(solids, leaving, following.lookout, radius)

    def _aims(
        self,
        course: Course,
        first: int,
        start: StartState,
        began: float,
        routes: tuple[Route, Route],
        warm: WarmStart | None,
    ) -> tuple[list[Aim], int, bool]:
        """Return the window's tasks, their last knot, and whether more would have joined them."""
        aims, knot, limits = list[Aim](), 0, course.limits
        own = float(limits.speed), float(limits.thrust_max) - GRAVITY, float(limits.tilt_rate)
        for index in range(first, len(course.stages) - 1):
            stage, following = course.stages[index : index + 2]
            assert stage.step is not None
            item, onward = stage.item and stage.item.after(began), following.lookout
            there = routes[0] if index == first else None
            # To the step, a winding leg looks like a straight one of the same final direction.
            seen = start if there is None else start._replace(position=seen_from_end(there))
            if routes[1] is not None:
                onward = seen_from_end(routes[1][::-1])
            situation = Situation(
                self.vehicle,
                seen,
                onward,
                following.step,
                item,
                *own,
                warm.yaw if warm else None,
            )
            try:
                aim = MODULES[stage.step.do].aim(stage.step, situation)
            except InputError as error:
                raise InputError(f"step[{index + 1}].{error}") from None
            body = vec(aim.task.seed[0].tolist())
            aim.task.knot = knot = knot + (
                len(warm.knots()[0])
                if warm and warm.close
                else _segments(start.position, body, aim.segments, there)
            )
            aims.append(aim)
            if not _shares_window(stage, following):
                break
            if knot >= _SHARED_SEGMENTS and len(aims) > 1:
                return aims, knot, True
            start = StartState(body, yaw=aim.yaw)
        return aims, knot, False

    def _carrying(self, setup: Setup, stage: Stage, event: int) -> Table[Sphere]:
        """Return the vehicle's spheres and then the object's, and write when that is carried."""
        spheres = copied(self._spheres)
        setup.reach, setup.carry_from = self._reach, ALWAYS
        if item := stage.item:
            gripped = grip_height(self.vehicle.gripper, item)
            spheres[-1] = carried = carried_sphere(self.vehicle, item, gripped)
            setup.reach = max(self._reach, self._reach_of(carried))
            setup.carry_from = event if isinstance(stage.step, GraspStep) else 0
        setup.carry_until = event if isinstance(stage.step, PlaceStep | ThrowStep) else ALWAYS
        return spheres

    def _write_boundary(self, boundary: Array, start: StartState, end: Vec3, yaw: float) -> None:
        rest = self.vehicle.arm.rest
        boundary[:4, :7] = rows = (
            (*start.position, *(start.arm or rest), start.yaw),
            (*start.velocity, *start.arm_velocity, start.yaw_rate),
            (*start.acceleration, *start.arm_acceleration, 0.0),
            (*end, *rest, yaw),
        )
        if not math.isfinite(sum(map(sum, rows))):
            raise InputError(f"the start state must be finite, but is {start}")

    def _reach_of(self, sphere: Sphere) -> float:
        arm = self.vehicle.arm.upper_arm + self.vehicle.arm.rod
        return math.hypot(*sphere.offset.tolist()) + sphere.follows_arm * arm + sphere.keep_out


def _nearby(
    solids: Table[Solid], start: Vec3, tasks: list[Task], end: Vec3, routes: tuple[Route, Route]
) -> Array:
    if len(solids) <= _FEW_SOLIDS:
        return np.arange(len(solids))
    bodies = [task.seed[0, :3] for task in tasks]
    there, onward = (() if path is None else path for path in routes)
    return nearby_solids(solids, np.array([start, *there, *bodies, *onward, end]))


def _shares_window(stage: Stage, following: Stage) -> bool:
    """A window has one yaw, so a step that turns opens another."""
    if not (isinstance(stage.step, ViaStep) and isinstance(following.step, ViaStep)):
        return False
    near = math.dist(stage.lookout, following.lookout) < _SHARED_HOP
    return following.step.yaw_deg is None and (near or bool(stage.step.hold))


def _with_holds(passed: Task | None, tasks: list[Task], is_last: bool) -> list[Task]:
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
    if not is_last and tasks and tasks[-1].held.any():
        tasks[-1].held_until = tasks[-1].knot + 1  # or it would arrive unable to keep to them
    return tasks


def _segments(a: Vec3, b: Vec3, fewest: int, path: Route) -> int:
    if path is not None:  # a winding way needs more waypoints
        return max(fewest + 1, math.ceil(length_of(path) / tuning.LONGEST_ROUTED_SEGMENT))
    count = max(fewest, math.ceil(math.dist(a, b) / tuning.LONGEST_SEGMENT))
    if count > tuning.MAX_LEG_SEGMENTS:
        there = ", ".join(f"{coordinate:.1f}" for coordinate in b)
        raise InputError(
            f"the leg to [{there}] is {math.dist(a, b):.0f} m long; divide it with via steps"
        )
    return count
