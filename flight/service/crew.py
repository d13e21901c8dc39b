"""What outlasts a job: the planner, the room that the vehicle is in, and the duty to land."""

import math
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from common.errors import InputError
from common.rotations import yaw_of
from common.vehicle import Vehicle
from flight.legs import Leg, Scene
from flight.reference import Purpose, Reference
from flight.service.cockpit import Cockpit
from flight.service.config import ServiceConfig
from flight.service.messages import Say
from flight.service.planning import PlannerProcess
from flight.service.preflight import Preflight
from flight.service.stopwatch import Stopwatch
from flight.supervisor import Event, Phase
from planner.mission import Mission, Object
from planner.scenery import with_steps
from planner.trajectory import Refused

_LOGGED_OBSTACLES = 300  # a scanned room has more than a message to the log can hold
_LANDING_TRIES = 3  # after which the tick's time limit brings the vehicle straight down
_SEEN_LATELY = 1.0  # s before a job began; an object may be hidden by the vehicle after that


class Crew:
    def __init__(
        self, config: ServiceConfig, vehicle: Vehicle, cockpit: Cockpit, stopwatch: Stopwatch
    ) -> None:
        self.config, self.vehicle, self.cockpit = config, vehicle, cockpit
        self.stopwatch = stopwatch
        self.planner = PlannerProcess(config, vehicle)
        self.preflight = Preflight(config, vehicle, cockpit, self.planner)
        self.mission: Mission | None = None  # whose room the vehicle is in
        self.carrying: Object | None = None
        self._objects_since = math.inf
        self.plan: dict[str, Any] | None = None
        self._spoilt_landings = 0

    def enter(self, mission: Mission) -> None:
        self.mission, self._spoilt_landings = mission, 0
        self._objects_since = self.cockpit.now - _SEEN_LATELY

    def _scene(self, flown: bool) -> Scene:
        """Return the room with each object where mocap last saw it, if it has."""
        assert self.mission
        carrying = self.carrying if self.cockpit.sample.gripping else None
        objects = []
        for item in self.mission.objects:
            pose = self.cockpit.report.bodies.get(item.name)
            if pose and pose.arrived >= self._objects_since:
                item = replace(item, center=pose.p, yaw_deg=math.degrees(yaw_of(pose.q)))
            if not (carrying and carrying.name == item.name):
                objects.append(item)
        steps = self.mission.steps if flown and not carrying else ()
        return Scene(with_steps(self.mission, steps, objects=tuple(objects)), carrying)

    async def route(self, name: str, *arguments: Any) -> Leg:
        """Have the Router plan a leg in the room as it is now."""
        leg: Leg = await self.planner.call(name, self._scene(name == "manoeuvre"), *arguments)
        # An unpickled record ignores writes.
        return leg._replace(reference=Reference.table([leg.reference])[0])

    async def begin(self, leg: Leg, offered: Callable[[], None] = lambda: None) -> bool:
        """Offer a leg to the tick. Return whether it was taken up."""
        cockpit, reference, trajectory = self.cockpit, leg.reference, leg.trajectory
        reference.begins = begins = await cockpit.offer(reference)
        self.plan = {
            "serial": int(reference.serial),
            "purpose": Purpose(reference.purpose).name.lower(),
            "begins": begins,
            "duration": trajectory.duration,
            "events": [event._asdict() for event in trajectory.events],
        }
        mission = replace(leg.mission, obstacles=leg.mission.obstacles[:_LOGGED_OBSTACLES])
        record = {**self.plan, "trajectory": trajectory.to_json(), "mission": mission}
        offered()
        await cockpit.pause(begins + 0.05 - cockpit.now, lambda: self._flies(leg))
        if self._flies(leg):
            cockpit.note("plan", record)
        return self._flies(leg)

    async def land_when_needed(self) -> None:
        """Whatever made the tick abort, and whether or not a job is running."""
        cockpit = self.cockpit
        while True:
            await cockpit.until(
                lambda: cockpit.phase == Phase.ABORT and cockpit.sample.time_left <= 0
            )
            self._spoilt_landings += cockpit.cause == Event.TRACKING_LOST
            if self._spoilt_landings >= _LANDING_TRIES or not await self.start_landing():
                await cockpit.pause(2.0, lambda: cockpit.phase != Phase.ABORT)

    async def start_landing(self) -> bool:
        try:
            way = "landing_aside" if self.cockpit.cause == Event.SNAGGED else "landing"
            leg = await self.route(way, self.cockpit.pose)
        except (Refused, InputError) as error:
            self.cockpit.order(Say.TEXT, f"cannot plan a landing: {error}", "error")
            return False
        return await self.begin(leg)

    def _flies(self, leg: Leg) -> bool:
        return bool(self.cockpit.sample.serial == leg.reference.serial)
