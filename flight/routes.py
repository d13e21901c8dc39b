"""Plans each leg of a real flight, with its stops: take-off, transit, the mission and landing."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from common.errors import InputError
from common.lanes import WIDTH
from common.vectors import Vec3, vec
from common.vehicle import Vehicle
from flight.legs import Leg, Scene
from flight.reference import Purpose, Reference, build_reference
from flight.stops import FLOOR_MARGIN, add_stops, is_over_floor
from flight.tick import stowed
from planner.bundle import SHIPPED_BUNDLE, Bundle
from planner.envelope import carried_sphere, sphere_offset
from planner.itinerary import stages
from planner.mission import Mission, Object, Room, TighterLimits
from planner.motion import ARM, POWERS, YAW
from planner.planning import Planner, choose_bundle
from planner.problem import Problem
from planner.refusal import describe_fault, solid_names
from planner.routing import load_routing
from planner.safety import SCRATCH_SHAPE, Verdict, check
from planner.scenery import check_standing, with_steps
from planner.steps import GraspStep, Step, ViaStep
from planner.trajectory import Refused, StartState, Trajectory, joined

_GRIP_SLIP = 0.012  # m that the floor can push a held object up between the fingers
_RISE, _ASIDE = 0.25, 0.8  # m, away from a snag
_CLIMB = 0.5  # m straight up from the floor, and down to it
_FLARE = 0.05  # m above the floor at which a landing ends, and sinking begins
_VERTICAL_SPEED = 0.6  # m/s at most
_TRANSIT_SPEED, _TRANSIT_TILT_RATE = 1.0, 1.0
_SEARCH_STEP, _SEARCH_RINGS = 0.25, 24  # m between the rings searched for clear floor
_LANDING_TRIES = 6  # spots that a way is sought to


class Router:
    """Every leg begins and ends at rest. A method raises Refused if it finds no safe way."""

    def __init__(self, vehicle: Vehicle, method: Any = None, models: Path | None = None) -> None:
        """With a bad bundle it still plans all but missions, and `check_bundle` says why."""
        self.vehicle, self._method, self._models = vehicle, method, models
        self._standing = -vehicle.body.foot[2]
        self._planner = Planner(vehicle, "heuristic")
        self._planners: dict[str | None, Planner] = {"heuristic": self._planner}
        self._loaded: Bundle | None = None
        self.bundle: dict[str, str | None] = {"name": None, "method": None, "folder": None}
        with suppress(InputError):
            usual = self._planners[None] = Planner(vehicle, method, models)
            self._loaded, self.bundle["method"] = usual.bundle, usual.method
        if self._loaded:
            self.bundle["name"] = self._loaded.manifest.name
            self.bundle["folder"] = str((models or SHIPPED_BUNDLE).resolve())

    def check_bundle(self) -> str:
        """Return what is wrong with the bundle on disk, and the remedy; or nothing."""
        try:
            found = choose_bundle(self.vehicle, self._method, self._models)
        except InputError as error:
            return str(error)
        if None in self._planners and (found and found.manifest.name) == self.bundle["name"]:
            return ""
        return "the bundle on disk is not the one loaded; restart the service"

    def warm_up(self) -> None:
        """Load every kernel, by planning each kind of leg."""
        load_routing()
        room = Room(min=(-20.0, -20.0, 0.0), max=(20.0, 20.0, 20.0))
        scene = Scene(Mission(start=(0.0, 0.0, 2.0), goal=(1.0, 0.0, 2.0), room=room))
        leg = self.take_off(scene, StartState((0.0, 0.0, self._standing)))
        self.landing(scene, self.manoeuvre(scene, leg.end, "heuristic").end)
        with suppress(Refused):
            self.take_off(scene, StartState((20.0, 0.0, self._standing)))

    def check_mission(self, mission: Mission) -> None:
        """Raise an InputError for what can be planned, but not flown for real."""
        check_standing(mission)
        for number, item in enumerate(mission.objects, start=1):
            if any(item.velocity):
                raise InputError(
                    f"object[{number}].velocity: only `sim fly` follows moving objects; remove it"
                )
        if held := stages(mission, self.vehicle)[-1].held:
            hangs = self.vehicle.tool_drop - stowed(self.vehicle)[2] + held.size[2] / 2
            if hangs > self._standing + _GRIP_SLIP:
                raise InputError(
                    f"{held.name!r} would hang below the feet at the landing; add a place step"
                )

    def take_off(self, scene: Scene, start: StartState) -> Leg:
        climb = self._vertical(scene, start, _CLIMB)
        leg = self._leg(scene, climb, Purpose.TAKEOFF)
        # A vehicle that is leaving the floor is safest finishing its climb.
        self._add_stops(leg, self._problem(scene), climb.duration, climb.duration)
        return leg

    def transit(self, scene: Scene, start: StartState, goal: Vec3) -> Leg:
        leg = self._leg(scene, self._way(scene, start, goal), Purpose.TRANSIT)
        self._add_stops(leg, self._problem(scene), 0.0, leg.trajectory.duration)
        return leg

    def manoeuvre(
        self, scene: Scene, start: StartState, method: str | None = None, speed_scale: float = 1.0
    ) -> Leg:
        """Plan the mission's own steps, with its top speed cut to `speed_scale` of the usual."""
        mission, planner = scene.mission, self._planner_for(method)
        trajectory = _plan(planner, mission, start)
        if speed_scale < 1.0:
            mission = _slowed(mission, trajectory, speed_scale)
            try:
                trajectory = _plan(planner, mission, start)
            except (Refused, InputError) as error:
                raise Refused(f"too slow at --speed-scale {speed_scale:g}: {error}") from None
        leg = Leg(build_reference(trajectory, mission, self.vehicle, 0.0), trajectory, mission)
        self._fence(leg.reference, mission)
        times = [0.0, *(event.t for event in trajectory.events), trajectory.duration]
        for stage, span in zip(stages(mission, self.vehicle), pairwise(times), strict=True):
            then = with_steps(mission, (), objects=tuple(stage.standing.values()))
            self._add_stops(leg, self._problem(Scene(then, stage.held or scene.carrying)), *span)
        return leg

    def landing_aside(self, scene: Scene, start: StartState) -> Leg:
        """Rise and move off before landing: what was let go may be caught right underneath."""
        x, y, z = start.position
        for bearing in np.linspace(0.0, math.tau, 4, endpoint=False).tolist():
            aside = (x + _ASIDE * math.cos(bearing), y + _ASIDE * math.sin(bearing), z + _RISE)
            with suppress(Refused, InputError):
                rise = self._vertical(scene, start, z + _RISE - self._standing)
                off = self._way(scene, start._replace(position=(x, y, z + _RISE)), aside)
                down = self.landing(scene, start._replace(position=aside)).trajectory
                return self._landing_leg(scene, [rise, off, down])
        return self.landing(scene, start)

    def rate_step(self, scene: Scene, start: StartState, rates: Vec3) -> Leg:
        stay = self._vertical(scene, start, start.position[2] - self._standing)
        leg = self._leg(scene, stay, Purpose.TRANSIT)
        leg.reference.rate_step[:] = rates
        return leg

    def landing(self, scene: Scene, start: StartState) -> Leg:
        """Plan the way to the nearest clear floor, and down to it with the arm stowed."""
        reason = "no floor is clear enough to land on"
        for _, (x, y) in zip(range(_LANDING_TRIES), self._clear_floor(scene, start), strict=False):
            try:
                return self._landing_at(scene, start, x, y)
            except (Refused, InputError) as error:
                reason = f"no safe way to clear floor: {error}"
        raise Refused(reason)

    def time_planning(self, missions: list[Mission]) -> list[float]:
        return [self._planner_for(None).plan(mission).planning_ms for mission in missions]

    def _landing_at(self, scene: Scene, start: StartState, x: float, y: float) -> Leg:
        parts, above = [], start
        if (x, y) != start.position[:2]:
            above = StartState((x, y, self._standing + _CLIMB), yaw=start.yaw)
            parts.append(self._way(scene, start, above.position))
        parts.append(self._vertical(scene, above, _FLARE))
        return self._landing_leg(scene, parts)

    def _landing_leg(self, scene: Scene, parts: list[Trajectory]) -> Leg:
        whole = joined(parts)
        leg = self._leg(scene, whole, Purpose.LANDING)
        self._add_stops(leg, self._problem(scene), 0.0, whole.duration)
        self._add_stops(leg, self._problem(scene, 0.0), whole.duration, whole.duration)
        return leg

    def _clear_floor(self, scene: Scene, start: StartState) -> Iterator[tuple[float, float]]:
        """Yield places to land, the nearest first."""
        problem, room, radius = self._problem(scene), scene.mission.room, self.vehicle.body.radius
        x0, y0, z = start.position
        for ring in range(_SEARCH_RINGS):
            for bearing in np.linspace(0.0, math.tau, max(6 * ring, 1), endpoint=False):
                x = x0 + ring * _SEARCH_STEP * math.cos(bearing)
                y = y0 + ring * _SEARCH_STEP * math.sin(bearing)
                top = self._standing + _CLIMB if ring else z
                wall = min(x - room.min[0], room.max[0] - x, y - room.min[1], room.max[1] - y)
                if wall > radius + FLOOR_MARGIN and is_over_floor(problem, (x, y, top), radius):
                    yield x, y

    def _planner_for(self, method: Any) -> Planner:
        if method not in self._planners:
            models = self._loaded or self._models
            self._planners[method] = Planner(self.vehicle, method or self._method, models)
        return self._planners[method]

    def _way(self, scene: Scene, start: StartState, goal: Vec3) -> Trajectory:
        limits = self._planner.formulator.bounds(scene.mission)
        gentle = TighterLimits(
            speed=min(float(limits.speed), _TRANSIT_SPEED),
            tilt_rate=min(float(limits.tilt_rate), _TRANSIT_TILT_RATE),
        )
        mission = with_steps(scene.mission, (), start=start.position, goal=goal, limits=gentle)
        way = _plan(self._planner, mission, start, scene.carrying)
        way.coefficients[:, :, ARM] = 0.0
        way.coefficients[:, 0, ARM] = stowed(self.vehicle)
        return self._checked(scene, way, self._problem(scene))

    def _vertical(self, scene: Scene, start: StartState, height: float) -> Trajectory:
        """Return the move of least jerk to this height above the floor, straight up or down."""
        z = start.position[2] - self._standing
        T = max(1.875 * abs(height - z) / _VERTICAL_SPEED, 1.5)
        coefficients = np.zeros((1, POWERS, WIDTH))
        coefficients[0, 0, : YAW + 1] = *start.position, *stowed(self.vehicle), start.yaw
        coefficients[0, 3:, 2] = (height - z) * np.array([10 / T**3, -15 / T**4, 6 / T**5])
        line = Trajectory(None, np.array([T]), coefficients, tool_drop=self.vehicle.tool_drop)
        return self._checked(scene, line, self._problem(scene, floor=min(z, 0.0)))

    def _checked(self, scene: Scene, trajectory: Trajectory, problem: Problem) -> Trajectory:
        verdict, scratch = Verdict.new(), np.zeros(SCRATCH_SHAPE)
        if not check(problem, trajectory.durations, trajectory.coefficients, scratch, verdict):
            course = self._planner.formulator.course(_stepless(scene.mission))
            window = self._planner.formulator.window(course, 0, StartState(scene.mission.goal))
            raise Refused(describe_fault(problem, trajectory, verdict, solid_names(course, window)))
        return trajectory

    def _problem(self, scene: Scene, floor: float | None = None) -> Problem:
        """Return the room and the vehicle's own limits. The feet may touch a `floor` if given."""
        problem = self._planner.formulator.free_flight(scene.mission)
        if scene.carrying is not None:
            load = problem.spheres[-1] = carried_sphere(self.vehicle, scene.carrying, 0.0)
            problem.setup.reach += load.keep_out
        problem.setup.carry_from = 0 if scene.carrying else np.iinfo(np.int64).max
        if floor is not None:
            e = stowed(self.vehicle)
            depth = max(s.keep_out - sphere_offset(s, e)[2] for s in problem.spheres)
            room, lower = problem.solids[0], depth - self._standing - floor + 0.01
            room.center[2] -= lower / 2
            room.half_size[2] += lower / 2
        return problem

    def _leg(self, scene: Scene, trajectory: Trajectory, purpose: Purpose) -> Leg:
        reference = build_reference(trajectory, _stepless(scene.mission), self.vehicle, 0.0)
        reference.purpose = purpose
        self._fence(reference, scene.mission)
        return Leg(reference, trajectory, scene.mission)

    def _fence(self, reference: Reference, mission: Mission) -> None:
        reference.fenced = reference.parks_arm = True
        reference.fence_min[:] = np.add(mission.room.min, self.vehicle.body.radius)
        reference.fence_max[:] = np.subtract(mission.room.max, self.vehicle.body.radius)

    def _add_stops(self, leg: Leg, problem: Problem, first: float, last: float) -> None:
        vehicle = self.vehicle
        arm = vehicle.arm.rest if leg.reference.purpose == Purpose.MANOEUVRE else stowed(vehicle)
        add_stops(leg.reference, problem, (first, last), arm, vehicle.body.radius)


def _plan(
    planner: Planner, mission: Mission, start: StartState, held: Object | None = None
) -> Trajectory:
    # From a hover there is no hurry, and without a budget a busy CPU cannot cause a refusal.
    trajectory = planner.plan(mission, None, start, held=held)
    if not trajectory.ok:
        raise Refused(trajectory.reason)
    return trajectory


def _stepless(mission: Mission) -> Mission:
    return with_steps(mission, (), limits=TighterLimits())


def _slowed(mission: Mission, usual: Trajectory, scale: float) -> Mission:
    top_speed = float(usual.sample(np.linspace(0.0, usual.duration, 200)).speed.max())

    def slowed(step: Step) -> Step:
        # A little under the scale, since the top speed may be no more than the step's own.
        if isinstance(step, GraspStep):
            return replace(step, min_speed=0.9 * scale * step.min_speed)
        if isinstance(step, ViaStep) and step.tool_velocity:
            return replace(step, tool_velocity=vec(0.9 * scale * np.array(step.tool_velocity)))
        return step

    steps = tuple(map(slowed, mission.steps))
    return replace(mission, limits=replace(mission.limits, speed=scale * top_speed), steps=steps)
