"""Finds how the tracked rigid body sits on the IMU, from a recording of the vehicle being waved."""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d
from scipy.optimize import minimize_scalar
from scipy.spatial.transform import Rotation, Slerp

from common.errors import InputError
from common.records import Array
from common.vectors import GRAVITY

LONGEST_DELAY = 0.06  # s; what the filter can rewind

_STEP = 0.005  # s
_SMOOTHING = 0.05  # s; keeps a hand's motion, and takes the noise out of second derivatives
_REACH = 6.0  # of that smoothing, in standard deviations
_GAP = 0.05  # s without a sample, round which nothing is used
_LEAST_TIME = 5.0  # s
_LEAST_RATE = 0.3  # rad/s rms, about the axis that was turned least
_WORST_RATE_MISS, _WORST_FORCE_MISS = 0.15, 0.4  # rad/s and m/s2 rms; guessed
_WORST_TILT_DEG = 3.0


class Alignment(NamedTuple):
    offset: Array  # m, from the IMU to the rigid body's origin, in the body frame
    rotation_deg: Array  # of the rigid body in the body frame, as axis times angle
    delay: float  # s
    tilt_deg: float  # of the room's z from true up


def align(imu: Array, poses: Array) -> Alignment:
    """Rows of `imu` are time, accelerometer and gyro; of `poses`, arrival, position and w x y z."""
    poses = poses[np.diff(np.maximum.accumulate(poses[:, 0]), prepend=-np.inf) > 0]
    t = np.arange(max(imu[0, 0], poses[0, 0]), min(imu[-1, 0], poses[-1, 0]), _STEP)
    good = _clear_of_gaps(t, imu[:, 0]) & _clear_of_gaps(t, poses[:, 0])
    if good.sum() * _STEP < _LEAST_TIME:
        raise InputError(
            f"only {good.sum() * _STEP:.1f} s of the recording are free of gaps; "
            "keep your hands off the markers, and record for longer"
        )
    force, gyro = np.hsplit(_resampled(t, imu[:, 0], imu[:, 1:]), 2)
    gyro = _centred(_smoothed(gyro)[good])
    if np.linalg.svd(gyro, compute_uv=False)[-1] / math.sqrt(len(gyro)) < _LEAST_RATE:
        raise InputError("the vehicle turned too little; rock it briskly about all three axes")
    slerp = Slerp(poses[:, 0], Rotation.from_quat(poses[:, 4:], scalar_first=True))

    def attitude(delay: float) -> Rotation:
        return slerp(np.clip(t + delay, poses[0, 0], poses[-1, 0]))

    def match_rates(delay: float) -> tuple[Rotation, float]:
        turns = attitude(delay - _STEP / 2).inv() * attitude(delay + _STEP / 2)
        rates = _centred(_smoothed(turns.as_rotvec() / _STEP)[good])
        R_BM, miss = Rotation.align_vectors(gyro, rates)
        return R_BM, miss / math.sqrt(len(gyro))

    search = minimize_scalar(lambda d: match_rates(d)[1], bounds=(-0.05, 2.5 * LONGEST_DELAY))
    delay, (R_BM, miss) = float(search.x), match_rates(search.x)
    if miss > _WORST_RATE_MISS:
        raise InputError(
            f"motion capture and the gyro disagree by {miss:.2f} rad/s; check that mocap.vehicle "
            "names this vehicle, and that its markers are firm and not symmetric"
        )
    if delay > LONGEST_DELAY:
        raise InputError(
            f"poses arrive {1e3 * delay:.0f} ms late, and {1e3 * LONGEST_DELAY:.0f} is the most; "
            "turn the server's smoothing off, and check the network"
        )
    R_WB = (attitude(delay) * R_BM.inv()).as_matrix()
    p_WM = _resampled(t + delay, poses[:, 0], poses[:, 1:4])
    offset, tilt_deg = _lever_arm(R_WB, p_WM, force, good)
    return Alignment(offset, R_BM.as_rotvec(degrees=True), max(delay, 0.0), tilt_deg)


def _lever_arm(R_WB: Array, p_WM: Array, force: Array, good: Array) -> tuple[Array, float]:
    """Solve p_WM'' - R force = R'' offset - R bias + gravity, which is linear in all three."""
    seen = _smoothed(_centred(p_WM), order=2) - _smoothed(np.einsum("nij,nj->ni", R_WB, force))
    terms = _smoothed(R_WB, order=2), -_smoothed(R_WB), np.broadcast_to(np.eye(3), R_WB.shape)
    design, seen = np.concatenate(terms, axis=2)[good].reshape(-1, 9), seen[good].ravel()
    solution = np.linalg.lstsq(design, seen)[0]
    miss, gravity = math.sqrt(3 * np.mean((design @ solution - seen) ** 2)), solution[6:]
    if miss > _WORST_FORCE_MISS or abs(np.linalg.norm(gravity) - GRAVITY) > 0.1 * GRAVITY:
        raise InputError(
            f"motion capture and the accelerometer disagree by {miss:.2f} m/s2; "
            "check mocap.scale, and calibrate PX4's accelerometer"
        )
    tilt_deg = math.degrees(math.atan2(math.hypot(*gravity[:2]), -gravity[2]))
    if tilt_deg > _WORST_TILT_DEG:
        raise InputError(
            f"the room's z is {tilt_deg:.0f} degrees from up; "
            "correct mocap.axes, or set the server's ground plane again"
        )
    return solution[:3], tilt_deg


def _clear_of_gaps(t: Array, sampled: Array) -> Array:
    dense = np.diff(sampled, append=np.inf)[np.searchsorted(sampled, t, side="right") - 1] < _GAP
    width = round(2 * (_REACH * _SMOOTHING + LONGEST_DELAY) / _STEP)
    return minimum_filter1d(dense, width, mode="constant")


def _resampled(t: Array, sampled: Array, values: Array) -> Array:
    return np.column_stack([np.interp(t, sampled, column) for column in values.T])


def _smoothed(values: Array, order: int = 0) -> Array:
    sigma = _SMOOTHING / _STEP
    return gaussian_filter1d(values, sigma, axis=0, order=order, truncate=_REACH) / _STEP**order


def _centred(values: Array) -> Array:
    return values - values.mean(axis=0)
