"""Plans each leg of a real flight, with its stops: take-off, transit, the mission and landing."""

from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from common.errors import InputError
from common.vectors import Vec3, vec
from common.vehicle import Vehicle
from flight.landings import way_down, way_down_aside
from flight.legs import Leg, Scene
from flight.reference import Purpose
from flight.tick import stowed
from flight.ways import CLIMB, Ways, plan_at_leisure
from planner.bundle import SHIPPED_BUNDLE, Bundle
from planner.carts import Carts, find_carts
from planner.itinerary import stages
from planner.mission import Mission, Object, Room
from planner.planning import Planner, choose_bundle
from planner.pursuit import Pursuit, check_borne
from planner.routing import load_routing
from planner.scenery import check_standing
from planner.steps import GraspStep, Step, ViaStep
from planner.trajectory import Refused, StartState, Trajectory

_GRIP_SLIP = 0.012  # m that the floor can push a held object up between the fingers


class Router:
    """Every leg begins and ends at rest. A method raises Refused if it finds no safe way."""

    def __init__(self, vehicle: Vehicle, method: Any = None, models: Path | None = None) -> None:
        """With a bad bundle it still plans all but missions, and `check_bundle` says why."""
        self.vehicle, self._method, self._models = vehicle, method, models
        self._planners: dict[str | None, Planner] = {"heuristic": Planner(vehicle, "heuristic")}
        self._ways = Ways(self._planners["heuristic"])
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
        leg = self.take_off(scene, StartState((0.0, 0.0, self._ways.standing)))
        self.landing(scene, self.manoeuvre(scene, leg.end, "heuristic").end)
        with suppress(Refused):
            self.take_off(scene, StartState((20.0, 0.0, self._ways.standing)))

    def check_mission(self, mission: Mission) -> None:
        """Raise an InputError for what can be planned, but not flown for real."""
        check_standing(mission)
        if held := stages(mission, self.vehicle)[-1].held:
            hangs = self.vehicle.tool_drop - stowed(self.vehicle)[2] + held.size[2] / 2
            if hangs > self._ways.standing + _GRIP_SLIP:
                raise InputError(
                    f"{held.name!r} would hang below the feet at the landing; add a place step"
                )

    def carts(self, mission: Mission) -> Carts:
        return find_carts(mission)

    def take_off(self, scene: Scene, start: StartState) -> Leg:
        climb = self._ways.vertical(scene, start, CLIMB)
        # A vehicle that is leaving the floor is safest finishing its climb.
        return self._leg(scene, climb, Purpose.TAKEOFF, first_stop=climb.duration)

    def transit(self, scene: Scene, start: StartState, goal: Vec3) -> Leg:
        return self._leg(scene, self._ways.across(scene, start, goal), Purpose.TRANSIT)

    def manoeuvre(
        self, scene: Scene, start: StartState, method: str | None = None, speed_scale: float = 1.0
    ) -> Leg:
        """Plan the mission's own steps, with its top speed cut to `speed_scale` of the usual."""
        mission, planner = scene.mission, self._planner_for(method)
        for step in mission.steps:
            if isinstance(step, GraspStep) and step.object in scene.tracked:
                check_borne(mission, step.object)
        trajectory = plan_at_leisure(planner, mission, start, scene.carrying)
        if speed_scale < 1.0:
            mission = _slowed(mission, trajectory, speed_scale)
            try:
                trajectory = plan_at_leisure(planner, mission, start, scene.carrying)
            except (Refused, InputError) as error:
                raise Refused(f"too slow at --speed-scale {speed_scale:g}: {error}") from None
        pursuit = Pursuit(self.vehicle, mission, trajectory, scene.carts)
        return self._pursuing_leg(pursuit, 0.0, scene.carrying)

    def replan(
        self, pursuit: Pursuit, t: float, seen: Object, method: str | None, budget_ms: float | None
    ) -> Leg | None:
        """Return the manoeuvre aimed at an object that is so at `t`; or None, to keep the old."""
        if pursuit.update(self._planner_for(method), t, seen.center, seen.velocity, budget_ms):
            return self._pursuing_leg(pursuit, max(t, 0.0))
        return None

    def rate_step(self, scene: Scene, start: StartState, rates: Vec3) -> Leg:
        stay = self._ways.vertical(scene, start, start.position[2] - self._ways.standing)
        leg = self._ways.leg(scene.mission, stay, Purpose.TRANSIT)
        leg.reference.rate_step[:] = rates
        return leg

    def landing(self, scene: Scene, start: StartState, aside: bool = False) -> Leg:
        """Plan the way to the nearest clear floor, or with `aside` to some that is not below."""
        way = (way_down_aside if aside else way_down)(self._ways, scene, start)
        leg, on_floor = self._leg(scene, way, Purpose.LANDING), self._ways.problem(scene, 0.0)
        self._ways.add_stops(leg.reference, on_floor, way.duration, way.duration)
        return leg

    def time_planning(self, missions: list[Mission]) -> list[float]:
        return [self._planner_for(None).plan(mission).planning_ms for mission in missions]

    def _planner_for(self, method: Any) -> Planner:
        if method not in self._planners:
            models = self._loaded or self._models
            self._planners[method] = Planner(self.vehicle, method or self._method, models)
        return self._planners[method]

    def _leg(self, scene: Scene, way: Trajectory, purpose: Purpose, first_stop: float = 0.0) -> Leg:
        leg = self._ways.leg(scene.mission, way, purpose)
        self._ways.add_stops(leg.reference, self._ways.problem(scene), first_stop, way.duration)
        return leg

    def _pursuing_leg(self, pursuit: Pursuit, since: float, carrying: Object | None = None) -> Leg:
        """Between two steps, its stops avoid what stands there then."""
        trajectory, ways = pursuit.trajectory, self._ways
        leg = ways.leg(pursuit.mission, trajectory, Purpose.MANOEUVRE)
        times = [0.0, *(event.t for event in trajectory.events), trajectory.duration]
        for index, (first, last) in enumerate(pairwise(times)):
            if last >= since:
                room = pursuit.room_for_stops(first := max(first, since), index)
                problem = ways.problem(Scene(room, pursuit.stages[index].held or carrying))
                ways.add_stops(leg.reference, problem, first, last)
        return leg._replace(pursuit=pursuit)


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
