"""An error-state Kalman filter on the IMU and delayed motion capture.

It also estimates how late the poses are, since each millisecond of that is a millimetre or two at
the moment of a fast grasp. Attitude errors are rotation vectors in the world frame.
"""

import math
from typing import Annotated

import numpy as np

from common.kernel import inlined, kernel
from common.lanes import WIDTH, load, store
from common.records import Array, Record
from common.rotations import (
    Quat,
    Stored4,
    compose,
    from_rotation_vector,
    inverse,
    put_quat,
    quat,
    rotate,
    to_rotation_vector,
)
from common.vectors import (
    GRAVITY,
    ZERO,
    Stored3,
    Vec3,
    add_scaled,
    clamp,
    dot,
    put,
    scale,
    sub,
    vec,
)
from common.vehicle import Vehicle

# Where each part of the error state begins.
POSITION, VELOCITY, ATTITUDE, ACCELEROMETER_BIAS, GYRO_BIAS, DELAY = 0, 3, 6, 9, 12, 15
STATES = 16
HISTORY = 24  # IMU samples kept, which bounds how late a pose can be

# Standard deviations at the start, in the order above; guesses that the first second corrects.
_INITIAL = (0.002,) * 3 + (0.1,) * 3 + (0.01,) * 3 + (0.1,) * 3 + (0.005,) * 3 + (0.004,)
_ACCELEROMETER_DRIFT, _GYRO_DRIFT, _DELAY_DRIFT = 3e-3, 1e-4, 1e-4  # per root second; guessed
# A pose is refused if it is further from the estimate than this, beyond five standard deviations.
_JUMP_DISTANCE, _JUMP_ANGLE = 0.05, 0.2  # m, rad


class FilterParameters(Record):
    accelerometer_noise: float
    gyro_noise: float
    position_noise: float
    angle_noise: float
    delay: float
    p_BM: Stored3  # M is the rigid body that motion capture tracks
    q_BM: Stored4


class Estimate(Record):
    ready: bool
    p_WB: Stored3
    v_WB: Stored3
    q_WB: Stored4
    accelerometer_bias: Stored3
    gyro_bias: Stored3
    delay: float
    w_WB_B: Stored3
    a_WB: Stored3
    covariance: Annotated[Array, STATES, STATES]
    gain: Annotated[Array, STATES]  # scratch
    error: Annotated[Array, STATES]  # scratch
    newest: int
    accelerations: Annotated[Array, HISTORY, 3]  # a ring; world frame
    rates: Annotated[Array, HISTORY, 3]  # likewise


def filter_parameters(vehicle: Vehicle) -> FilterParameters:
    return FilterParameters.new(
        accelerometer_noise=vehicle.imu.accelerometer_noise,
        gyro_noise=vehicle.imu.gyro_noise,
        position_noise=vehicle.mocap.position_noise,
        angle_noise=math.radians(vehicle.mocap.angle_noise_deg),
        delay=vehicle.mocap.delay,
        p_BM=vehicle.mocap.offset,
        q_BM=from_rotation_vector(vec(np.radians(vehicle.mocap.rotation_deg))),
    )


@kernel
def predict(
    parameters: FilterParameters, estimate: Estimate, accelerometer: Vec3, gyro: Vec3, dt: float
) -> None:
    """Advance by one IMU sample, which is the mean over the last `dt`."""
    w_WB_B = sub(gyro, vec(estimate.gyro_bias))
    half_turn = from_rotation_vector(scale(0.5 * dt, w_WB_B))
    q_WB = compose(quat(estimate.q_WB), half_turn)
    force = rotate(q_WB, sub(accelerometer, vec(estimate.accelerometer_bias)))
    a_WB = sub(force, (0.0, 0.0, GRAVITY))
    v_WB = vec(estimate.v_WB)
    put(estimate.p_WB, add_scaled(vec(estimate.p_WB), dt, add_scaled(v_WB, 0.5 * dt, a_WB)))
    put(estimate.v_WB, add_scaled(v_WB, dt, a_WB))
    put_quat(estimate.q_WB, compose(q_WB, half_turn))
    put(estimate.w_WB_B, w_WB_B)
    put(estimate.a_WB, a_WB)
    estimate.newest = (estimate.newest + 1) % HISTORY
    put(estimate.accelerations[estimate.newest], a_WB)
    put(estimate.rates[estimate.newest], rotate(q_WB, w_WB_B))

    P = estimate.covariance
    _apply_transition(P, q_WB, force, dt)  # F P F' is F (F P)', as P is symmetric
    for i in range(STATES):
        for k in range(i):
            P[i, k], P[k, i] = P[k, i], P[i, k]
    _apply_transition(P, q_WB, force, dt)
    for i in range(STATES):
        for k in range(i):  # left alone, rounding's asymmetry ruins the filter in four minutes
            P[i, k] = P[k, i] = 0.5 * (P[i, k] + P[k, i])
    for axis in range(3):
        P[VELOCITY + axis, VELOCITY + axis] += (parameters.accelerometer_noise * dt) ** 2
        P[ATTITUDE + axis, ATTITUDE + axis] += (parameters.gyro_noise * dt) ** 2
        P[ACCELEROMETER_BIAS + axis, ACCELEROMETER_BIAS + axis] += _ACCELEROMETER_DRIFT**2 * dt
        P[GYRO_BIAS + axis, GYRO_BIAS + axis] += _GYRO_DRIFT**2 * dt
    P[DELAY, DELAY] += _DELAY_DRIFT**2 * dt


@kernel
def correct(
    parameters: FilterParameters, estimate: Estimate, p_WM: Vec3, q_WM: Quat, age: float, dt: float
) -> bool:
    """Fuse a pose that arrived `age` seconds ago. Return whether it was believed."""
    q_seen = compose(q_WM, inverse(quat(parameters.q_BM)))
    p_seen = sub(p_WM, rotate(q_seen, vec(parameters.p_BM)))
    if not estimate.ready:
        start_at(parameters, estimate, p_seen, q_seen)
        return True
    back = age + estimate.delay
    if back >= (HISTORY - 1) * dt:
        return False
    p_then, v_then, q_then, w_then = _rewind(estimate, back, dt)
    offset = sub(p_seen, p_then)
    turn = to_rotation_vector(compose(q_seen, inverse(q_then)))
    P = estimate.covariance
    if _is_jump(offset, P, POSITION, _JUMP_DISTANCE) or _is_jump(turn, P, ATTITUDE, _JUMP_ANGLE):
        return False
    for i in range(STATES):
        estimate.error[i] = 0.0
    for axis in range(3):
        by_delay, noise = -v_then[axis], parameters.position_noise
        _fuse(estimate, POSITION + axis, VELOCITY + axis, -back, by_delay, offset[axis], noise)
        by_delay, noise = -w_then[axis], parameters.angle_noise
        _fuse(estimate, ATTITUDE + axis, VELOCITY, 0.0, by_delay, turn[axis], noise)
    error = estimate.error
    for axis in range(3):
        estimate.p_WB[axis] += error[POSITION + axis]
        estimate.v_WB[axis] += error[VELOCITY + axis]
        estimate.accelerometer_bias[axis] += error[ACCELEROMETER_BIAS + axis]
        estimate.gyro_bias[axis] += error[GYRO_BIAS + axis]
    nudge = from_rotation_vector((error[ATTITUDE], error[ATTITUDE + 1], error[ATTITUDE + 2]))
    put_quat(estimate.q_WB, compose(nudge, quat(estimate.q_WB)))
    estimate.delay = clamp(estimate.delay + error[DELAY], 0.0, 0.5 * HISTORY * dt)
    return True


@inlined
def start_at(parameters: FilterParameters, estimate: Estimate, p_WB: Vec3, q_WB: Quat) -> None:
    estimate.ready, estimate.delay = True, parameters.delay
    put(estimate.p_WB, p_WB)
    put_quat(estimate.q_WB, q_WB)
    for i in range(STATES):
        estimate.covariance[i, i] = _INITIAL[i] ** 2


@inlined
def _is_jump(difference: Vec3, P: Array, at: int, allowance: float) -> bool:
    spread = math.sqrt(P[at, at] + P[at + 1, at + 1] + P[at + 2, at + 2])
    return not dot(difference, difference) < (allowance + 5.0 * spread) ** 2


@inlined
def _rewind(estimate: Estimate, back: float, dt: float) -> tuple[Vec3, Vec3, Quat, Vec3]:
    """Return position, velocity, attitude and world-frame rate as they were `back` seconds ago."""
    p, v, turned, index = vec(estimate.p_WB), vec(estimate.v_WB), ZERO, estimate.newest
    while True:
        h = min(back, dt)
        a, w = vec(estimate.accelerations[index]), vec(estimate.rates[index])
        p = add_scaled(p, -h, add_scaled(v, -0.5 * h, a))
        v, turned = add_scaled(v, -h, a), add_scaled(turned, -h, w)
        back, index = back - dt, (index + HISTORY - 1) % HISTORY
        if back <= 0.0:
            # The filter would mistake the noise in a small rate for news of the delay.
            w = w if dot(w, w) > 0.3**2 else ZERO
            v = v if dot(v, v) > 0.2**2 else ZERO
            return p, v, compose(from_rotation_vector(turned), quat(estimate.q_WB)), w


@inlined
def _apply_transition(P: Array, q_WB: Quat, force: Vec3, dt: float) -> None:
    x_B, y_B = rotate(q_WB, (dt, 0.0, 0.0)), rotate(q_WB, (0.0, dt, 0.0))
    z_B = rotate(q_WB, (0.0, 0.0, dt))
    for block in range(0, STATES, WIDTH):
        for axis in range(3):
            row = (POSITION + axis, block)
            store(P, row, load(P, row) + dt * load(P, (VELOCITY + axis, block)))
        for target, bias in ((VELOCITY, ACCELEROMETER_BIAS), (ATTITUDE, GYRO_BIAS)):
            for axis in range(3):
                changed = (
                    load(P, (target + axis, block))
                    - x_B[axis] * load(P, (bias, block))
                    - y_B[axis] * load(P, (bias + 1, block))
                    - z_B[axis] * load(P, (bias + 2, block))
                )
                if target == VELOCITY:
                    second, third = (axis + 1) % 3, (axis + 2) % 3
                    changed = changed + dt * force[third] * load(P, (ATTITUDE + second, block))
                    changed = changed - dt * force[second] * load(P, (ATTITUDE + third, block))
                store(P, (target + axis, block), changed)


@kernel
def _fuse(
    estimate: Estimate,
    seen: int,
    other: int,
    by_other: float,
    by_delay: float,
    innovation: float,
    noise: float,
) -> None:
    """Fuse one number that measures error[seen] + by_other error[other] + by_delay error[DELAY]."""
    P, gain, error = estimate.covariance, estimate.gain, estimate.error
    for block in range(0, STATES, WIDTH):
        row = load(P, (seen, block)) + by_other * load(P, (other, block))
        store(gain, (block,), row + by_delay * load(P, (DELAY, block)))
    per_variance = 1.0 / (gain[seen] + by_other * gain[other] + by_delay * gain[DELAY] + noise**2)
    innovation -= error[seen] + by_other * error[other] + by_delay * error[DELAY]
    for block in range(0, STATES, WIDTH):
        weighted = per_variance * load(gain, (block,))
        store(error, (block,), load(error, (block,)) + innovation * weighted)
        for i in range(STATES):
            store(P, (i, block), load(P, (i, block)) - gain[i] * weighted)
