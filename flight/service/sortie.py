"""What every job that flies has in common: legs one after another, and always a landing."""

import math
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from common.errors import InputError
from common.rotations import yaw_of
from common.vehicle import Vehicle
from flight.reference import Purpose, Reference
from flight.routes import Leg, Scene
from flight.service.cockpit import Cockpit, words
from flight.service.config import ServiceConfig
from flight.service.messages import Say
from flight.service.planning import PlannerProcess
from flight.service.preflight import Preflight
from flight.service.stopwatch import Stopwatch
from flight.supervisor import Phase
from planner.mission import Mission, Object
from planner.trajectory import Refused, StartState

SETTLING_TIME = 1.0  # s of hover before a manoeuvre, and after it

_UNDER_WAY = (Phase.ARMING, Phase.SPOOL_UP, Phase.TAKEOFF, Phase.EXECUTE)
_HOVERING = (Phase.HOVER, Phase.HOLD)
_LANDING = (Phase.ABORT, Phase.LAND, Phase.DESCEND, Phase.DISARMING)
_LANDING_TRIES = 3  # after which the tick's time limit brings the vehicle straight down
_STEADY, _STEADYING_TIME = 0.08, 5.0  # m from `start`, and s allowed to get that near
_SEEN_LATELY = 1.0  # s before a job began; an object may be hidden by the vehicle after that


class Interrupted(Exception):
    """The job cannot go on. The message says why."""


class Crew:
    """What outlasts a job."""

    def __init__(
        self, config: ServiceConfig, vehicle: Vehicle, cockpit: Cockpit, stopwatch: Stopwatch
    ) -> None:
        self.config, self.vehicle, self.cockpit = config, vehicle, cockpit
        self.stopwatch = stopwatch
        self.planner = PlannerProcess(config, vehicle)
        self.preflight = Preflight(config, vehicle, cockpit, self.planner)
        self.mission: Mission | None = None  # whose room the vehicle is in
        self.carrying: Object | None = None
        self.objects_since = math.inf
        self.plan: dict[str, Any] | None = None

    def scene(self) -> Scene:
        """Return the room with each object where mocap last saw it, if it has."""
        assert self.mission
        carrying = self.carrying if self.cockpit.sample.gripping else None
        objects = []
        for item in self.mission.objects:
            pose = self.cockpit.report.bodies.get(item.name)
            if pose and pose.arrived >= self.objects_since:
                item = replace(item, center=pose.p, yaw_deg=math.degrees(yaw_of(pose.q)))
            if not (carrying and carrying.name == item.name):
                objects.append(item)
        steps = () if carrying else self.mission.steps
        return Scene(replace(self.mission, objects=tuple(objects), steps=steps), carrying)

    async def route(self, name: str, *arguments: Any) -> Leg:
        """Have the Router plan a leg in the room as it is now."""
        reference, trajectory = await self.planner.call(name, self.scene(), *arguments)
        return Leg(Reference.table([reference])[0], trajectory)  # unpickled, it ignores writes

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
        record = {**self.plan, "trajectory": trajectory.to_json(), "mission": self.scene().mission}
        offered()
        await cockpit.pause(begins + 0.05 - cockpit.now, lambda: self._flies(leg))
        if self._flies(leg):
            cockpit.note("plan", record)
        return self._flies(leg)

    async def land_when_needed(self) -> None:
        """Whatever made the tick abort, and whether or not a job is running."""
        cockpit, tries = self.cockpit, 0
        while True:
            await cockpit.until(lambda: cockpit.phase in (Phase.ABORT, Phase.PREFLIGHT))
            if cockpit.phase == Phase.PREFLIGHT or tries >= _LANDING_TRIES:
                await cockpit.until(lambda: cockpit.phase in _HOVERING)
                tries = 0
            elif cockpit.sample.time_left <= 0.0:
                tries += 1
                if not await self.start_landing():
                    await cockpit.pause(2.0, lambda: cockpit.phase != Phase.ABORT)
            else:
                await cockpit.pause(0.01)

    async def start_landing(self) -> bool:
        try:
            leg = await self.route("landing", self.cockpit.pose)
        except (Refused, InputError) as error:
            self.cockpit.order(Say.TEXT, f"cannot plan a landing: {error}", "error")
            return False
        return await self.begin(leg)

    def _flies(self, leg: Leg) -> bool:
        return bool(self.cockpit.sample.serial == leg.reference.serial)


class Sortie:
    """One job, from an operator's request to its last reply."""

    def __init__(self, crew: Crew, name: str, reply: Callable[[dict[str, Any]], None]) -> None:
        self.crew, self.cockpit, self.name, self._reply = crew, crew.cockpit, name, reply
        self.stage = ""
        self.results: dict[str, Any] = {}
        self.called_off = ""  # why, if it was
        self.flew = False

    def say(self, text: str, stage: str = "", **details: Any) -> None:
        self.stage = stage or self.stage
        self._reply({"say": text, "stage": self.stage, **details})
        self.cockpit.order(Say.TEXT, text, "info")

    def enter(self, mission: Mission) -> None:
        """Refuse unless the vehicle is fit to arm, or is hovering under our control."""
        if self.cockpit.phase not in _HOVERING:
            if failures := [str(item) for item in self.crew.preflight.checks() if not item.ok]:
                raise Interrupted("the pre-flight check failed. " + ". ".join(failures))
            self.crew.carrying = None
        elif self.cockpit.sample.gripping and mission.steps:
            raise Interrupted("the gripper is full; land first")
        self.crew.mission, self.crew.objects_since = mission, self.cockpit.now - _SEEN_LATELY

    async def rehearse_way_to_start(self) -> StartState:
        pose = self.cockpit.pose
        if self.cockpit.phase == Phase.PREFLIGHT:
            pose = (await self.crew.route("take_off", pose)).end
        return (await self.crew.route("transit", pose, self.crew.scene().mission.start)).end

    async def go_to_start(self) -> None:
        cockpit, start = self.cockpit, self.crew.scene().mission.start
        if cockpit.phase == Phase.PREFLIGHT:
            await self.fly(await self.crew.route("take_off", cockpit.pose), "taking off", "takeoff")
        await cockpit.until(lambda: cockpit.sample.time_left <= 0.0 or cockpit.phase != Phase.HOLD)
        await self.fly(
            await self.crew.route("transit", cockpit.pose, start), "going to start", "transit"
        )
        self.say("hovering at start", "at_start")
        await self.hover(SETTLING_TIME)
        await cockpit.pause(
            _STEADYING_TIME, lambda: self._is_steady() or cockpit.phase != Phase.HOVER
        )
        self.carry_on(Phase.HOVER)
        if not self._is_steady():
            raise Interrupted(
                "the vehicle cannot hold its place at start; is something pushing it?"
            )

    async def fly(self, leg: Leg, text: str, stage: str) -> None:
        """Return once the vehicle hovers at the leg's end."""
        cockpit, crew = self.cockpit, self.crew
        self.carry_on(Phase.PREFLIGHT if stage == "takeoff" else Phase.HOLD, Phase.HOVER)
        if not await crew.begin(leg, lambda: self.say(text, stage, **(crew.plan or {}))):
            self.carry_on(Phase.PREFLIGHT, Phase.HOLD, Phase.HOVER)
            raise Interrupted("the vehicle was not ready, or not where the plan began")
        self.flew = True
        await cockpit.until(lambda: cockpit.phase not in _UNDER_WAY)
        self.carry_on(Phase.HOVER)

    async def hover(self, seconds: float) -> None:
        await self.cockpit.pause(seconds, lambda: self.cockpit.phase != Phase.HOVER)
        self.carry_on(Phase.HOVER)

    async def land(self) -> None:
        """Return once the vehicle is down, or someone else has decided what it does."""
        cockpit = self.cockpit
        await cockpit.pause(0.05 * bool(self.called_off))  # for the operator's order to act
        ours_to_land = not self.called_off and cockpit.phase in _HOVERING
        if ours_to_land or cockpit.phase in _LANDING:
            self.say("landing", "landing")
        if ours_to_land and cockpit.phase == Phase.HOVER:
            await self.crew.start_landing()
        if ours_to_land and not self.called_off and cockpit.phase in _HOVERING:
            cockpit.order(Say.LAND)
            await cockpit.until(lambda: cockpit.phase not in _HOVERING)
        await cockpit.until(lambda: cockpit.phase not in _LANDING)

    def _is_steady(self) -> bool:
        return math.dist(self.cockpit.sample.p_WB, self.cockpit.sample.wanted_p_WB) < _STEADY

    def carry_on(self, *expected: Phase) -> None:
        if self.called_off:
            raise Interrupted(self.called_off)
        if self.cockpit.phase not in expected:
            cause = words(self.cockpit.cause).replace("_", " ")
            if self.stage == "takeoff" and self.cockpit.report.px4_failure:
                cause = self.cockpit.report.px4_failure
            raise Interrupted(cause)
