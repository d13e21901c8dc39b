"""Flies a mission's own trajectory, and keeps account of what the gripper does."""

import asyncio
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from arm.grip import Grip
from common.vectors import ZERO
from flight.legs import Leg
from flight.sample import Sample
from flight.service.chase import Chase
from flight.service.sortie import SETTLING_TIME, Interrupted, Sortie
from flight.supervisor import Event, Phase
from planner.mission import Mission
from planner.scenery import with_steps
from planner.steps import GraspStep


class Manoeuvre:
    def __init__(self, sortie: Sortie, leg: Leg, method: str | None = None) -> None:
        self.chase = Chase(sortie.crew, leg, method)
        self._sortie, self._cockpit, self._room = sortie, sortie.cockpit, sortie.crew.room
        self._first, self._taken_up = leg, False
        steps = enumerate(leg.mission.steps)
        self._to_come = [index for index, step in steps if isinstance(step, GraspStep)]
        self._begun: dict[int, int] = {}  # by grasp, the serial of the plan that flew it

    async def fly(self) -> str:
        """Fly it and the hover after it. Return "held", "missed", "snagged" or "aborted"."""
        sortie, cockpit, leg = self._sortie, self._cockpit, self._first
        if self._to_come:  # the first grasp is begun with the flight
            self._begin(self._to_come[0], 0)
        cockpit.listeners.append(self._follow)
        chasing = asyncio.create_task(self.chase.run())
        try:
            await sortie.fly(leg, f"flying the mission: {leg.trajectory}", "execute")
            await sortie.hover(SETTLING_TIME)
        except Interrupted:
            if not self._taken_up:
                raise
            if cockpit.cause == Event.GRASP_MISSED and not sortie.called_off:
                return "missed"
            return "snagged" if cockpit.cause == Event.SNAGGED else "aborted"
        finally:
            chasing.cancel()
            cockpit.listeners.remove(self._follow)
            if self._taken_up:
                self._remember(cockpit.now - float(leg.reference.begins))
        expects_load = self._begun and self.chase.pursuit.stages[-1].held
        return "missed" if expects_load and cockpit.grip != Grip.HELD else "held"

    def grasps(self, outcome: str) -> Iterator[dict[str, Any]]:
        """Yield what the log keeps of each grasp that was begun. `outcome` is the last one's."""
        leg, pursuit = self.chase.leg, self.chase.pursuit
        for index, serial in self._begun.items():
            yield {
                "object": pursuit.target(index).name,
                "serial": serial or int(leg.reference.serial),
                "t": float(leg.reference.begins) + leg.trajectory.events[index].t,
                "object_position": pursuit.target(index).center,
                "outcome": outcome if index == max(self._begun) else "held",
            }

    def go_back_to_miss(self) -> None:
        """Make the room's mission begin with the grasp that missed. What was done stays done."""
        room, pursuit, missed = self._room, self.chase.pursuit, max(self._begun)
        name = pursuit.target(missed).name
        if all(pursuit.target(index).name != name for index in self._begun if index < missed):
            room.taken.discard(name)
        room.mission = self._left(missed)

    def _follow(self, sample: Sample) -> None:
        leg, room = self.chase.leg, self._room
        self._taken_up |= bool(sample.serial == self._first.reference.serial)
        if self._to_come and sample.phase == Phase.EXECUTE:
            grasp = leg.reference.begins + leg.trajectory.events[self._to_come[0]].t
            if sample.inputs.now >= grasp:
                self._begin(self._to_come.pop(0), int(sample.serial))
        if sample.gripping and room.carrying:
            # Where it stood, and how it moved in the hand, say nothing of where it is set down.
            self._cockpit.sightings.forget(room.carrying.name)
            room.taken.add(room.carrying.name)

    def _begin(self, index: int, serial: int) -> None:
        self._begun[index], self._room.carrying = serial, self.chase.pursuit.target(index)

    def _remember(self, t: float) -> None:
        """Later legs have to avoid what has been set down, even if mocap does not track it."""
        room, pursuit = self._room, self.chase.pursuit
        standing = pursuit.stages[sum(event.t <= t for event in pursuit.trajectory.events)].standing
        objects = (
            standing.get(item.name, item) if item.name in room.taken else item
            for item in room.mission.objects
        )
        room.mission = replace(room.mission, objects=tuple(objects))
        room.carts |= pursuit.carts_at(t)

    def _left(self, index: int) -> Mission:
        """Objects that still ride a cart keep the mission's velocity, by which they are known."""
        room, standing = self._room, self.chase.pursuit.stages[index].standing
        declared = {item.name: item.velocity for item in room.mission.objects}
        objects = tuple(
            replace(item, velocity=ZERO if name in room.taken else declared[name])
            for name, item in standing.items()
        )
        return with_steps(room.mission, room.mission.steps[index:], objects=objects)
