"""The MuJoCo back end: steps the physics and exchanges state, forces and contacts."""

import ctypes
from pathlib import Path
from typing import NamedTuple

import llvmlite.binding
import mujoco
from numba import types

from common.kernel import inlined, kernel
from common.records import Array, Table
from common.vectors import norm, put, vec
from common.vehicle import Vehicle
from planner.mission import Mission
from sim.draws import Draws
from sim.episode import Episode, Frame, advance
from sim.geometry import rods, scene_links, vehicle_links
from sim.mjcf import SENSORS_PER_FINGER, build_mjcf
from sim.plant import Drive, Plant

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
    target: int  # where the object to grasp begins in qpos


class MujocoWorld:
    """A model is compiled for each episode: changing masses on a compiled one makes it unstable."""

    def __init__(
        self, mission: Mission, vehicle: Vehicle, draws: Draws, target: str, support: str
    ) -> None:
        links, closures = vehicle_links(vehicle, draws) + scene_links(mission, draws), rods(vehicle)
        xml = build_mjcf(links, closures, draws.finger_friction, target, support)
        self.model = model = mujoco.MjModel.from_xml_string(xml)
        model.tendon_length0[:] = [rod.length for rod in closures]
        self.data = data = mujoco.MjData(model)
        address = int(model.jnt_qposadr[model.body(target).jntadr[0]]) if target else 0
        arrays = data.qpos, data.qvel, data.ctrl, data.qfrc_applied, data.sensordata
        self.engine = Engine(model._address, data._address, *arrays, address)

    def place(self, plant: Plant) -> None:
        """Start afresh, with the vehicle where `plant` says."""
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[: _FINGERS + 3] = (
            *plant.p_WB,
            *plant.q_WB,
            *plant.joints,
            *plant.e,
            *plant.fingers,
        )
        self.data.qvel[:6] = *plant.v_WB, *plant.w_WB_B

    def run(self, episode: Episode, noise: Array, frames: Table[Frame], until_step: int) -> None:
        _run(self.engine, episode, noise, frames, until_step)

    @property
    def diverged(self) -> bool:
        """MuJoCo resets such an episode and carries on, so what followed means nothing."""
        return bool(self.data.warning.number.any())


@kernel
def _run(engine: Engine, episode: Episode, noise: Array, frames: Table[Frame], until: int) -> None:
    _read(engine, episode.plant)
    while episode.step < until:
        advance(episode, noise, frames)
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
        plant.p_WB[axis], plant.p_WO[axis] = qpos[axis], qpos[engine.target + axis]
        plant.v_WB[axis], plant.w_WB_B[axis] = qvel[axis], qvel[_RATES + axis]
        plant.joints[axis], plant.e[axis] = qpos[_JOINTS + axis], qpos[_PLATFORM + axis]
        plant.fingers[axis] = qpos[_FINGERS + axis]
    for axis in range(4):
        plant.q_WB[axis] = qpos[_ATTITUDE + axis]
        plant.q_WO[axis] = qpos[engine.target + _ATTITUDE + axis]
    plant.fingers_on_object, plant.brush_force = 0, 0.0
    forbidden = sensors[3 * SENSORS_PER_FINGER] - sensors[3 * SENSORS_PER_FINGER + 1]
    for finger in range(3):
        readings = sensors[SENSORS_PER_FINGER * finger :]
        plant.fingers_on_object += readings[0] > 0
        plant.brush_force = max(plant.brush_force, norm(vec(readings[2:])))
        forbidden -= readings[1]
    plant.struck = forbidden > 0


@inlined
def _write(engine: Engine, drive: Drive) -> None:
    put(engine.applied, vec(drive.force_W))
    put(engine.applied[_RATES:], vec(drive.torque_B))
    put(engine.ctrl, vec(drive.joints))
    put(engine.ctrl[3:], (drive.finger, drive.finger, drive.finger))
