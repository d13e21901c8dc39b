"""Keeps the tool on its planned path in the world, whatever error the body has."""

from arm.kinematics import Delta, build_delta, into_workspace, joint_angles
from common.kernel import kernel
from common.records import Record
from common.rotations import (
    flat_attitude,
    quat,
    rotate,
    unrotate,
)
from common.vectors import Stored3, Vec3, add, add_scaled, clamp, put, scale, shortened, sub, vec
from common.vehicle import Vehicle
from estimation.filter import Estimate
from flight.reference import Reference, setpoint_at

_LOADING = 0.12  # s from the command to close until the arm begins to bear the object


class ArmGains(Record):
    delta: Delta
    tool_drop: float
    lead: float  # s by which a joint trails its goal
    max_correction: float  # m
    smoothing: float  # s; of the tool's error rate, which carries the gyro's noise
    max_step: float  # rad/s that a goal may move


class ArmControl(Record):
    error: Stored3
    goals: Stored3


def derive_arm_gains(vehicle: Vehicle, dt: float) -> ArmGains:
    servo = vehicle.arm.servo
    return ArmGains.new(
        delta=build_delta(vehicle.arm),
        tool_drop=vehicle.tool_drop,
        lead=servo.damping / servo.stiffness + servo.delay + dt / 2,
        max_correction=0.6 * vehicle.arm.max_sweep,
        smoothing=0.02,
        max_step=2.0 * servo.free_speed,
    )


@kernel
def steer_arm(
    gains: ArmGains,
    control: ArmControl,
    reference: Reference,
    now: float,
    estimate: Estimate,
    authority: float,
    gripped_for: float,
    dt: float,
) -> Vec3:
    """Return the joint goals. `authority`, from 0 to 1, is how much of the error to cancel."""
    planned = setpoint_at(reference, now)
    hanging = sub(planned.e, (0.0, 0.0, gains.tool_drop))
    tool_W = add(planned.p, rotate(flat_attitude(planned.a, planned.yaw), hanging))
    error = sub(unrotate(quat(estimate.q_WB), sub(tool_W, vec(estimate.p_WB))), hanging)
    error = shortened(error, gains.max_correction)
    # The difference between the error and a lagging copy of it gives its rate.
    rate = scale(1.0 / (gains.smoothing + dt), sub(error, vec(control.error)))
    put(control.error, add_scaled(vec(control.error), dt, rate))
    # A swung payload rocks the body, and running ahead of that error would feed the rocking.
    loaded = clamp((gripped_for - _LOADING) / _LOADING, 0.0, 1.0)
    coming = shortened(add_scaled(error, (1.0 - loaded) * gains.lead, rate), gains.max_correction)

    e = add_scaled(setpoint_at(reference, now + gains.lead).e, authority, coming)
    wanted = joint_angles(gains.delta, into_workspace(gains.delta, e))
    for leg in range(3):
        step = clamp(wanted[leg] - control.goals[leg], -gains.max_step * dt, gains.max_step * dt)
        goal = control.goals[leg] + step
        control.goals[leg] = clamp(goal, gains.delta.joint_min, gains.delta.joint_max)
    return vec(control.goals)
