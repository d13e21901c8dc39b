"""The loop's one call into compiled code: the drivers' records in, a tick, and its results out."""

import math

from arm.servos import ArmStatus
from common.kernel import inlined, kernel
from common.records import Record, Table
from common.rotations import Quat, Stored4, compose, inverse, put_quat, quat, rotate
from common.vectors import Stored3, Vec3, put, sub, vec
from flight.px4.status import Mode, Px4Status
from flight.reference import Reference, setpoint_at, time_left
from flight.signals import Authority, Command, Inputs
from flight.state import Parameters, State
from flight.tick import tick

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


class Memory(Record):
    """All that the tick reads and writes."""

    ticks: int
    parameters: Parameters
    state: State
    inputs: Inputs
    plan: Reference
    command: Command


# Phase, request, rates, thrust, joints and finger; then when a believed pose was exposed (or minus
# infinity), and that pose.
Outputs = tuple[int, int, Vec3, float, Vec3, float, float, Vec3, Quat]


@kernel
def cycle(
    memories: Table[Memory],
    px4: Table[Px4Status],
    arm: Table[ArmStatus],
    samples: Table[Sample],
    now: float,
    hold: bool,
    land: bool,
    arrived: float,
    p_WM: Vec3,
    q_WM: Quat,
) -> Outputs:
    """Run one tick, and write the next of `samples`. `arrived` is NaN if no pose has.

    The other tables have one row: Python passes that in a tenth of the time of a bare record.
    """
    memory = memories[0]
    parameters, state, inputs, command = (
        memory.parameters,
        memory.state,
        memory.inputs,
        memory.command,
    )
    inputs.now, inputs.hold, inputs.land = now, hold, land
    inputs.has_pose = not math.isnan(arrived)
    if inputs.has_pose:
        inputs.pose_arrived = min(arrived, now)
        put(inputs.p_WM, p_WM)
        put_quat(inputs.q_WM, q_WM)
    _gather(px4[0], arm[0], inputs)
    tick(parameters, state, inputs, memory.plan, command)
    _write_sample(state, inputs, samples[memory.ticks % len(samples)])
    memory.ticks += 1
    q_WB = compose(quat(inputs.q_WM), inverse(quat(parameters.filter.q_BM)))
    p_WB = sub(p_WM, rotate(q_WB, vec(parameters.filter.p_BM)))
    exposed = inputs.pose_arrived - state.estimate.delay if state.last_pose == now else -math.inf
    rates, thrust, joints = vec(command.rates), command.thrust, vec(command.joints)
    return state.phase, command.request, rates, thrust, joints, command.finger, exposed, p_WB, q_WB


@inlined
def _gather(px4: Px4Status, arm: ArmStatus, inputs: Inputs) -> None:
    now, autopilot = inputs.now, inputs.autopilot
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
    put(inputs.servos.joints, vec(arm.joints))


@inlined
def _write_sample(state: State, inputs: Inputs, sample: Sample) -> None:
    now, estimate, reference = inputs.now, state.estimate, state.reference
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
    for axis in range(4):
        sample.q_WB[axis], sample.q_WM[axis] = estimate.q_WB[axis], inputs.q_WM[axis]
    if reference.segments > 0:
        wanted = setpoint_at(reference, now)
        put(sample.wanted_p_WB, wanted.p)
        sample.wanted_yaw = wanted.yaw
