"""What outlasts a job: the planner, the room that the vehicle is in, and the duty to land."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from common.errors import InputError
from common.vectors import ZERO
from common.vehicle import Vehicle
from flight.legs import Leg
from flight.reference import Purpose
from flight.service.cockpit import Cockpit
from flight.service.config import ServiceConfig
from flight.service.messages import Say
from flight.service.planning import PlannerProcess
from flight.service.preflight import Preflight
from flight.service.stopwatch import Stopwatch
from flight.service.surroundings import Surroundings
from flight.supervisor import Event, Phase
from planner.mission import Mission, Room
from planner.trajectory import Refused, StartState

_LOGGED_OBSTACLES = 300  # a scanned room has more than a message to the log can hold
_NOWHERE = Mission(ZERO, ZERO, Room(ZERO, (1.0, 1.0, 1.0)))  # until a job names a room
_LANDING_TRIES = 3  # after which the tick's time limit brings the vehicle straight down


class Crew:
    def __init__(
        self, config: ServiceConfig, vehicle: Vehicle, cockpit: Cockpit, stopwatch: Stopwatch
    ) -> None:
        self.config, self.vehicle, self.cockpit = config, vehicle, cockpit
        self.stopwatch = stopwatch
        self.planner = PlannerProcess(config, vehicle)
        self.preflight = Preflight(config, vehicle, cockpit, self.planner)
        self.room = Surroundings(cockpit, _NOWHERE, {}, None)
        self.plan: dict[str, Any] | None = None
        self._spoilt_landings = 0

    async def enter(self, mission: Mission) -> None:
        carrying = None if self.cockpit.phase == Phase.PREFLIGHT else self.room.carrying
        carts = await self.planner.call("carts", mission)
        self.room, self._spoilt_landings = Surroundings(self.cockpit, mission, carts, carrying), 0

    async def route(self, name: str, *arguments: Any) -> Leg:
        """Have the Router plan a leg without steps, in the room as it is now."""
        return await self.planner.leg(name, self.room.at_rest(), *arguments)

    async def manoeuvre(
        self, start: StartState, method: str | None, speed_scale: float, rehearsal: bool = False
    ) -> Leg:
        scene = self.room.for_manoeuvre(rehearsal)
        return await self.planner.leg("manoeuvre", scene, start, method, speed_scale)

    async def begin(self, leg: Leg, offered: Callable[[], None] = lambda: None) -> bool:
        """Offer a leg to the tick. Return whether it was taken up."""
        cockpit = self.cockpit
        leg.reference.begins = begins = await cockpit.offer(leg.reference)
        self.plan = _summary(leg)
        offered()
        await cockpit.pause(begins + 0.05 - cockpit.now, lambda: self.flies(leg))
        if self.flies(leg):
            self._note(leg)
        return self.flies(leg)

    async def revise(self, leg: Leg, begins: float, deadline: float) -> bool:
        """Offer a leg in place of the one that began then. Return whether it was taken up."""
        leg.reference.begins = begins
        if taken := await self.cockpit.revise(leg.reference, deadline):
            self.plan = _summary(leg)
            self._note(leg)
        return taken

    def flies(self, leg: Leg) -> bool:
        return bool(self.cockpit.sample.serial == leg.reference.serial)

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
        cockpit = self.cockpit
        try:
            leg = await self.route("landing", cockpit.pose, cockpit.cause == Event.SNAGGED)
        except (Refused, InputError) as error:
            cockpit.order(Say.TEXT, f"cannot plan a landing: {error}", "error")
            return False
        return await self.begin(leg)

    def _note(self, leg: Leg) -> None:
        mission = replace(leg.mission, obstacles=leg.mission.obstacles[:_LOGGED_OBSTACLES])
        record = {**_summary(leg), "trajectory": leg.trajectory.to_json(), "mission": mission}
        self.cockpit.note("plan", record)


def _summary(leg: Leg) -> dict[str, Any]:
    return {
        "serial": int(leg.reference.serial),
        "purpose": Purpose(leg.reference.purpose).name.lower(),
        "begins": float(leg.reference.begins),
        "duration": leg.trajectory.duration,
        "events": [event._asdict() for event in leg.trajectory.events],
    }
