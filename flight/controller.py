"""Cascaded geometric control of the body: from a reference to body rates and thrust."""

import numpy as np

from common.kernel import inlined, kernel
from common.records import Record
from common.rotations import (
    Quat,
    about_z,
    compose,
    inverse,
    quat,
    rotate,
    specific_thrust,
    tilt,
    to_rotation_vector,
    unrotate,
    yaw_of,
)
from common.vectors import (
    GRAVITY,
    UP,
    Stored3,
    Vec3,
    add,
    add_scaled,
    clamp,
    dot,
    norm,
    scale,
    shortened,
    sub,
    times,
    unit,
    vec,
)
from common.vehicle import Vehicle
from estimation.filter import Estimate
from estimation.observers import Disturbances
from flight.reference import Reference, Setpoint, setpoint_at

_MAX_CORRECTION = 0.6 * GRAVITY  # m/s2 of feedback, so that a large error cannot flip the vehicle
_MIN_LIFT = 0.1 * GRAVITY
_MAX_RATE = 6.0  # rad/s
_MAX_YAW_RATE = 3.0


class Gains(Record):
    position: float  # 1/s2
    velocity: float  # 1/s
    attitude: Stored3  # 1/s
    rate: Stored3  # how much of a rate error is added to the autopilot's own response to it
    rate_lag: Stored3  # s by which the autopilot's rate loop trails its setpoint
    delay: float  # s until a command acts
    rotor_lag: float
    stencil: float  # s either side of an instant, over which the reference is differentiated
    drag: float  # 1/s
    full_thrust: float  # m/s2 at a command of 1


class Control(Record):
    thrust: float  # m/s2, for the nominal vehicle


def derive_gains(vehicle: Vehicle, dt: float) -> Gains:
    """Place each loop a fixed factor below the one inside it, starting from the autopilot's."""
    autopilot, body = vehicle.autopilot, vehicle.body
    authority = np.divide(vehicle.torque_authority, body.inertia)
    rate_lag = (1 + authority * autopilot.rate_d) / (authority * autopilot.rate_p)
    delay = autopilot.delay + dt / 2
    attitude = 0.77 / (np.maximum(rate_lag, vehicle.rotors.lag) + delay)
    natural = 0.3 * attitude[:2].min()
    return Gains.new(
        position=natural**2,
        velocity=1.5 * natural,
        attitude=attitude,
        rate=(0.3, 0.3, 0.3),
        rate_lag=rate_lag,
        delay=delay,
        rotor_lag=vehicle.rotors.lag,
        stencil=vehicle.rotors.lag,
        drag=body.drag / body.mass,
        full_thrust=4 * vehicle.rotors.max_thrust / body.mass,
    )


@kernel
def steer(
    gains: Gains,
    control: Control,
    reference: Reference,
    now: float,
    estimate: Estimate,
    disturbances: Disturbances,
    feedback: Vec3,
    dt: float,
) -> tuple[Vec3, float]:
    """Return the body rates, and the thrust from 0 to 1. `feedback` is an added acceleration."""
    q_WB, extra = quat(estimate.q_WB), sub(feedback, vec(disturbances.force))
    h = gains.stencil
    present = _attitude(gains, setpoint_at(reference, now), extra)
    # The rate loop and the rotors lag, so aim at the rates the reference has by then.
    lead = gains.delay + gains.rate_lag[0]
    rate_now = _reference_rate(gains, reference, now, h, extra)
    rate_ahead = _reference_rate(gains, reference, now + lead, h, extra)
    rates = add(unrotate(q_WB, rate_ahead), times(vec(gains.attitude), _attitude_error(q_WB, present)))
    rate_error = sub(unrotate(q_WB, rate_now), vec(estimate.w_WB_B))
    rates = add(rates, times(vec(gains.rate), rate_error))
    roll, pitch, _ = shortened((rates[0], rates[1], 0.0), _MAX_RATE)

    ahead = setpoint_at(reference, now + gains.delay + gains.rotor_lag)
    alignment = dot(rotate(q_WB, UP), rotate(present, UP))
    wanted = norm(_force(gains, ahead, extra)) * alignment / disturbances.thrust_scale
    control.thrust = clamp(wanted, _MIN_LIFT, gains.full_thrust)
    yaw = clamp(rates[2], -_MAX_YAW_RATE, _MAX_YAW_RATE)
    return (roll, pitch, yaw), control.thrust / gains.full_thrust


@inlined
def position_feedback(gains: Gains, setpoint: Setpoint, estimate: Estimate) -> Vec3:
    pull = scale(gains.position, sub(setpoint.p, vec(estimate.p_WB)))
    damped = add_scaled(pull, gains.velocity, sub(setpoint.v, vec(estimate.v_WB)))
    return shortened(damped, _MAX_CORRECTION)


@inlined
def _force(gains: Gains, setpoint: Setpoint, extra: Vec3) -> Vec3:
    x, y, z = add_scaled(add(specific_thrust(setpoint.a), extra), gains.drag, setpoint.v)
    return x, y, max(z, _MIN_LIFT)


@kernel
def _attitude(gains: Gains, setpoint: Setpoint, extra: Vec3) -> Quat:
    return compose(tilt(unit(_force(gains, setpoint, extra))), about_z(setpoint.yaw))


@kernel
def _reference_rate(gains: Gains, reference: Reference, t: float, h: float, extra: Vec3) -> Vec3:
    """Return the rate of the wanted attitude, in the world frame."""
    before = _attitude(gains, setpoint_at(reference, t - h), extra)
    after = _attitude(gains, setpoint_at(reference, t + h), extra)
    return scale(0.5 / h, to_rotation_vector(compose(after, inverse(before))))


@inlined
def _attitude_error(q_WB: Quat, wanted: Quat) -> Vec3:
    """Return the tilt and the yaw still to go, apart: yaw is slow, and must not delay the tilt."""
    error = compose(inverse(q_WB), wanted)
    roll, pitch, _ = to_rotation_vector(tilt(rotate(error, UP)))
    return roll, pitch, yaw_of(error)
