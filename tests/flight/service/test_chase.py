"""What a stepped clock hides: a new plan that comes too late."""

import asyncio
from types import SimpleNamespace as Stub

import numpy as np
import pytest
from msgspec.structs import replace

from flight.legs import Leg
from flight.reference import Reference
from flight.service.chase import Chase
from flight.service.loop import ControlLoop
from flight.service.messages import Say
from flight.supervisor import Phase
from planner.pursuit import Pursuit


@pytest.mark.parametrize(("shift", "stops"), [(0.005, False), (0.05, True)])
def test_a_silent_planner_stops_a_flight_that_would_miss(
    vehicle, mission, trajectory, shift, stops
):
    async def never(*_):
        await asyncio.Event().wait()

    async def until(_):
        pass

    async def pause(_):
        cockpit.phase = Phase.HOVER

    orders, (x, y, z) = [], mission.objects[0].center
    cockpit = Stub(now=0.5, phase=Phase.EXECUTE, until=until, pause=pause, order=orders.append)
    room = Stub(is_tracked=bool, locate=lambda item, _: replace(item, center=(x, y + shift, z)))
    crew = Stub(cockpit=cockpit, room=room, planner=Stub(leg=never), config=Stub(stepped_clock=""))
    leg = Leg(Reference.new(), trajectory, mission, Pursuit(vehicle, mission, trajectory))
    asyncio.run((chase := Chase(crew, leg, None)).run())
    assert (orders, "came too late" in chase.failure) == ([Say.HOLD] * stops, stops)


@pytest.mark.parametrize(
    ("phase", "now", "taken"),
    [(Phase.EXECUTE, 1.0, True), (Phase.EXECUTE, 1.01, False), (Phase.HOLD, 1.0, False)],
)
def test_the_loop_drops_a_revision_that_is_late_or_would_undo_a_stop(phase, now, taken):
    operator = Stub(receive=lambda _: (Say.REVISION, b"new", 1.0), closed=False)
    plan = np.zeros(3, np.uint8)
    loop = Stub(operator=operator, _phase=phase, _plan_bytes=plan.data, _unannounced=None)
    ControlLoop._obey(loop, now, wait=False)
    assert plan.any() == taken


def test_nothing_is_revised_before_the_leg_begins(mission, trajectory):
    async def until(condition):
        for cockpit.now in (0.95, 1.0):
            looks.append(condition())

    looks, cockpit = [], Stub(phase=Phase.HOVER, until=until)
    leg = Leg(Reference.new(begins=1.0), trajectory, mission)
    asyncio.run(Chase(Stub(cockpit=cockpit, flies=bool), leg, None).run())
    assert looks == [False, True]
