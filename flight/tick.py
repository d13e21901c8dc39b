"""One step of flight: sensors in, commands out. It touches no clock, socket, file or RNG.

The simulator, the service and replay call this very function, so what is measured is what flies.
"""

import math

from arm.gripper import closed_angle, open_angle
from arm.kinematics import joint_angles
from common.kernel import inlined, kernel
from common.rotations import quat, unrotate
from common.vectors import (
    GRAVITY,
    UP,
    ZERO,
    Vec3,
    add,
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
from estimation.filter import STATES, Estimate, correct, filter_parameters, predict
from estimation.observers import observe, observer_parameters
from flight.arm_control import derive_arm_gains, steer_arm
from flight.controller import Gains, derive_gains, position_feedback, steer
from flight.events import (
    BRAKING,
    LINK_TIMEOUT,
    MOCAP_TIMEOUT,
    SINK_RATE,
    is_sinking,
    is_steering,
    supervise,
)
from flight.grip import follow_cues
from flight.reference import Purpose, Reference, setpoint_at, time_left
from flight.signals import TICK_PERIOD, Command, Inputs
from flight.state import Parameters, State
from flight.supervisor import NO_EVENT, Phase, request_in

BATTERY_RESERVE = 0.25
RATE_STEP_TIME = 0.15  # s each way

_ARM_FADE = 0.3  # s over which the arm's correction comes and goes
_STOW_SPEED = 5.0  # rad/s, over all three joints
_MOST_LIFT = 0.35  # rad; more would swing the platform against a landing leg
_THRUST_RAMP = 0.4  # s, before take-off
_CRUISE_SMOOTHING = 0.5  # s
_OVERWEIGHT = 1.5  # times max_payload, since the estimate of a load is rough
_MAX_ACCELERATION, _MAX_RATE = 16.0 * GRAVITY, 35.0  # the ranges of PX4's usual IMUs
_MAX_CATCH_UP = 50  # ticks that the filter makes up after a late one
_REGAINED = 0.1  # m; once mocap is lost in flight, a pose further off than this has jumped


def tick_parameters(vehicle: Vehicle, battery_reserve: float = BATTERY_RESERVE) -> Parameters:
    arm = derive_arm_gains(vehicle, TICK_PERIOD)
    return Parameters.new(
        filter=filter_parameters(vehicle),
        observers=observer_parameters(vehicle),
        gains=derive_gains(vehicle, TICK_PERIOD),
        arm=arm,
        rest=vehicle.arm.rest,
        rest_joints=joint_angles(arm.delta, vehicle.arm.rest),
        stowed_joints=joint_angles(arm.delta, stowed(vehicle)),
        finger_open=open_angle(vehicle.gripper),
        finger_closed=closed_angle(vehicle.gripper),
        max_load=max(_OVERWEIGHT * vehicle.max_payload / vehicle.body.mass, 0.1),
        battery_reserve=battery_reserve,
    )


def stowed(vehicle: Vehicle) -> Vec3:
    """Return where the platform is on the ground: just inside its workspace."""
    return 0.0, 0.0, vehicle.arm.stow_height - 0.001


def initial_state(parameters: Parameters, phase: Phase = Phase.WAITING) -> State:
    """A simulation opens WAITING, in the air with its arm at rest; the service, in PREFLIGHT."""
    state = State.new(phase=phase, cause=NO_EVENT)
    state.cruise_scale = state.disturbances.thrust_scale = 1.0
    state.disturbances.thrust = state.control.thrust = GRAVITY
    state.arm.goals[:] = (
        parameters.rest_joints if phase == Phase.WAITING else parameters.stowed_joints
    )
    return state


@kernel
def tick(
    parameters: Parameters, state: State, inputs: Inputs, plan: Reference, command: Command
) -> None:
    """Advance `state` by TICK_PERIOD and write `command`, which is always finite and in range.

    `plan` is the newest trajectory on offer. It is taken up when it begins, if that is near the
    vehicle; otherwise it is dropped.
    """
    if not math.isfinite(inputs.now):
        inputs.now = state.last_tick + TICK_PERIOD
    _sense(parameters, state, inputs)
    supervise(parameters, state, inputs, plan)
    state.last_tick = inputs.now
    rates, thrust = ZERO, 0.0
    if is_steering(state.phase):
        rates, thrust = _steer_body(parameters, state, inputs.now)
    put(command.rates, rates)
    command.thrust, command.request = thrust, request_in(state.phase)
    _move_arm(parameters, state, inputs, plan)
    put(command.joints, vec(state.arm.goals))
    command.finger = parameters.finger_closed if state.gripping.closed else parameters.finger_open


@inlined
def _sense(parameters: Parameters, state: State, inputs: Inputs) -> None:
    estimate, now = state.estimate, inputs.now
    lost = estimate.ready and now - state.last_pose > MOCAP_TIMEOUT
    if lost and state.phase in (Phase.PREFLIGHT, Phase.PILOT):
        _forget(estimate)
    accelerometer, gyro = vec(inputs.accelerometer), vec(inputs.gyro)
    if norm(accelerometer) < _MAX_ACCELERATION and norm(gyro) < _MAX_RATE:
        state.last_imu = now
    else:
        # Carry on as the last command would have it. The filter takes the biases off again.
        lift = state.disturbances.thrust * state.disturbances.thrust_scale
        accelerometer = add((0.0, 0.0, lift), vec(estimate.accelerometer_bias))
        turning = vec(estimate.w_WB_B) if is_steering(state.phase) else ZERO
        gyro = add(turning, vec(estimate.gyro_bias))
    if estimate.ready:
        periods = (now - state.last_tick) / TICK_PERIOD
        for _ in range(int(min(periods + 0.5, _MAX_CATCH_UP)) if periods > 1.0 else 1):
            predict(parameters.filter, estimate, accelerometer, gyro, TICK_PERIOD)
        if is_steering(state.phase) and state.phase != Phase.SPOOL_UP:
            _observe(parameters, state, now)
    p_WM, q_WM, age = vec(inputs.p_WM), quat(inputs.q_WM), now - inputs.pose_arrived
    is_rotation = abs(q_WM[0] ** 2 + q_WM[1] ** 2 + q_WM[2] ** 2 + q_WM[3] ** 2 - 1.0) < 0.01
    plausible = inputs.has_pose and is_rotation and norm(p_WM) < 1e4 and 0.0 <= age < 1.0
    if lost and estimate.ready:
        # The filter grows ever less sure, and would end by believing a pose that has jumped.
        allowance = _REGAINED + norm(vec(parameters.filter.p_BM))
        plausible = plausible and norm(sub(p_WM, vec(estimate.p_WB))) < allowance
    if plausible and correct(parameters.filter, estimate, p_WM, q_WM, age, TICK_PERIOD):
        state.last_pose = now


@inlined
def _observe(parameters: Parameters, state: State, now: float) -> None:
    disturbances = state.disturbances
    observe(parameters.observers, disturbances, state.estimate, state.control.thrust, TICK_PERIOD)
    if state.phase != Phase.LAND and not is_sinking(state, now):
        change = disturbances.thrust_scale - state.cruise_scale
        state.cruise_scale += change * TICK_PERIOD / _CRUISE_SMOOTHING


@inlined
def _forget(estimate: Estimate) -> None:
    """Start afresh from the next pose."""
    estimate.ready = False
    put(estimate.v_WB, ZERO)
    put(estimate.accelerometer_bias, ZERO)
    put(estimate.gyro_bias, ZERO)
    for row in range(STATES):
        for column in range(STATES):
            estimate.covariance[row, column] = 0.0


@inlined
def _steer_body(parameters: Parameters, state: State, now: float) -> tuple[Vec3, float]:
    gains, estimate, reference = parameters.gains, state.estimate, state.reference
    if state.phase == Phase.SPOOL_UP:
        # No steering against the floor: that would only wind up the autopilot's integrators.
        ramp = clamp(1.0 + (now - reference.begins) / _THRUST_RAMP, 0.0, 1.0)
        return ZERO, ramp * GRAVITY / gains.full_thrust
    if is_sinking(state, now):
        feedback = _sinking_feedback(gains, estimate)
    else:
        feedback = position_feedback(gains, setpoint_at(reference, now), estimate)
    rates, thrust = steer(
        gains, state.control, reference, now, estimate, state.disturbances, feedback, TICK_PERIOD
    )
    step, t = vec(reference.rate_step), now - reference.begins
    if step != ZERO and 0.0 <= t < 2.0 * RATE_STEP_TIME:
        rates = shortened(step if t < RATE_STEP_TIME else scale(-1.0, step), 2.0)
    if not math.isfinite(dot(rates, rates) + thrust):
        state.control.thrust = 0.9 * GRAVITY
        return _levelling_rates(gains, estimate), state.control.thrust / gains.full_thrust
    return rates, thrust


@inlined
def _levelling_rates(gains: Gains, estimate: Estimate) -> Vec3:
    x, y, _ = unrotate(quat(estimate.q_WB), UP)
    return (
        shortened((-gains.attitude[0] * y, gains.attitude[1] * x, 0.0), 3.0)
        if math.isfinite(x + y)
        else ZERO
    )


@inlined
def _move_arm(parameters: Parameters, state: State, inputs: Inputs, plan: Reference) -> None:
    now, reference, phase = inputs.now, state.reference, state.phase
    if phase == Phase.PREFLIGHT and inputs.autopilot.silence < LINK_TIMEOUT:
        state.gripping.closed = False
    follow_cues(state.gripping, reference, now, state.cruise_scale)

    moving = time_left(reference, now) > 0.0
    on_checked_stop = moving and reference.stops > 0 and is_steering(phase)
    fade = TICK_PERIOD / _ARM_FADE * (1.0 if phase == Phase.EXECUTE or on_checked_stop else -1.0)
    state.arm_authority = clamp(state.arm_authority + fade, 0.0, 1.0)
    # Stowed, the fingers clear the floor, whoever lands the vehicle and whatever has failed.
    usable = is_steering(phase) and not (state.arm_failed or is_sinking(state, now))
    parked = reference.parks_arm and not (moving and reference.purpose == Purpose.MANOEUVRE)
    before = vec(state.arm.goals)
    if usable and not parked:
        joints = steer_arm(
            parameters.arm,
            state.arm,
            reference,
            now,
            state.estimate,
            state.arm_authority,
            now - state.gripping.since if state.gripping.closed else 0.0,
            TICK_PERIOD,
        )
        if not math.isfinite(dot(joints, joints)):
            put(state.arm.goals, before)
            put(state.arm.error, ZERO)
    elif phase != Phase.WAITING:
        wanted = usable and plan.serial != state.last_serial and plan.purpose == Purpose.MANOEUVRE
        target = vec(parameters.rest_joints if wanted else parameters.stowed_joints)
        if state.arm_failed:
            target = _lifting(parameters, vec(inputs.servos.joints))
        way = shortened(sub(target, before), _STOW_SPEED * TICK_PERIOD)
        put(state.arm.goals, add(before, way))
        put(state.arm.error, ZERO)
        state.arm_authority = 0.0


@inlined
def _lifting(parameters: Parameters, joints: Vec3) -> Vec3:
    """Return goals with which two legs keep the platform up, though the third has given way."""
    x, y, z = sub(joints, vec(parameters.stowed_joints))
    sag = max(x, y, z) if math.isfinite(x + y + z) else 0.0
    room = parameters.stowed_joints[0] - parameters.arm.delta.joint_min
    lift = clamp(0.5 * sag, 0.0, min(_MOST_LIFT, room))
    return sub(vec(parameters.stowed_joints), (lift, lift, lift))


@inlined
def _sinking_feedback(gains: Gains, estimate: Estimate) -> Vec3:
    """Brake on the IMU's velocity, which stays good long after its position has drifted."""
    error = sub((0.0, 0.0, -SINK_RATE), vec(estimate.v_WB))
    return shortened(scale(0.5 * gains.velocity, error), BRAKING)
