"""Replans a manoeuvre in flight, whenever mocap sees its next object elsewhere than planned."""

import asyncio

from common.errors import InputError
from flight.legs import Leg
from flight.service.crew import Crew
from flight.service.messages import Say
from flight.signals import TICK_PERIOD
from flight.supervisor import Phase
from planner.pursuit import PERIOD, WORTH_REPLANNING, Pursuit
from planner.trajectory import Refused

_ALLOWANCE = 0.045  # s from a look until the tick has the new plan
_STEP_ALLOWANCE = 0.005  # s more for each step or stride to come, which is checked again
_BUDGET_MS = 30.0  # the rest of the allowance is for its stops, and for two pipes
_LATE = "the new plan came too late"


class Chase:
    """`leg` is the last that the tick has taken up. If a replan fails, `failure` says why."""

    def __init__(self, crew: Crew, leg: Leg, method: str | None) -> None:
        self.leg, self.replans, self.failure = leg, 0, ""
        self._crew, self._cockpit, self._method = crew, crew.cockpit, method

    @property
    def pursuit(self) -> Pursuit:
        assert self.leg.pursuit
        return self.leg.pursuit

    async def run(self) -> None:
        cockpit, leg = self._cockpit, self.leg
        # The tick takes a leg up early, but would leave a revision waiting until it begins.
        await cockpit.until(lambda: self._crew.flies(leg) and cockpit.now >= leg.reference.begins)
        try:
            while cockpit.phase == Phase.EXECUTE:
                next_look = cockpit.now + PERIOD - TICK_PERIOD / 2
                await self._look()
                await cockpit.pause(next_look - cockpit.now)
        except Refused as refusal:
            if cockpit.phase == Phase.EXECUTE:  # or something else has stopped it first
                self.failure = str(refusal)
                cockpit.order(Say.HOLD)

    async def _look(self) -> None:
        crew, pursuit, begins = self._crew, self.pursuit, float(self.leg.reference.begins)
        steps = sum(begins + event.t > self._cockpit.now for event in pursuit.trajectory.events)
        windows = sum(steps_left <= steps for steps_left, _ in pursuit.trajectory.windows)
        allowance = _ALLOWANCE + _STEP_ALLOWANCE * max(steps, windows)
        # Planned as if it were that much later, so that it joins on ahead of the controller.
        deadline = self._cockpit.now + allowance
        name = pursuit.quarry(t := deadline - begins)
        if name is None or not crew.room.is_tracked(name):
            return
        item = pursuit.mission.objects[pursuit.mission.object_index(name)]
        seen = crew.room.locate(item, deadline)
        if (miss := pursuit.miss(t, seen.center, seen.velocity)) < WORTH_REPLANNING:
            return
        # A stepped clock stands still for the planner.
        patience, budget_ms = (None, None) if crew.config.stepped_clock else (allowance, _BUDGET_MS)
        call = crew.planner.leg("replan", pursuit, t, seen, self._method, budget_ms)
        try:
            # Shielded, since a call that is cut short would leave its answer in the pipe.
            leg = await asyncio.wait_for(asyncio.shield(call), patience)
        except TimeoutError:
            pursuit.do_without(t, miss, _LATE)
            return
        except InputError as error:
            pursuit.do_without(t, miss, str(error))
            return
        if leg and await crew.revise(leg, begins, deadline):
            self.leg, self.replans = leg, self.replans + 1
        elif leg:
            pursuit.do_without(t, miss, _LATE)
