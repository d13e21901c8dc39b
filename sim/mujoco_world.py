"""The MuJoCo back end: steps the physics and exchanges state, forces and contacts."""

import ctypes
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding
import mujoco
import numpy as np
from numba import types

from common.kernel import inlined, kernel
from common.records import Array, Table
from common.rotations import put_quat, quat, unrotate
from common.vectors import Vec3, norm, put, vec
from common.vehicle import Vehicle
from planner.mission import Mission
from sim.draws import Draws
from sim.episode import Episode, Frame, advance
from sim.geometry import lay_out
from sim.mjcf import SENSORS_PER_BRUSH, SENSORS_PER_OBJECT, build_mjcf
from sim.plant import Drive, Plant
from sim.watching import Watches
from sim.world import Job, Leg, Result, finish

# Where the joints of `vehicle_links` begin in qpos, and the platform's in qvel.
_ATTITUDE, _JOINTS, _PLATFORM, _FINGERS = 3, 7, 10, 13
_RATES = 3

# Calling by name, where a ctypes pointer would differ in each process, keeps the disk cache usable.
_library = ctypes.CDLL(str(next(Path(mujoco.__file__).parent.glob("libmujoco.*"))))
llvmlite.binding.add_symbol("mj_step", ctypes.cast(_library.mj_step, ctypes.c_void_p).value)
_mj_step = types.ExternalFunction("mj_step", types.void(types.intp, types.intp))
mujoco.set_mju_user_warning(lambda _: None)  # `diverged` reads the counters; no log file is wanted


class Engine(NamedTuple):
    model: int  # addresses
    data: int
    qpos: Array
    qvel: Array
    ctrl: Array
    applied: Array
    sensors: Array
    objects: Array  # where each handled object begins in qpos


class MujocoWorld:
    """A model is compiled for each episode: changing masses on a compiled one makes it unstable."""

    def __init__(self, mission: Mission, vehicle: Vehicle, draws: Draws) -> None:
        layout = lay_out(mission, vehicle, draws)
        self.handled, self.supports = layout.handled, layout.supports
        self._moving = [link for link in layout.scenery if any(link.velocity)]
        self.model = model = mujoco.MjModel.from_xml_string(build_mjcf(layout))
        model.tendon_length0[:] = [rod.length for rod in layout.rods]
        self.data = data = mujoco.MjData(model)
        self._objects = [data.joint(model.body(link).jntadr[0]) for link in self.handled]
        address = np.array([model.jnt_qposadr[joint.id] for joint in self._objects], int)
        arrays = data.qpos, data.qvel, data.ctrl, data.qfrc_applied, data.sensordata
        self.engine = Engine(model._address, data._address, *arrays, address)

    def place(self, plant: Plant, early: float = 0.0) -> None:
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[: _FINGERS + 3] = (
            *plant.p_WB,
            *plant.q_WB,
            *plant.joints,
            *plant.e,
            *plant.fingers,
        )
        self.data.qvel[:6] = *plant.v_WB, *plant.w_WB_B
        for link in self._moving:
            joint = self.model.body(link.name).jntadr[0]
            at, dof = self.model.jnt_qposadr[joint], self.model.jnt_dofadr[joint]
            own = (
                link.velocity if link.joint == "free" else unrotate(link.orientation, link.velocity)
            )
            self.data.qvel[dof : dof + 2] = own[:2]
            self.data.qpos[at : at + 2] -= early * self.data.qvel[dof : dof + 2]

    def object_motion(self, row: int) -> tuple[Vec3, Vec3]:
        return vec(self._objects[row].qpos.tolist()), vec(self._objects[row].qvel.tolist())

    def move_object(self, row: int, shift: Vec3) -> None:
        self._objects[row].qpos[:3] += shift

    def configuration(self) -> Array:
        return self.data.qpos

    def run(self, leg: Leg) -> None:
        _run(self.engine, *leg)

    @property
    def diverged(self) -> bool:
        """MuJoCo resets such an episode and carries on, so what followed means nothing."""
        return bool(self.data.warning.number.any())


def run_jobs(vehicle: Vehicle, jobs: Iterable[Job[Result]]) -> list[Result]:
    """Run them in turn. Neighbours with the same mission and draws share a compiled model."""
    results = []
    for scene, alike in groupby(jobs, lambda job: (job.mission, job.draws)):
        world = MujocoWorld(scene[0], vehicle, scene[1])
        results += [finish(job.script(world), world) for job in alike]
    return results


@kernel
def _run(
    engine: Engine,
    episode: Episode,
    watches: Watches,
    noise: Array,
    frames: Table[Frame],
    until: int,
) -> None:
    _read(engine, episode.plant)
    while episode.step < until:
        advance(episode, watches, noise, frames)
        step_physics(engine, episode.drive, episode.plant)


@inlined
def step_physics(engine: Engine, drive: Drive, plant: Plant) -> None:
    _write(engine, drive)
    _mj_step(engine.model, engine.data)
    _read(engine, plant)


@inlined
def _read(engine: Engine, plant: Plant) -> None:
    qpos, qvel, sensors = engine.qpos, engine.qvel, engine.sensors
    for axis in range(3):
        plant.p_WB[axis] = qpos[axis]
        plant.v_WB[axis], plant.w_WB_B[axis] = qvel[axis], qvel[_RATES + axis]
        plant.joints[axis], plant.e[axis] = qpos[_JOINTS + axis], qpos[_PLATFORM + axis]
        plant.fingers[axis] = qpos[_FINGERS + axis]
    for axis in range(4):
        plant.q_WB[axis] = qpos[_ATTITUDE + axis]
    plant.fingers_on_object, plant.brush_force, forbidden = 0, 0.0, sensors[0]
    for row in range(len(engine.objects)):
        pose, counts = qpos[engine.objects[row] :], sensors[1 + SENSORS_PER_OBJECT * row :]
        for axis in range(7):
            plant.objects[row, axis] = pose[axis]
        forbidden -= counts[0]
        if row == plant.target:
            put(plant.p_WO, vec(pose))
            put_quat(plant.q_WO, quat(pose[_ATTITUDE:]))
            for finger in range(3):
                plant.fingers_on_object += counts[1 + finger] > 0
    for at in range(1 + SENSORS_PER_OBJECT * len(engine.objects), len(sensors), SENSORS_PER_BRUSH):
        plant.brush_force = max(plant.brush_force, norm(vec(sensors[at + 1 :])))
        forbidden -= sensors[at]
    plant.struck = forbidden > 0


@inlined
def _write(engine: Engine, drive: Drive) -> None:
    put(engine.applied, vec(drive.force_W))
    put(engine.applied[_RATES:], vec(drive.torque_B))
    put(engine.ctrl, vec(drive.joints))
    put(engine.ctrl[3:], (drive.finger, drive.finger, drive.finger))
