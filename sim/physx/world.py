"""The worlds of a batch, which are environments of one stage and so are stepped together."""

from typing import Any

import numpy as np

from common.records import Array
from common.rotations import Quat, quat, rotate, unrotate
from common.vectors import ZERO, Vec3, add, add_scaled, cross, sub, vec
from sim.geometry import Layout
from sim.physx.engine import Stage, Tensors
from sim.physx.exchange import Status, exchange
from sim.physx.spans import span_of
from sim.physx.wiring import bodies_of, wire, with_actors
from sim.plant import Plant
from sim.world import Leg


class TooManyContacts(Exception):
    """The tensors, which all the environments share, have no room for some."""


class Batch:
    def __init__(self, stage: Stage, tensors: Tensors, slots: Any, layouts: list[Layout]) -> None:
        self.tensors, self.slots, self.layouts = tensors, slots, layouts
        self.moved: set[int] = set()  # bodies whose rows the engine has yet to be told of
        self.placed: set[int] = set()  # vehicles, likewise
        self._stage, self._wiring = stage, wire(layouts, stage.joint_names)
        self.columns = self._wiring.columns

    def run(self) -> None:
        """Step until an episode is waiting for its next leg."""
        stage, tensors, slots = self._stage, self.tensors, self.slots
        if self.moved:
            stage.put(*(np.array(sorted(rows), np.int32) for rows in (self.moved, self.placed)))
            self.moved, self.placed = set(), set()
        while (status := exchange(slots, tensors, self._wiring)) != Status.PAUSED:
            if status == Status.RUNNING:
                stage.step()
            else:
                seen = [tensors.actors[first : first + count, 1] for count, first in tensors.spans]
                new = np.setdiff1d(np.concatenate(seen), self._wiring.actors)
                self._wiring = with_actors(self._wiring, self.layouts, new, stage.paths(new))
        if tensors.spans.sum(axis=1).max() >= len(tensors.forces):
            raise TooManyContacts

    def retire(self, numbers: list[int]) -> None:
        self.slots["active"][numbers] = self.slots["waiting"][numbers] = False
        rows = np.diff(self.slots["frame"], append=len(self.tensors.poses))
        bodies = np.repeat(self.slots["active"], rows)
        self.tensors.wrenches[~bodies] = 0.0
        self._stage.keep(bodies, self.slots["active"].copy())


class PhysxWorld:
    def __init__(self, batch: Batch, number: int) -> None:
        self._batch, self._number, self._slot = batch, number, batch.slots[number]
        self._layout, self._origin = batch.layouts[number], vec(self._slot.origin)
        self._bodies = bodies_of(self._layout)
        self._rows = range(self._slot.frame, self._slot.frame + len(self._bodies))
        self._poses = batch.tensors.poses[self._rows.start : self._rows.stop]
        self._velocities = batch.tensors.velocities[self._rows.start : self._rows.stop]

    def place(self, plant: Plant, early: float = 0.0) -> None:
        batch, q_WB = self._batch, quat(plant.q_WB)
        w_WB = rotate(q_WB, vec(plant.w_WB_B))
        swing = cross(w_WB, rotate(q_WB, vec(self._slot.center_of_mass)))
        self._put(0, vec(plant.p_WB), q_WB, add(vec(plant.v_WB), swing), w_WB)
        for row, link in enumerate(self._bodies[1:], start=1):
            velocity = (*link.velocity[:2], 0.0)
            position = add_scaled(link.position, -early, velocity)
            self._put(row, position, link.orientation, velocity, ZERO)
        joints = *plant.joints, *plant.e, *plant.fingers
        batch.tensors.joints[self._number, batch.columns] = joints
        batch.moved.update(self._rows)
        batch.placed.add(self._number)

    def object_motion(self, row: int) -> tuple[Vec3, Vec3]:
        return self._pose(1 + row)[0], vec(self._velocities[1 + row].tolist())

    def move_object(self, row: int, shift: Vec3) -> None:
        self._poses[1 + row, :3] += shift
        self._batch.moved.add(self._rows[1 + row])

    def configuration(self) -> Array:
        joints = self._batch.tensors.joints[self._number, self._batch.columns]
        coordinates = [*self._pose(0), joints]
        for link in filter(self._bodies.__contains__, self._layout.scenery):
            position, attitude = self._pose(self._bodies.index(link))
            glided = unrotate(link.orientation, sub(position, link.position))[:2]
            coordinates += [position, attitude] if link.joint == "free" else [glided]
        return np.concatenate(coordinates)

    def begin(self, leg: Leg) -> None:
        """Offer the next leg, which runs with the batch."""
        self._leg, slot = leg, self._slot  # the slot has only the addresses of its arrays
        episode: Any = leg.episode
        arrays = np.frombuffer(episode, episode.dtype), *leg.watches, leg.noise, leg.frames
        for name, array in zip(
            ("episode", "gripper", "path", "noise", "frames"), arrays, strict=True
        ):
            slot[name] = span_of(array)
        slot.noise_columns, slot.until = leg.noise.shape[1], leg.until
        slot.active, slot.waiting = True, False

    def run(self, leg: Leg) -> None:
        assert len(self._batch.slots) == 1, "the others would be left behind"
        self.begin(leg)
        self._batch.run()

    @property
    def diverged(self) -> bool:
        return bool(self._slot.diverged)

    def _put(self, row: int, position: Vec3, attitude: Quat, velocity: Vec3, spin: Vec3) -> None:
        self._poses[row] = *add(position, self._origin), *attitude[1:], attitude[0]
        self._velocities[row] = *velocity, *spin

    def _pose(self, row: int) -> tuple[Vec3, Quat]:
        x, y, z, i, j, k, w = self._poses[row].tolist()
        return sub((x, y, z), self._origin), (w, i, j, k)
