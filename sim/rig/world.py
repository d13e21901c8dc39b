"""The physical side of the rig: a vehicle that begins on the floor, and what its sensors read."""

import math
from typing import Any

import mujoco
import numpy as np

from arm.gripper import open_angle
from arm.kinematics import build_delta, joint_angles
from common.errors import InputError
from common.kernel import kernel
from common.records import Array
from common.rotations import about_z
from common.vectors import GRAVITY, Vec3, add_scaled
from common.vehicle import Vehicle
from estimation.filter import filter_parameters
from flight.signals import TICK_PERIOD
from flight.tick import tick_parameters
from planner.carts import find_carts, timeless_room
from planner.mission import Mission
from planner.solids import build_solids, distance
from sim.airframe import Motors, actuate, blow, build_airframe, drive_rotors, drive_servos, send
from sim.draws import MOCAP_POSITION, Draws
from sim.episode import Episode, is_closing
from sim.following import as_filmed
from sim.mujoco_world import Engine, MujocoWorld, step_physics
from sim.plant import STEP, STEPS_PER_POSE, STEPS_PER_TICK
from sim.rig.contacts import Contacts
from sim.sensors import build_sensors, expose, read
from sim.watching import Watches, build_watches, handled_objects, watch

PARKED_YAW = 0.5  # rad; at zero, a rotated or inverted pose would look right
CART_LEAD = 2.0  # s

_NOISE_TICKS = 24_000  # then it repeats
_FAR_AWAY = 1e3  # m
_SNAG_FORCE = 15.0  # N along each axis; about the reference vehicle's weight
_NO_MOTORS = (math.nan,) * 4


class World:
    def __init__(self, mission: Mission, vehicle: Vehicle, draws: Draws) -> None:
        self.mission, self.vehicle, self.draws = mission, vehicle, draws
        self.episode = Episode.new(
            sensors=build_sensors(draws, filter_parameters(vehicle)),
            airframe=build_airframe(vehicle, draws),
        )
        # Looking a record up by attribute takes microseconds, so those of every tick are kept.
        self.episode.parameters = tick_parameters(vehicle)
        self.plant, self.airframe = self.episode.plant, self.episode.airframe
        self._plant: Any = self.plant
        self._inputs: Any = self.episode.inputs
        self._command: Any = self.episode.command
        self.targets, self.watches = handled_objects(mission), build_watches(mission, vehicle)
        self.physics = MujocoWorld(mission, vehicle, draws)
        self.contacts = Contacts(self.physics)
        self._noise = draws.noise(_NOISE_TICKS)
        self._ticks = 0
        self._objects = {
            item.name: self.physics.data.joint(self.physics.model.body(f"object{i}").jntadr[0])
            for i, item in enumerate(mission.objects)
        }
        self.parked = parking_place(mission, vehicle)
        self._park(vehicle)

    def compile(self) -> None:
        _run(self.physics.engine, self.episode, self.watches, _NO_MOTORS, self._noise, 0)

    def advance(
        self, rates: Vec3, thrust: float, motors: Motors | None, servos: tuple[float, ...]
    ) -> None:
        """Run a tick, on the modelled rate loop unless the autopilot gives `motors` itself."""
        command = self._command
        command["rates"], command["thrust"] = rates, thrust
        command["joints"], command["finger"] = servos[:3], servos[3]
        self._ticks += 1
        arguments = (
            self.physics.engine,
            self.episode,
            self.watches,
            motors or _NO_MOTORS,
            self._noise,
        )
        remaining = STEPS_PER_TICK
        while remaining:
            velocity = self._plant["v_WB"].tolist()
            remaining, touching = _run(*arguments, remaining)
            self.contacts.update(touching, velocity)

    def state(self) -> tuple[Any, ...]:
        """Return position, attitude and velocity."""
        return tuple(self._plant[name].tolist() for name in ("p_WB", "q_WB", "v_WB"))

    def imu(self) -> tuple[Vec3, Vec3]:
        return self._inputs["accelerometer"].tolist(), self._inputs["gyro"].tolist()

    def arm(self) -> tuple[list[float], float]:
        return self._plant["joints"].tolist(), sum(self._plant["fingers"].tolist()) / 3

    def poses(self, vehicle_name: str) -> tuple[float, dict[str, Any]] | None:
        """Return the age and content of a motion capture frame, if one has come in this tick."""
        inputs = self._inputs
        if not inputs["has_pose"]:
            return None
        poses = {vehicle_name: (inputs["p_WM"].tolist(), inputs["q_WM"].tolist())}
        age = inputs["now"] - inputs["pose_arrived"] + self.draws.mocap_delay
        for index, (name, joint) in enumerate(self._objects.items()):
            in_hand = (
                index in self.targets[self._plant["target"] :][:1]
                and self._plant["fingers_on_object"]
            )
            if not in_hand and joint.qpos[0] < _FAR_AWAY / 2:
                noise = self._noise[(self._ticks - 1 - index) % _NOISE_TICKS, MOCAP_POSITION:]
                p_WO = as_filmed(self.draws, index, joint.qpos.tolist(), joint.qvel.tolist(), age)
                p_WO = add_scaled(p_WO, self.draws.mocap_position_noise, noise.tolist())
                poses[name] = p_WO, joint.qpos[3:].tolist()
        return age, poses

    def start_carts(self) -> None:
        """They pass where the mission has them CART_LEAD later. Only the first call counts."""
        self.physics.data.qvel[:] += self._cart_velocities
        self._cart_velocities[:] = 0.0

    def push(self, force_W: Vec3) -> None:
        """Apply a force to the body until another is given."""
        self.physics.data.body("frame").xfrc_applied[:3] = force_W

    def weaken_rotors(self, factor: float) -> None:
        self.airframe.max_thrust *= factor
        self.airframe.authority[:] *= factor

    def remove_object(self, index: int) -> None:
        self._objects[self.mission.objects[index].name].qpos[0] = _FAR_AWAY + index

    def snag_object(self, index: int) -> None:
        """Catch it where it is, on the table or in the air. It can still turn."""
        model = self.physics.model
        first = model.body(f"object{index}").dofadr[0]
        model.dof_frictionloss[first : first + 3] = _SNAG_FORCE
        model.dof_solref[first : first + 3] = 2.4 * STEP, 1.0
        model.dof_solimp[first : first + 3, :2] = 0.999

    def _park(self, vehicle: Vehicle) -> None:
        plant, stowed = self.plant, (0.0, 0.0, vehicle.arm.stow_height)
        plant.p_WB[:], plant.q_WB[:] = self.parked, about_z(PARKED_YAW)
        plant.e[:], plant.joints[:] = stowed, joint_angles(build_delta(vehicle.arm), stowed)
        plant.fingers[:] = open_angle(vehicle.gripper)
        self.airframe.rotors[:] = 0.0
        self.airframe.in_transit[:] = (0.0, 0.0, 0.0, 0.0, *plant.joints, plant.fingers[0])
        self.episode.sensors.last_q_WB[:] = plant.q_WB
        self._inputs["accelerometer"] = 0.0, 0.0, GRAVITY
        self.physics.place(plant, CART_LEAD)
        self._cart_velocities = self.physics.data.qvel.copy()
        self.physics.data.qvel[:] = 0.0
        mujoco.mj_forward(self.physics.model, self.physics.data)


def parking_place(mission: Mission, vehicle: Vehicle, margin: float = 0.15) -> Vec3:
    """Return the spot on the floor nearest to `start` with this much room round the propellers."""
    carts = {name: cart.after(-CART_LEAD) for name, cart in find_carts(mission).items()}
    still = timeless_room(mission, carts, mission.objects)
    room, *things = build_solids(still.room, [*still.obstacles, *still.objects, *still.walls])
    height, needed = -vehicle.body.foot[2], vehicle.body.radius + margin
    grid = np.arange(-3.0, 3.01, 0.25).tolist()
    for dx, dy in sorted(((x, y) for x in grid for y in grid), key=lambda d: math.hypot(*d)):
        x, y = mission.start[0] + dx, mission.start[1] + dy
        column = [(x, y, z) for z in np.linspace(height, max(mission.start[2], needed), 8)]
        gaps = [distance(thing, point)[0] for thing in things for point in column]
        if min([distance(room, (x, y, needed))[0] + 1e-9, *gaps]) >= needed:
            return x, y, height
    raise InputError("no clear floor within 3 m of start to take off from; move start or obstacles")


@kernel
def _run(
    engine: Engine, episode: Episode, watches: Watches, motors: Motors, noise: Array, steps: int
) -> tuple[int, bool]:
    """Step until the vehicle touches something. Return the steps left, and whether it does."""
    plant, airframe = episode.plant, episode.airframe
    for done in range(1, steps + 1):
        if episode.step % STEPS_PER_TICK == 0:
            send(airframe, episode.step // STEPS_PER_TICK, episode.command)
        if math.isnan(motors[0]):
            actuate(airframe, plant, episode.step, episode.drive)
        else:
            drive_servos(airframe, episode.step, episode.drive)
            drive_rotors(airframe, plant, motors, episode.drive)
        step_physics(engine, episode.drive, plant)
        if episode.step == 0:
            expose(episode.sensors, plant, noise[0])
        episode.step += 1
        ticks, now = episode.step // STEPS_PER_TICK, episode.step * STEP
        row = noise[ticks % len(noise)]
        watch(watches, episode.progress, plant, is_closing(episode), now)
        episode.brush_force = max(episode.brush_force, plant.brush_force)
        if episode.step % STEPS_PER_POSE == 0:
            expose(episode.sensors, plant, row)
        if episode.step % STEPS_PER_TICK == 0:
            read(episode.sensors, plant, row, ticks * TICK_PERIOD, episode.inputs)
            blow(airframe, row, False)
        if plant.struck or plant.brush_force > 0.0:
            return steps - done, True
    return 0, False
