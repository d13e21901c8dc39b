"""Fits thrust, rotor lag, drag and delays to what the accelerometer felt in flight."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter, savgol_filter

from arm.grip import Grip
from common.errors import InputError
from common.records import Array
from common.vehicle import Vehicle
from flight.log.motion import Motion
from flight.log.reader import Log
from flight.signals import TICK_PERIOD

TOLERANCE = 0.1  # a value whose standard error is a larger share of it is not trusted

_FREE_FLIGHT = ("takeoff", "hover", "execute", "hold", "land")
_CLEAR_OF_FLOOR = 0.1  # m
_SETTLING, _SHORTEST = 40, 200  # ticks
_SUBSTEPS = 5
_GUST, _GUST_TIME = 0.15, 1.0  # N rms and s; guessed for a room


class Estimate(NamedTuple):
    value: float
    error: float  # standard

    @property
    def trusted(self) -> bool:
        return self.error <= TOLERANCE * self.value


class _Stretch(NamedTuple):
    """Unbroken free flight with an empty, open gripper. Vectors are in the body frame."""

    thrust: Array  # commanded
    felt: Array  # the specific force on the whole vehicle's centre of mass
    velocity: Array
    mocap_delay: Array


def fit_vehicle(vehicle: Vehicle, logs: Iterable[Log]) -> dict[str, Estimate]:
    """Return estimates by their keys in the vehicle file. The mass is taken as weighed."""
    stretches = [stretch for log in logs for stretch in _stretches(vehicle, log)]
    if not stretches:
        raise InputError("the logs hold no second of free flight with an empty gripper; fly more")
    mass, whitening = vehicle.body.mass, _whitening(vehicle)

    def residuals(x: Array) -> Array:
        max_thrust, lag, drag, delay, *bias_xy = x
        parts = []
        for stretch in stretches:
            miss = stretch.felt + drag / mass * stretch.velocity - [*bias_xy, 0.0]
            miss[:, 2] -= 4 * max_thrust / mass * _rotor_output(stretch.thrust, lag, delay)
            parts.append(lfilter(*whitening, miss, axis=0)[_SETTLING:].ravel())
        return np.concatenate(parts)

    rotors = vehicle.rotors
    guess = {
        "rotors.max_thrust": rotors.max_thrust,
        "rotors.lag": rotors.lag,
        "body.drag": vehicle.body.drag,
        "autopilot.delay": vehicle.autopilot.delay,
    }
    bounds = [0.0, 1e-3, 0.0, 0.0, -np.inf, -np.inf], np.inf
    start = np.maximum([*guess.values(), 0.0, 0.0], 2e-3)
    fit = least_squares(residuals, start, bounds=bounds, x_scale="jac")
    information = fit.jac.T @ fit.jac + 1e-9 * np.eye(len(start))
    errors = np.sqrt(np.diag(np.linalg.inv(information)) * fit.fun.var())
    estimates = {key: Estimate(float(fit.x[i]), float(errors[i])) for i, key in enumerate(guess)}
    # The flight's own filter estimates this one, and has settled by the second half.
    delays = np.concatenate([stretch.mocap_delay for stretch in stretches])
    settled = delays[len(delays) // 2 :]
    return estimates | {"mocap.delay": Estimate(float(np.median(settled)), float(settled.std()))}


def _stretches(vehicle: Vehicle, log: Log) -> Iterator[_Stretch]:
    motion = Motion(log, slice(None))
    samples = np.asarray(motion.samples)
    inputs, phases = samples["inputs"], samples["phase"]
    flying = [phase for phase in set(phases) if log.name_of("Phase", phase) in _FREE_FLIGHT]
    free = np.isin(phases, flying) & (inputs["servos"]["grip"] == Grip.OPEN)
    free &= motion.p_WB[:, 2] + vehicle.body.foot[2] > _CLEAR_OF_FLOOR
    rows = np.flatnonzero(free)
    for run in np.split(rows, np.flatnonzero(np.diff(log.ticks.numbers[rows]) != 1) + 1):
        if len(run) >= _SHORTEST:
            swing = savgol_filter(motion.e[run], 11, 3, deriv=2, delta=TICK_PERIOD, axis=0)
            yield _Stretch(
                samples["command"]["thrust"][run],
                inputs["accelerometer"][run] + vehicle.gripper.mass / vehicle.body.mass * swing,
                motion.R_WB[run].apply(samples["v_WB"][run], inverse=True),
                samples["mocap_delay"][run],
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
