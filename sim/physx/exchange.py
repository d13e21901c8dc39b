"""The kernel between two steps of PhysX: tensors to plants, each episode's step, and back."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from common.kernel import inlined, kernel
from common.records import Array, Record, Table
from common.rotations import Quat, put_quat, quat, rotate, unrotate
from common.vectors import (
    ZERO,
    Stored3,
    Vec3,
    add_scaled,
    cross,
    dot,
    norm,
    put,
    scale,
    shortened,
    sub,
    vec,
)
from sim.episode import Episode, Frame, advance
from sim.physx.engine import Tensors
from sim.physx.spans import Span, view
from sim.plant import STEP, Plant
from sim.tasks.watch import Watch
from sim.watching import Watches

# A vehicle's sensors are its links, fingers last; its objects' follow.
FINGER_SENSORS, OBJECT_SENSORS = 5, 8

_RUNAWAY = 200.0  # m/s
_EPISODE, _WATCH, _FRAME = Episode.dtype, Watch.dtype, Frame.dtype
_FLOAT = np.dtype(float)


class Role(IntEnum):
    """Of what is touched. A handled object's is its row of `Plant.objects` instead."""

    OTHER = -1  # the vehicle, or an object that it is not to touch
    BRUSHABLE_OBJECT = -2
    OBSTACLE = -3  # this and what follows have rolling friction
    BRUSHABLE_OBSTACLE = -4
    FLOOR = -5  # which all environments share


class Status(IntEnum):
    RUNNING = 0
    PAUSED = 1  # some episode is at the end of its leg; none has advanced
    STRANGER = 2  # a contact's actor is not known yet; likewise


class Slot(Record):
    """One environment of a batch."""

    active: bool
    waiting: bool  # for its next leg
    diverged: bool
    until: int
    episode: Span
    gripper: Span
    path: Span
    noise: Span
    noise_columns: int
    frames: Span
    origin: Stored3
    center_of_mass: Stored3
    frame: int  # its row of the bodies. Its objects follow, the handled ones first
    sensors: int  # its first
    handled: int
    objects: int
    may_brush_floor: bool
    sliding_factor: float  # a sliding finger's whole force, over the normal part


class Wiring(NamedTuple):
    columns: Array  # of the joints, in the order of `Plant`: legs, platform, fingers
    actors: Array  # sorted
    roles: Array
    rolling_inertias: Array  # of each body
    rolling_friction: float


@kernel
def exchange(slots: Table[Slot], tensors: Tensors, wiring: Wiring) -> int:
    """Take in the tensors and write wrenches and goals, unless the `Status` says otherwise."""
    paused = False
    for index in range(len(slots)):
        slot = slots[index]
        if slot.active:
            episode = view(slot.episode.address, (1,), _EPISODE)[0]
            _read_state(slot, tensors, tensors.joints[index], wiring.columns, episode.plant)
            if not _read_contacts(slot, tensors, wiring, episode.plant):
                return Status.STRANGER.value
            slot.waiting = slot.diverged or episode.step >= slot.until
            paused |= slot.waiting
    if paused:
        return Status.PAUSED.value
    for index in range(len(slots)):
        slot = slots[index]
        if slot.active:
            episode = view(slot.episode.address, (1,), _EPISODE)[0]
            gripper = view(slot.gripper.address, (slot.gripper.length,), _WATCH)
            path = view(slot.path.address, (slot.path.length,), _WATCH)
            frames = view(slot.frames.address, (slot.frames.length,), _FRAME)
            shape = slot.noise.length, slot.noise_columns
            noise = view(slot.noise.address, shape, _FLOAT)
            advance(episode, Watches(gripper, path), noise, frames)
            _write(slot, episode, tensors, tensors.goals[index], wiring.columns)
    return Status.RUNNING.value


@inlined
def _wide(values: Array) -> Vec3:
    return 1.0 * values[0], 1.0 * values[1], 1.0 * values[2]


@inlined
def _attitude(pose: Array) -> Quat:
    return 1.0 * pose[6], 1.0 * pose[3], 1.0 * pose[4], 1.0 * pose[5]


@inlined
def _read_state(slot: Slot, tensors: Tensors, joints: Array, columns: Array, plant: Plant) -> None:
    pose, velocity = tensors.poses[slot.frame], tensors.velocities[slot.frame]
    put(plant.p_WB, sub(_wide(pose), vec(slot.origin)))
    put_quat(plant.q_WB, _attitude(pose))
    q_WB, w_WB = quat(plant.q_WB), _wide(velocity[3:])
    put(plant.v_WB, sub(_wide(velocity), cross(w_WB, rotate(q_WB, vec(slot.center_of_mass)))))
    put(plant.w_WB_B, unrotate(q_WB, w_WB))
    for axis in range(3):
        plant.joints[axis], plant.e[axis] = joints[columns[axis]], joints[columns[3 + axis]]
        plant.fingers[axis] = joints[columns[6 + axis]]
    for row in range(slot.handled):
        pose, own = tensors.poses[slot.frame + 1 + row], plant.objects[row]
        put(own, sub(_wide(pose), vec(slot.origin)))
        put_quat(own[3:], _attitude(pose))
        if row == plant.target:
            put(plant.p_WO, vec(own))
            put_quat(plant.q_WO, quat(own[3:]))
    slot.diverged |= not max(norm(w_WB), _RUNAWAY * norm(vec(plant.e))) < _RUNAWAY
    for body in range(slot.frame, slot.frame + 1 + slot.objects):
        slot.diverged |= not norm(_wide(tensors.velocities[body])) < _RUNAWAY


@inlined
def _read_contacts(slot: Slot, tensors: Tensors, wiring: Wiring, plant: Plant) -> bool:
    """Return False if an actor is not known. Objects also get their rolling friction."""
    plant.fingers_on_object, plant.brush_force, plant.struck = 0, 0.0, False
    for sensor in range(OBJECT_SENSORS + slot.objects):
        count, first = (
            tensors.spans[slot.sensors + sensor, 0],
            tensors.spans[slot.sensors + sensor, 1],
        )
        slot.diverged |= first + count >= len(tensors.forces)  # contacts may have been left out
        on_target, brushing, borne = False, ZERO, ZERO
        for contact in range(first, first + count):
            force = 1.0 * tensors.forces[contact, 0]
            if force == 0.0 and tensors.gaps[contact, 0] > 0.0:
                continue  # PhysX also reports what is merely near
            known = _find(wiring.actors, tensors.actors[contact, 1])
            if known < 0:
                return False
            role, normal = wiring.roles[known], _wide(tensors.normals[contact])
            brushable = role == Role.BRUSHABLE_OBJECT.value or role == Role.BRUSHABLE_OBSTACLE.value
            brushable |= role == Role.FLOOR.value and slot.may_brush_floor
            if sensor >= OBJECT_SENSORS:
                if role <= Role.OBSTACLE.value:
                    borne = add_scaled(borne, force, normal)
            elif role >= 0:
                on_target |= sensor >= FINGER_SENSORS and role == plant.target
            elif sensor >= FINGER_SENSORS and brushable:
                brushing = add_scaled(brushing, force, normal)
            else:
                plant.struck = True
        plant.fingers_on_object += on_target
        # These reports leave friction out, so it counts as the most that it could be.
        plant.brush_force = max(plant.brush_force, slot.sliding_factor * norm(brushing))
        if sensor >= OBJECT_SENSORS:
            _resist_rolling(slot.frame + 1 + sensor - OBJECT_SENSORS, borne, tensors, wiring)
    return True


@inlined
def _resist_rolling(body: int, borne: Vec3, tensors: Tensors, wiring: Wiring) -> None:
    """PhysX has no rolling friction. This torque never does more than stop the roll."""
    spin, load = _wide(tensors.velocities[body, 3:]), norm(borne)
    roll = add_scaled(spin, -dot(spin, borne) / max(load**2, 1e-12), borne)
    stopping = scale(-wiring.rolling_inertias[body] / STEP, roll)
    put(tensors.wrenches[body, 3:], shortened(stopping, wiring.rolling_friction * load + 1e-20))


@inlined
def _find(actors: Array, actor: int) -> int:
    """Bisect. NumPy's own search would allocate."""
    low, high = 0, len(actors)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if actors[middle] < actor else (low, middle)
    return low if low < len(actors) and actors[low] == actor else -1


@inlined
def _write(slot: Slot, episode: Episode, tensors: Tensors, goals: Array, columns: Array) -> None:
    drive, wrench = episode.drive, tensors.wrenches[slot.frame]
    if not math.isfinite(norm(vec(drive.force_W)) + norm(vec(drive.torque_B))):
        slot.diverged = True  # PhysX would complain at every step, and carry on without the force
        return
    put(wrench, vec(drive.force_W))
    put(wrench[3:], rotate(quat(episode.plant.q_WB), vec(drive.torque_B)))
    put(wrench[6:], _wide(tensors.poses[slot.frame]))
    for axis in range(3):
        goals[columns[axis]], goals[columns[6 + axis]] = drive.joints[axis], drive.finger
