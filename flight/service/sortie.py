"""What every job that flies has in common: legs one after another, and always a landing."""

import math
from collections.abc import Callable
from typing import Any

from common.vectors import ZERO
from flight.legs import Leg
from flight.service.cockpit import words
from flight.service.crew import Crew
from flight.service.messages import Say
from flight.supervisor import Phase
from planner.mission import Mission
from planner.trajectory import StartState

SETTLING_TIME = 1.0  # s of hover before a manoeuvre, and after it

_UNDER_WAY = (Phase.ARMING, Phase.SPOOL_UP, Phase.TAKEOFF, Phase.EXECUTE)
_HOVERING = (Phase.HOVER, Phase.HOLD)
_LANDING = (Phase.ABORT, Phase.LAND, Phase.DESCEND, Phase.DISARMING)
_STEADY, _STEADYING_TIME = 0.08, 5.0  # m from `start`, and s allowed to get that near


class Interrupted(Exception):
    """The job cannot go on. The message says why."""


class Sortie:
    """One job, from an operator's request to its last reply."""

    def __init__(self, crew: Crew, name: str, reply: Callable[[dict[str, Any]], None]) -> None:
        self.crew, self.cockpit, self.name, self._reply = crew, crew.cockpit, name, reply
        self.stage = ""
        self.results: dict[str, Any] = {}
        self.called_off = ""  # why, if it was
        self.flew = False
        self._start = ZERO

    def say(self, text: str, stage: str = "", **details: Any) -> None:
        self.stage = stage or self.stage
        self._reply({"say": text, "stage": self.stage, **details})
        self.cockpit.order(Say.TEXT, text, "info")

    async def enter(self, mission: Mission) -> None:
        """Refuse unless the vehicle is fit to arm, or is hovering under our control."""
        if self.cockpit.phase not in _HOVERING:
            if failures := [str(item) for item in self.crew.preflight.checks() if not item.ok]:
                raise Interrupted("the pre-flight check failed. " + ". ".join(failures))
        elif self.cockpit.sample.gripping and mission.steps:
            raise Interrupted("the gripper is full; land first")
        await self.crew.enter(mission)
        self._start = mission.start

    async def rehearse_way_to_start(self) -> StartState:
        pose = self.cockpit.pose
        if self.cockpit.phase == Phase.PREFLIGHT:
            pose = (await self.crew.route("take_off", pose)).end
        return (await self.crew.route("transit", pose, self._start)).end

    async def go_to_start(self) -> None:
        cockpit, start = self.cockpit, self._start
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

    async def hover(self, seconds: float, unless: Callable[[], object] = bool) -> None:
        await self.cockpit.pause(seconds, lambda: self.cockpit.phase != Phase.HOVER or unless())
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
