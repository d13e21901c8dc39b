"""The kernels either side of the tick: drivers' records into its inputs, and its results out."""

import math

from arm.servos import ArmStatus
from common.kernel import kernel
from common.records import Record, Table
from common.rotations import Quat, Stored4, compose, inverse, put_quat, quat, rotate
from common.vectors import Stored3, Vec3, put, sub, vec
from flight.px4.status import Mode, Px4Status
from flight.reference import setpoint_at, time_left
from flight.signals import Authority, Command, Inputs
from flight.state import Parameters, State

_STALE_IMU = 0.03  # s; after this the tick does better on its own model
_NEVER = 1e6  # s; finite, for the log's JSON
_UNKNOWN = (math.nan,) * 3


class Sample(Record):
    """One tick, as the operator's process sees it."""

    now: float
    phase: int
    cause: int
    serial: int  # of the plan being flown
    time_left: float  # s until the reference comes to rest
    pose_age: float  # s since a pose was believed
    pose_refused: bool
    gripping: bool
    grip: int
    p_WB: Stored3
    v_WB: Stored3
    q_WB: Stored4
    gyro: Stored3
    accelerometer: Stored3
    q_WM: Stored4  # the newest that mocap has sent, believed or not
    mocap_delay: float
    thrust_scale: float
    wanted_p_WB: Stored3
    wanted_yaw: float
    rates: Stored3


@kernel
def gather(
    now: float, px4: Px4Status, arm: ArmStatus, hold: bool, land: bool, inputs: Inputs
) -> None:
    inputs.now, inputs.has_pose, inputs.hold, inputs.land = now, False, hold, land
    autopilot = inputs.autopilot
    autopilot.silence = min(now - px4.imu_heard, _NEVER) if px4.mode != Mode.UNKNOWN else _NEVER
    fresh = autopilot.silence < _STALE_IMU
    put(inputs.accelerometer, vec(px4.accelerometer) if fresh else _UNKNOWN)
    put(inputs.gyro, vec(px4.gyro) if fresh else _UNKNOWN)
    autopilot.battery_used = 1.0 - px4.battery if math.isfinite(px4.battery) else 0.0
    if not px4.armed:
        autopilot.authority = Authority.DISARMED.value
    elif px4.killed:
        autopilot.authority = Authority.KILLED.value
    elif px4.failsafe:
        autopilot.authority = Authority.FAILSAFE.value
    elif px4.mode == Mode.OFFBOARD:
        autopilot.authority = Authority.OFFBOARD.value
    else:
        autopilot.authority = Authority.PILOT.value
    inputs.servos.fault, inputs.servos.grip = (arm.silent | arm.faulted) != 0, arm.grip


@kernel
def gather_pose(arrived: float, p_WM: Vec3, q_WM: Quat, inputs: Inputs) -> None:
    inputs.has_pose, inputs.pose_arrived = True, min(arrived, inputs.now)
    put(inputs.p_WM, p_WM)
    put_quat(inputs.q_WM, q_WM)


@kernel
def believed_pose(parameters: Parameters, state: State, inputs: Inputs) -> tuple[float, Vec3, Quat]:
    """Return when this tick's pose was exposed (never, if it was refused), and the body's pose."""
    q_WB = compose(quat(inputs.q_WM), inverse(quat(parameters.filter.q_BM)))
    p_WB = sub(vec(inputs.p_WM), rotate(q_WB, vec(parameters.filter.p_BM)))
    believed = state.last_pose == inputs.now
    return inputs.pose_arrived - state.estimate.delay if believed else -math.inf, p_WB, q_WB


@kernel
def scatter(
    state: State, inputs: Inputs, command: Command, samples: Table[Sample], index: int
) -> tuple[int, int, Vec3, float, Vec3, float]:
    """Write a sample. Return the phase and the command as Python's own numbers."""
    now, sample, estimate, reference = inputs.now, samples[index], state.estimate, state.reference
    sample.now, sample.phase, sample.cause = now, state.phase, state.cause
    sample.serial, sample.time_left = reference.serial, time_left(reference, now)
    sample.pose_age = now - state.last_pose if estimate.ready else _NEVER
    sample.pose_refused = inputs.has_pose and state.last_pose != now
    sample.gripping, sample.grip = state.gripping.closed, inputs.servos.grip
    sample.mocap_delay, sample.thrust_scale = estimate.delay, state.cruise_scale
    put(sample.p_WB, vec(estimate.p_WB))
    put(sample.v_WB, vec(estimate.v_WB))
    put(sample.gyro, vec(inputs.gyro))
    put(sample.accelerometer, vec(inputs.accelerometer))
    put(sample.rates, vec(command.rates))
    for axis in range(4):
        sample.q_WB[axis], sample.q_WM[axis] = estimate.q_WB[axis], inputs.q_WM[axis]
    if reference.segments > 0:
        wanted = setpoint_at(reference, now)
        put(sample.wanted_p_WB, wanted.p)
        sample.wanted_yaw = wanted.yaw
    rates, joints = vec(command.rates), vec(command.joints)
    return state.phase, command.request, rates, command.thrust, joints, command.finger
