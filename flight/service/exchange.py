"""The loop's one call into compiled code: the drivers' records in, a tick, and its results out."""

import math

from arm.servos import ArmStatus
from common.kernel import inlined, kernel
from common.records import Record, Table
from common.rotations import Quat, compose, inverse, put_quat, quat, rotate
from common.vectors import Vec3, put, sub, vec
from flight.px4.status import Mode, Px4Status
from flight.reference import Reference
from flight.sample import NEVER, Sample, write_sample
from flight.signals import Authority, Command, Inputs
from flight.state import Parameters, State
from flight.tick import tick

_STALE_IMU = 0.03  # s; after this the tick does better on its own model
_UNKNOWN = (math.nan,) * 3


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
    write_sample(state, inputs, command, samples[memory.ticks % len(samples)])
    memory.ticks += 1
    q_WB = compose(quat(inputs.q_WM), inverse(quat(parameters.filter.q_BM)))
    p_WB = sub(p_WM, rotate(q_WB, vec(parameters.filter.p_BM)))
    exposed = inputs.pose_arrived - state.estimate.delay if state.last_pose == now else -math.inf
    rates, thrust, joints = vec(command.rates), command.thrust, vec(command.joints)
    return state.phase, command.request, rates, thrust, joints, command.finger, exposed, p_WB, q_WB


@inlined
def _gather(px4: Px4Status, arm: ArmStatus, inputs: Inputs) -> None:
    now, autopilot = inputs.now, inputs.autopilot
    autopilot.silence = min(now - px4.imu_heard, NEVER) if px4.mode != Mode.UNKNOWN else NEVER
    fresh = autopilot.silence < _STALE_IMU
    put(inputs.accelerometer, vec(px4.accelerometer) if fresh else _UNKNOWN)
    put(inputs.gyro, vec(px4.gyro) if fresh else _UNKNOWN)
    autopilot.battery_used = 1.0 - px4.battery if math.isfinite(px4.battery) else 0.0
    autopilot.rc_lost = not px4.rc_live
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
