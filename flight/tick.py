"""One step of flight: sensors in, commands out. It touches no clock, socket, file or RNG.

The simulator calls this very function, so what is measured there is what would fly.
"""

import math

import numpy as np

from arm.gripper import closed_angle, open_angle
from arm.kinematics import joint_angles
from common.kernel import inlined, kernel
from common.records import Record
from common.rotations import Stored4, quat, yaw_of
from common.vectors import (
    GRAVITY,
    ZERO,
    Stored3,
    Vec3,
    clamp,
    dot,
    norm,
    put,
    scale,
    shortened,
    sub,
    vec,
)
from common.vehicle import Vehicle
from estimation.filter import Estimate, FilterParameters, correct, filter_parameters, predict
from estimation.observers import Disturbances, ObserverParameters, observe, observer_parameters
from flight.arm_control import ArmControl, ArmGains, derive_arm_gains, steer_arm
from flight.controller import Control, Gains, derive_gains, position_feedback, steer
from flight.reference import Reference, copy_reference, setpoint_at, write_stop
from flight.supervisor import NO_EVENT, Event, Phase, next_phase

TICK_PERIOD = 0.005  # s

_MOCAP_TIMEOUT = 0.5  # s; the IMU alone drifts a few centimetres in this time
_TRACKING_LIMIT = 0.3  # m from the reference
_BRAKING = 0.4 * GRAVITY
_SINK_RATE = 0.5  # m/s, without motion capture
_ARM_FADE = 0.3  # s over which the arm's correction comes and goes
_MAX_ACCELERATION, _MAX_RATE = 16.0 * GRAVITY, 35.0  # the ranges of PX4's usual IMUs


class Parameters(Record):
    filter: FilterParameters
    observers: ObserverParameters
    gains: Gains
    arm: ArmGains
    rest: Stored3
    finger_open: float
    finger_closed: float


class Inputs(Record):
    now: float  # s, on any steady clock
    accelerometer: Stored3  # means since the last tick, in the body frame
    gyro: Stored3
    has_pose: bool  # whether a pose has arrived since the last tick
    pose_arrived: float  # s, on the same clock
    p_WM: Stored3
    q_WM: Stored4
    hold: bool  # the operator asks to stop


class Command(Record):
    rates: Stored3  # rad/s, in the body frame
    thrust: float  # 0 to 1, in proportion to force
    joints: Stored3
    finger: float


class State(Record):
    phase: int
    cause: int  # the Event that led to it
    last_pose: float  # when one was last believed
    last_serial: int  # of the last plan offered
    gripping: bool
    arm_authority: float
    estimate: Estimate
    disturbances: Disturbances
    control: Control
    arm: ArmControl
    reference: Reference


def tick_parameters(vehicle: Vehicle) -> Parameters:
    return Parameters.new(
        filter=filter_parameters(vehicle),
        observers=observer_parameters(vehicle),
        gains=derive_gains(vehicle, TICK_PERIOD),
        arm=derive_arm_gains(vehicle, TICK_PERIOD),
        rest=vehicle.arm.rest,
        finger_open=open_angle(vehicle.gripper),
        finger_closed=closed_angle(vehicle.gripper),
    )


def initial_state(parameters: Parameters) -> State:
    state = State.new(phase=Phase.WAITING, cause=NO_EVENT)
    state.disturbances.thrust_scale = 1.0
    state.disturbances.thrust = state.control.thrust = GRAVITY
    state.arm.goals = np.array(joint_angles(parameters.arm.delta, vec(parameters.rest)))
    return state


@kernel
def tick(
    parameters: Parameters, state: State, inputs: Inputs, plan: Reference, command: Command
) -> None:
    """Advance `state` by TICK_PERIOD and write `command`, which is always finite and in range.

    `plan` is the newest trajectory on offer. It is taken up when it begins, if that is near the
    vehicle; otherwise it is dropped.
    """
    now, estimate, reference = inputs.now, state.estimate, state.reference
    _sense(parameters, state, inputs)
    _supervise(parameters, state, inputs, plan)
    state.gripping |= state.phase == Phase.EXECUTE and now - reference.begins >= reference.close_at
    command.finger = parameters.finger_closed if state.gripping else parameters.finger_open
    if state.phase == Phase.WAITING:
        put(command.rates, ZERO)
        put(command.joints, vec(state.arm.goals))
        command.thrust = 0.0
        return

    gains = parameters.gains
    if state.phase == Phase.DESCEND:
        feedback = _sinking_feedback(gains, estimate)
    else:
        feedback = position_feedback(gains, setpoint_at(reference, now), estimate)
    rates, thrust = steer(
        gains, state.control, reference, now, estimate, state.disturbances, feedback, TICK_PERIOD
    )
    fade = TICK_PERIOD / _ARM_FADE * (1.0 if state.phase == Phase.EXECUTE else -1.0)
    state.arm_authority = clamp(state.arm_authority + fade, 0.0, 1.0)
    joints = steer_arm(
        parameters.arm, state.arm, reference, now, estimate, state.arm_authority, TICK_PERIOD
    )
    if math.isfinite(dot(rates, rates) + thrust + dot(joints, joints)):
        put(command.joints, joints)
    else:
        rates, thrust = ZERO, 0.9 * GRAVITY / gains.full_thrust
    put(command.rates, rates)
    command.thrust = thrust


@inlined
def _sense(parameters: Parameters, state: State, inputs: Inputs) -> None:
    estimate = state.estimate
    if estimate.ready:
        accelerometer, gyro = vec(inputs.accelerometer), vec(inputs.gyro)
        if not (norm(accelerometer) < _MAX_ACCELERATION and norm(gyro) < _MAX_RATE):
            # Carry on as the last command would have it.
            accelerometer = (0.0, 0.0, state.disturbances.thrust * state.disturbances.thrust_scale)
            gyro = vec(estimate.w_WB_B)
        predict(parameters.filter, estimate, accelerometer, gyro, TICK_PERIOD)
        observe(
            parameters.observers, state.disturbances, estimate, state.control.thrust, TICK_PERIOD
        )
    p_WM, q_WM, age = vec(inputs.p_WM), quat(inputs.q_WM), inputs.now - inputs.pose_arrived
    is_rotation = abs(q_WM[0] ** 2 + q_WM[1] ** 2 + q_WM[2] ** 2 + q_WM[3] ** 2 - 1.0) < 0.01
    plausible = inputs.has_pose and is_rotation and norm(p_WM) < 1e4 and 0.0 <= age < 1.0
    if plausible and correct(parameters.filter, estimate, p_WM, q_WM, age, TICK_PERIOD):
        state.last_pose = inputs.now


@inlined
def _supervise(parameters: Parameters, state: State, inputs: Inputs, plan: Reference) -> None:
    now, estimate, reference = inputs.now, state.estimate, state.reference
    # Early enough for the feed-forward, which looks ahead.
    due = plan.serial != state.last_serial and now + _look_ahead(parameters, state) >= plan.begins
    if due:
        state.last_serial = plan.serial
    events = (
        now - state.last_pose > _MOCAP_TIMEOUT,
        state.phase == Phase.EXECUTE and not _is_near(reference, now, estimate),
        inputs.hold,
        estimate.ready,
        due and 0 < plan.segments <= len(plan.durations) and _is_near(plan, now, estimate),
        now >= reference.begins + reference.duration,
    )
    phase, cause = next_phase(state.phase, events)
    if cause == Event.PLAN_RECEIVED:
        copy_reference(plan, reference)
    elif phase != state.phase and cause != Event.PLAN_FINISHED:
        e = vec(parameters.rest) if state.phase == Phase.WAITING else setpoint_at(reference, now).e
        v = ZERO if phase == Phase.DESCEND else vec(estimate.v_WB)
        write_stop(reference, now, vec(estimate.p_WB), v, e, yaw_of(quat(estimate.q_WB)), _BRAKING)
    if phase != state.phase:
        state.phase, state.cause = phase, cause


@inlined
def _look_ahead(parameters: Parameters, state: State) -> float:
    gains = parameters.gains
    return 0.0 if state.phase == Phase.EXECUTE else gains.delay + gains.rate_lag[0] + gains.stencil


@inlined
def _is_near(reference: Reference, now: float, estimate: Estimate) -> bool:
    return norm(sub(setpoint_at(reference, now).p, vec(estimate.p_WB))) < _TRACKING_LIMIT


@inlined
def _sinking_feedback(gains: Gains, estimate: Estimate) -> Vec3:
    """Brake on the IMU's velocity, which stays good long after its position has drifted."""
    error = sub((0.0, 0.0, -_SINK_RATE), vec(estimate.v_WB))
    return shortened(scale(0.5 * gains.velocity, error), _BRAKING)
