"""Runs jobs side by side, each in an environment of one PhysX stage."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from common.vectors import Vec3
from common.vehicle import Vehicle
from flight.tick import tick_parameters
from sim.geometry import lay_out
from sim.physx.engine import Engine, new_tensors
from sim.physx.wiring import select
from sim.physx.world import Batch, PhysxWorld, TooManyContacts
from sim.usd.stage import Environment, build_usd
from sim.world import Job, Result, hovering

# Environments pass through each other. Overlapping ones cost time, and distant ones precision.
_OVERLAID, _SPACING = 16, 4.0  # m
_CONTACTS_PER_BODY, _SPARE_CONTACTS = 32, 128


def run_batch(engine: Engine, vehicle: Vehicle, jobs: Sequence[Job[Result]]) -> list[Result]:
    parameters = tick_parameters(vehicle)
    layouts = [lay_out(job.mission, vehicle, job.draws) for job in jobs]
    plants = [hovering(parameters, job.mission.start) for job in jobs]
    environments = list(map(Environment, layouts, plants, _origins(len(jobs))))
    selection, slots = select(environments)
    usd = build_usd(environments, engine.gpu)
    contacts = _CONTACTS_PER_BODY * len(selection.bodies) + _SPARE_CONTACTS
    while True:
        tensors = new_tensors(selection, contacts)
        with engine.load(usd, selection, tensors) as stage, suppress(TooManyContacts):
            return _conduct(Batch(stage, tensors, slots.copy(), layouts), jobs)
        contacts *= 4


def _conduct(batch: Batch, jobs: Sequence[Job[Result]]) -> list[Result]:
    worlds = [PhysxWorld(batch, number) for number in range(len(jobs))]
    scripts = [job.script(world) for job, world in zip(jobs, worlds, strict=True)]
    results: dict[int, Result] = {}
    while True:
        finished = []
        for number in np.flatnonzero(batch.slots["waiting"]).tolist():
            try:
                worlds[number].begin(next(scripts[number]))
            except StopIteration as end:
                results[number] = end.value
                finished.append(number)
        if len(results) == len(jobs):
            return [results[number] for number in range(len(jobs))]
        if finished:
            batch.retire(finished)
        batch.run()


def _origins(count: int) -> list[Vec3]:
    """Return places on a square grid about the stage's own origin."""
    side = math.ceil(math.sqrt(count / _OVERLAID))
    cells = (divmod(number // _OVERLAID, side) for number in range(count))
    return [(_SPACING * (x - side // 2), _SPACING * (y - side // 2), 0.0) for x, y in cells]
