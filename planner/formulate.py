"""Turns a mission into windows: the problems that the solver and the safety check see."""

import math
from copy import copy
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from arm.kinematics import build_delta
from common.errors import InputError
from common.lanes import WIDTH
from common.records import Array, Table, appended
from common.vectors import GRAVITY, Vec3, vec
from common.vehicle import Vehicle
from planner import tuning
from planner.envelope import Sphere, build_hull, carried_sphere, vehicle_spheres
from planner.itinerary import Stage, stages
from planner.legs import marks_along, segment_count, shares_window
from planner.limits import tightened
from planner.mission import Mission, Object, TighterLimits
from planner.problem import Bounds, Problem, Setup
from planner.routing import Route, nearby_solids, route, seen_from_end
from planner.scenery import ALWAYS, Scenery, with_steps
from planner.solids import Solid
from planner.steps import GraspStep, PlaceStep, ThrowStep
from planner.tasks.aim import Aim, Situation
from planner.tasks.grasp import grip_height
from planner.tasks.kinds import MODULES
from planner.tasks.task import Task
from planner.trajectory import StartState, Trajectory
from planner.warm_start import WarmStart
from planner.window import Course, Window

_FEW_SOLIDS = 24  # up to this many, the solver looks at all
_AT_REST = (0.0,) * 2 * WIDTH  # a velocity and an acceleration
_SHARED_SEGMENTS = 10  # via steps join a window until it has this many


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
        self._spheres = Sphere.table(spheres)
        self._reach = max(map(self._reach_of, spheres))
        self._tightened = lru_cache(maxsize=8)(partial(tightened, vehicle))
        self._radius = float(spheres[0].keep_out + tuning.MARGINS.clearance)  # kept by a route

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
        """Open a window on step `first`, `began` seconds into the mission, after task `passed`.

        It reaches that step however far off it is, unlike `first_window` and `next_window`.
        """
        stage = course.stages[first]
        try:
            solids, things = course.scenery.around(first, stage, began)
        except InputError as error:
            raise InputError(f"step[{first + 1}].{error}") from None
        routes = self._routes(solids, course.stages[first : first + 2], start.position)
        aims, knot, cut_short = self._aims(course, first, start, began, routes, warm)
        steps = range(first, first + len(aims))
        kept = (len(aims) + 1) // 2 if cut_short else len(aims)
        end, yaw = course.stages[steps.stop].lookout, aims[0].yaw if aims else start.yaw
        if passed is not None and passed.held.any() and abs(yaw - start.yaw) > 1e-6:
            raise InputError(
                f"step[{first}].hold would last through a turn; end it with a via step first"
            )
        tasks = [aim.task for aim in aims]
        last = vec(tasks[-1].seed[0].tolist()) if tasks else start.position
        marks = marks_along(last, end, routes[1]) if aims else ()
        if marks:  # the way on is long, and its first stride will do
            end = marks[0]
            routes = routes[0], route(solids, course.stages[steps[-1]].way_out, end, self._radius)
        is_last = steps.stop >= len(course.stages) - 1 and not marks
        segments = knot + segment_count(last, end, tuning.SEGMENTS_PER_LEG + (not aims), routes[1])
        event = int(tasks[0].knot) if tasks else segments
        taken = event if isinstance(stage.step, GraspStep) else 0
        spheres, reach = self._carrying(stage.item)
        setup = Setup.like(
            self._setup,
            boundary=self._boundary(start, end, yaw),
            segments=segments,
            limits=course.limits,
            cos_yaw=math.cos(yaw),
            sin_yaw=math.sin(yaw),
            reach=reach,
            turn_until=event,
            carry_from=taken if stage.item else ALWAYS,
            carry_until=event if isinstance(stage.step, PlaceStep | ThrowStep) else ALWAYS,
            kept_knot=segments if is_last else tasks[kept - 1].knot,
            kept_after=0.0 if is_last else aims[kept - 1].settles,
        )
        if isinstance(stage.step, PlaceStep):  # the object set down is the last solid
            solids[-1].from_segment, solids[-1].support_until = event + 1, event + 2
        problem = Problem(
            setup,
            spheres,
            solids,
            Task.table(_with_holds(passed, tasks, is_last)),
            _nearby(solids, start.position, tasks, end, routes),
        )
        return Window(problem, steps, kept, is_last, things, routes, began, bool(marks))

    def first_window(self, course: Course, start: StartState, warm: WarmStart | None) -> Window:
        return self._setting_out(course, self.window(course, 0, start, warm=warm), start, None)

    def next_window(self, course: Course, window: Window, kept: Trajectory) -> Window:
        tasks, lasted = window.problem.tasks, kept.duration
        passed = tasks[window.kept - 1 - len(window.steps)] if len(tasks) else None
        first, start = window.steps.start + window.kept, kept.state_at(lasted)
        began = window.began + lasted
        if marks := window.marks[1:]:
            return self._cruise(course, first, start, began, passed, marks)
        following = self.window(course, first, start, began, passed)
        return following if window.marks else self._setting_out(course, following, start, passed)

    def bounds(self, mission: Mission) -> Bounds:
        return self._tightened(mission.limits)

    def _setting_out(
        self, course: Course, window: Window, start: StartState, passed: Task | None
    ) -> Window:
        """Return the window, or if the leg that it opens with is long, the first cruise on that."""
        first, path = window.steps.start, window.routes[0 if window.steps else 1]
        if marks := marks_along(start.position, course.stages[first].lookout, path)[1:]:
            return self._cruise(course, first, start, window.began, passed, marks)
        return window

    def _cruise(
        self,
        course: Course,
        first: int,
        start: StartState,
        began: float,
        passed: Task | None,
        marks: tuple[Vec3, ...],
    ) -> Window:
        """Open the last window of a mission whose goal is the next mark, and keep only half."""
        stage = course.stages[first]
        ending = stage._replace(step=None, item=stage.held, lookout=marks[0])
        shortened = course._replace(stages=[*course.stages[:first], ending])
        window = self.window(shortened, first, start, began, passed)
        setup = window.problem.setup
        setup.kept_knot = setup.segments // 2
        for hold in window.problem.tasks:
            hold.held_until = setup.kept_knot + 1
        return window._replace(is_last=False, ends_short=True, marks=marks)

    def _routes(
        self, solids: Table[Solid], stages: list[Stage], start: Vec3
    ) -> tuple[Route, Route]:
        stage, following = stages[0], stages[-1]
        there = route(solids, start, stage.lookout, self._radius)
        if stage.step is None:
            return None, there
        if shares_window(stage, following):
            return there, None
        return there, route(solids, stage.way_out, following.lookout, self._radius)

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
        aims: list[Aim] = []
        knot, limits = 0, course.limits
        agility = float(limits.speed), float(limits.thrust_max) - GRAVITY, float(limits.tilt_rate)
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
                *agility,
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
                else segment_count(start.position, body, aim.segments, there)
            )
            aims.append(aim)
            if not shares_window(stage, following):
                break
            if knot >= _SHARED_SEGMENTS and len(aims) > 1:
                return aims, knot, True
            start = StartState(body, yaw=aim.yaw)
        return aims, knot, False

    def _carrying(self, item: Object | None) -> tuple[Table[Sphere], float]:
        """Return the vehicle's spheres and then the object's, and how far they reach."""
        if item is None:
            return appended(self._spheres, Sphere.new()), self._reach
        carried = carried_sphere(self.vehicle, item, grip_height(self.vehicle.gripper, item))
        return appended(self._spheres, carried), max(self._reach, self._reach_of(carried))

    def _boundary(self, start: StartState, end: Vec3, yaw: float) -> tuple[float, ...]:
        """Return `Setup.boundary`, row after row. A row's last lane is unused."""
        rest = self.vehicle.arm.rest
        values = (
            *(*start.position, *(start.arm or rest), start.yaw, 0.0),
            *(*start.velocity, *start.arm_velocity, start.yaw_rate, 0.0),
            *(*start.acceleration, *start.arm_acceleration, 0.0, 0.0),
            *(*end, *rest, yaw, 0.0),
            *_AT_REST,
        )
        if not math.isfinite(sum(values)):
            raise InputError(f"the start state must be finite, but is {start}")
        return values

    def _reach_of(self, sphere: Sphere) -> float:
        arm = self.vehicle.arm.upper_arm + self.vehicle.arm.rod
        offset = math.hypot(*sphere.offset.tolist())
        return offset + float(sphere.follows_arm) * arm + float(sphere.keep_out)


def _nearby(
    solids: Table[Solid], start: Vec3, tasks: list[Task], end: Vec3, routes: tuple[Route, Route]
) -> Array:
    if len(solids) <= _FEW_SOLIDS:
        return np.arange(len(solids))
    bodies = [task.seed[0, :3] for task in tasks]
    there, onward = (() if path is None else path for path in routes)
    return nearby_solids(solids, np.array([start, *there, *bodies, *onward, end]))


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
