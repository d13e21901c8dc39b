"""Fits thrust, rotor lag, drag and delays to what the IMU felt in flight."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter, savgol_filter
from scipy.spatial.transform import Rotation, Slerp

from arm.grip import Grip
from common.errors import InputError
from common.records import Array
from common.vectors import UP, ZERO
from common.vehicle import Vehicle
from flight.log.motion import Motion
from flight.log.reader import Log
from flight.signals import TICK_PERIOD

# A standard error within this share of its value is good enough, and so is one under a millisecond.
_TOLERANCE, _NEGLIGIBLE = 0.05, 1e-3
_FREE_FLIGHT = ("takeoff", "hover", "execute", "hold", "land")
_CLEAR_OF_FLOOR = 0.1  # m
_SMOOTHING, _SETTLING, _SHORTEST = 21, 40, 200  # ticks
_SUBSTEPS = 5
_GUST, _GUST_TIME = 0.15, 1.0  # N rms and s; guessed for a room
_BIAS = 0.1  # m/s2; guessed
_FRESH_POSE = 0.04  # s
_SPAN = 16  # poses, over which a turn is well above their noise
_LEAST = 1e-4  # of any value


class Estimate(NamedTuple):
    value: float
    error: float  # standard

    @property
    def trusted(self) -> bool:
        return self.error <= max(_TOLERANCE * self.value, _NEGLIGIBLE)


class _Stretch(NamedTuple):
    """Unbroken free flight with an empty, open gripper."""

    t: Array
    thrust: Array  # commanded
    felt_W: Array  # the specific force on the whole vehicle's centre of mass
    v_WB: Array
    R_WB: Array
    turned: Array  # the gyro's integral
    arrivals: Array  # of poses
    turns_seen: Array  # between each pose and the one `_SPAN` later


def fit_vehicle(vehicle: Vehicle, logs: Iterable[Log]) -> dict[str, Estimate]:
    """Return estimates by their keys in the vehicle file. The mass is taken as weighed."""
    stretches = [stretch for log in logs for stretch in _stretches(vehicle, log)]
    if not stretches:
        raise InputError("the logs hold no second of free flight with an empty gripper; fly more")
    forces = {
        "rotors.max_thrust": vehicle.rotors.max_thrust,
        "rotors.lag": vehicle.rotors.lag,
        "body.drag": vehicle.body.drag,
        "autopilot.delay": vehicle.autopilot.delay,
    }
    timing = {"mocap.delay": vehicle.mocap.delay}
    return _fit(partial(_force_misses, vehicle), stretches, forces) | _fit(
        _turn_misses, stretches, timing
    )


def _fit(
    misses: Callable[..., Array], stretches: list[_Stretch], guess: dict[str, float]
) -> dict[str, Estimate]:
    def residuals(x: Array) -> Array:
        return np.concatenate([misses(stretch, *x).ravel() for stretch in stretches])

    start = np.maximum(list(guess.values()), 2 * _LEAST)
    fit = least_squares(residuals, start, bounds=(_LEAST, np.inf), x_scale="jac")
    information = fit.jac.T @ fit.jac + 1e-9 * np.eye(len(start))
    errors = np.sqrt(np.diag(np.linalg.inv(information)) * fit.fun.var())
    return {key: Estimate(float(fit.x[i]), float(errors[i])) for i, key in enumerate(guess)}


def _force_misses(
    vehicle: Vehicle, stretch: _Stretch, max_thrust: float, lag: float, drag: float, delay: float
) -> Array:
    mass, whitening = vehicle.body.mass, _whitening(vehicle)
    lift = 4 * max_thrust * _rotor_output(stretch.thrust, lag, delay)
    miss = stretch.felt_W + (drag * stretch.v_WB - lift[:, None] * stretch.R_WB[..., 2]) / mass
    miss, of_bias = (lfilter(*whitening, a, axis=0)[_SETTLING:] for a in (miss, stretch.R_WB))
    # The accelerometer's bias is another on each flight, but known to be small.
    miss = np.append(miss, ZERO)
    prior = vehicle.imu.accelerometer_noise / _BIAS * np.eye(3)
    of_bias = np.vstack([of_bias.reshape(-1, 3), prior])
    return miss - of_bias @ np.linalg.solve(of_bias.T @ of_bias, of_bias.T @ miss)


def _turn_misses(stretch: _Stretch, delay: float) -> Array:
    exposed = stretch.arrivals - delay
    turned = np.column_stack([np.interp(exposed, stretch.t, axis) for axis in stretch.turned.T])
    return turned[_SPAN:] - turned[:-_SPAN] - stretch.turns_seen


def _stretches(vehicle: Vehicle, log: Log) -> Iterator[_Stretch]:
    motion = Motion(log, slice(None))
    samples = np.asarray(motion.samples)
    inputs, phases = samples["inputs"], samples["phase"]
    flying = [phase for phase in set(phases) if log.name_of("Phase", phase) in _FREE_FLIGHT]
    free = np.isin(phases, flying) & (inputs["servos"]["grip"] == Grip.OPEN)
    free &= motion.p_WB[:, 2] + vehicle.body.foot[2] > _CLEAR_OF_FLOOR
    free &= np.isfinite(inputs["accelerometer"] + inputs["gyro"] + motion.e).all(axis=1)
    rows = np.flatnonzero(free & (samples["pose_age"] < _FRESH_POSE))
    R_BM = Rotation.from_rotvec(vehicle.mocap.rotation_deg, degrees=True)
    for run in np.split(rows, np.flatnonzero(np.diff(motion.t[rows]) > 1.5 * TICK_PERIOD) + 1):
        if len(run) >= _SHORTEST:
            t, R_WB = motion.t[run], motion.R_WB[run]
            hanging = R_WB.apply(motion.e[run] - vehicle.arm.mount * np.array(UP))
            swing = savgol_filter(hanging, _SMOOTHING, 4, deriv=2, delta=TICK_PERIOD, axis=0)
            # The accelerometer gives its mean over the tick that has just ended.
            midway = Slerp(t, R_WB)(np.maximum(t - TICK_PERIOD / 2, t[0]))
            felt_W = midway.apply(inputs["accelerometer"][run])
            believed = run[_SETTLING:][samples["pose_age"][run[_SETTLING:]] == 0.0]
            R_WM = Rotation.from_quat(inputs["q_WM"][believed], scalar_first=True)
            yield _Stretch(
                t,
                samples["command"]["thrust"][run],
                felt_W + vehicle.gripper.mass / vehicle.body.mass * swing,
                samples["v_WB"][run],
                midway.as_matrix(),
                np.cumsum(inputs["gyro"][run], axis=0) * TICK_PERIOD,
                inputs["pose_arrived"][believed],
                R_BM.apply((R_WM[:-_SPAN].inv() * R_WM[_SPAN:]).as_rotvec()),
            )


def _rotor_output(commands: Array, lag: float, delay: float) -> Array:
    """Return the mean over the tick before each command, as the accelerometer reports it."""
    step = TICK_PERIOD / _SUBSTEPS
    change = np.repeat(commands - commands[0], _SUBSTEPS)
    keep = math.exp(-step / lag)
    output = lfilter([0.0, 1 - keep], [1.0, -keep], change)
    middles = np.arange(len(commands)) * TICK_PERIOD - TICK_PERIOD / 2 - delay
    return commands[0] + np.interp(middles, np.arange(len(output)) * step, output)


def _whitening(vehicle: Vehicle) -> tuple[list[float], list[float]]:
    """Return the Kalman filter that takes slow gusts out of a residual, or they pass for drag."""
    memory = math.exp(-TICK_PERIOD / _GUST_TIME)
    fresh = (_GUST / vehicle.body.mass) ** 2 * (1 - memory**2)
    noise = vehicle.imu.accelerometer_noise**2
    half = (noise * (1 - memory**2) - fresh) / 2
    doubt = math.sqrt(half**2 + fresh * noise) - half
    return [1.0, -memory], [1.0, -memory * noise / (doubt + noise)]
