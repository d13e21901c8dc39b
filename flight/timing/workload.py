"""What the service does while it is timed: flies to and fro, and plans without a pause."""

import asyncio
import itertools
import math
import random
from collections import Counter

import numpy as np

from common.errors import InputError
from common.records import Array
from flight.service.sortie import Sortie
from flight.service.stopwatch import MEASURES
from planner.mission import Mission, Object, Obstacle, Room
from planner.steps import GraspStep

_ROOM = Room(min=(-5.0, -5.0, 0.0), max=(5.0, 5.0, 3.0))
_TO_AND_FRO = Mission(start=(0.0, 0.0, 1.0), goal=(2.0, 0.0, 1.5), room=_ROOM)
_TABLE = Obstacle(center=(0.0, 0.0, 0.285), size=(0.6, 0.6, 0.57))
_CAN = Object(name="can", shape="cylinder", center=(0.0, 0.0, 0.6), size=(0.044, 0.044, 0.06))
_BATCH = 20  # plans in one request to the planner


async def be_timed(sortie: Sortie, seconds: float) -> None:
    crew, cockpit = sortie.crew, sortie.cockpit
    if not crew.config.simulated:
        raise InputError("only a simulated vehicle flies the timing pattern; use `flight timing`")
    await sortie.enter(_TO_AND_FRO)
    await sortie.go_to_start()
    sortie.say("timing", "timing")
    before, missed, ends = crew.stopwatch.histograms(), crew.stopwatch.missed, cockpit.now + seconds
    planning_us = Counter[int]()  # a list of every plan would be most of the growth in memory
    timed: dict[str, Array] = {}

    async def plan_flat_out() -> None:
        chance = random.Random(0)
        while cockpit.now < ends and not sortie.called_off:
            missions = [_swoop(chance) for _ in range(_BATCH)]
            planning_ms = await crew.planner.call("time_planning", missions)
            planning_us.update(int(1e3 * ms) for ms in planning_ms)
        timed.update(zip(MEASURES, crew.stopwatch.histograms() - before, strict=True))
        sortie.results["missed"] = crew.stopwatch.missed - missed

    planning = asyncio.create_task(plan_flat_out())
    try:
        goals = itertools.cycle((_TO_AND_FRO.goal, _TO_AND_FRO.start))
        while not planning.done():
            leg = await crew.route("transit", cockpit.pose, next(goals))
            await sortie.fly(leg, "flying to and fro", "timing")
    finally:
        ends = cockpit.now
        await planning
        sortie.results["planning_us"] = list(planning_us.items())
        for name, counts in timed.items():
            sortie.results[name] = [(int(us), int(counts[us])) for us in np.flatnonzero(counts)]


def _swoop(chance: random.Random) -> Mission:
    def beside(bearing: float) -> tuple[float, float, float]:
        distance = chance.uniform(1.5, 3.0)
        return distance * math.cos(bearing), distance * math.sin(bearing), chance.uniform(1.0, 1.8)

    bearing = chance.uniform(0.0, math.tau)
    return Mission(
        start=beside(bearing + math.pi),
        goal=beside(bearing + chance.uniform(-math.pi / 4, math.pi / 4)),
        room=_ROOM,
        obstacles=(_TABLE,),
        objects=(_CAN,),
        steps=(GraspStep(object="can", min_speed=1.5),),
    )
