"""The IMU and motion capture, as the flight tick receives them."""

from typing import Annotated

from common.kernel import inlined
from common.records import Array, Record
from common.rotations import (
    Stored4,
    compose,
    from_rotation_vector,
    inverse,
    put_quat,
    quat,
    rotate,
    specific_thrust,
    to_rotation_vector,
    unrotate,
)
from common.vectors import Stored3, add, add_scaled, put, scale, sub, vec
from estimation.filter import FilterParameters
from flight.tick import TICK_PERIOD, Inputs
from sim.draws import ACCELEROMETER, GYRO, MOCAP_ANGLE, MOCAP_POSITION, Draws
from sim.plant import STEP, STEPS_PER_POSE, Plant

_POSES_IN_TRANSIT = 16


class Sensors(Record):
    accelerometer_noise: float
    gyro_noise: float
    accelerometer_bias: Stored3
    gyro_bias: Stored3
    position_noise: float
    angle_noise: float
    mocap_delay: float
    p_BM: Stored3
    q_BM: Stored4
    last_v_WB: Stored3
    last_q_WB: Stored4
    exposed: int  # poses so far
    delivered: int
    positions: Annotated[Array, _POSES_IN_TRANSIT, 3]
    orientations: Annotated[Array, _POSES_IN_TRANSIT, 4]


def build_sensors(draws: Draws, mounting: FilterParameters) -> Sensors:
    return Sensors.new(
        accelerometer_noise=draws.accelerometer_noise,
        gyro_noise=draws.gyro_noise,
        accelerometer_bias=draws.accelerometer_bias,
        gyro_bias=draws.gyro_bias,
        position_noise=draws.mocap_position_noise,
        angle_noise=draws.mocap_angle_noise,
        mocap_delay=draws.mocap_delay,
        p_BM=add(vec(mounting.p_BM), draws.mocap_origin_error),
        q_BM=mounting.q_BM,
        last_q_WB=(1.0, 0.0, 0.0, 0.0),
    )


@inlined
def expose(sensors: Sensors, plant: Plant, noise: Array) -> None:
    """Take one motion capture frame, which then travels."""
    q_WB, slot = quat(plant.q_WB), sensors.exposed % _POSES_IN_TRANSIT
    p_WM = add(vec(plant.p_WB), rotate(q_WB, vec(sensors.p_BM)))
    put(
        sensors.positions[slot],
        add_scaled(p_WM, sensors.position_noise, vec(noise[MOCAP_POSITION:])),
    )
    jitter = from_rotation_vector(scale(sensors.angle_noise, vec(noise[MOCAP_ANGLE:])))
    put_quat(sensors.orientations[slot], compose(jitter, compose(q_WB, quat(sensors.q_BM))))
    sensors.exposed += 1


@inlined
def read(sensors: Sensors, plant: Plant, noise: Array, now: float, inputs: Inputs) -> None:
    """Write the tick's inputs: the IMU's means since the last tick, and the newest pose."""
    v_WB, q_WB, last_q_WB = vec(plant.v_WB), quat(plant.q_WB), quat(sensors.last_q_WB)
    turn = to_rotation_vector(compose(inverse(last_q_WB), q_WB))
    midway = compose(last_q_WB, from_rotation_vector(scale(0.5, turn)))
    force = specific_thrust(scale(1.0 / TICK_PERIOD, sub(v_WB, vec(sensors.last_v_WB))))
    force = add(unrotate(midway, force), vec(sensors.accelerometer_bias))
    rate = add_scaled(vec(sensors.gyro_bias), 1.0 / TICK_PERIOD, turn)
    put(
        inputs.accelerometer,
        add_scaled(force, sensors.accelerometer_noise, vec(noise[ACCELEROMETER:])),
    )
    put(inputs.gyro, add_scaled(rate, sensors.gyro_noise, vec(noise[GYRO:])))
    put(sensors.last_v_WB, v_WB)
    put_quat(sensors.last_q_WB, q_WB)
    inputs.now, inputs.has_pose = now, False
    while sensors.delivered < sensors.exposed:
        arrives = sensors.delivered * STEPS_PER_POSE * STEP + sensors.mocap_delay
        if arrives > now:
            break
        slot = sensors.delivered % _POSES_IN_TRANSIT
        inputs.has_pose, inputs.pose_arrived = True, arrives
        put(inputs.p_WM, vec(sensors.positions[slot]))
        put_quat(inputs.q_WM, quat(sensors.orientations[slot]))
        sensors.delivered += 1
