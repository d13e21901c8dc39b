"""What the log keeps of each tick."""

from common.kernel import kernel
from common.records import Record, Table
from common.rotations import Stored4
from common.vectors import Stored3, put, vec
from flight.reference import Reference, setpoint_at
from flight.signals import Command, Inputs
from flight.state import State


class Sample(Record):
    inputs: Inputs
    command: Command
    phase: int
    cause: int  # the Event that led to the phase
    serial: int  # of the plan being flown
    located: bool  # whether there is an estimate
    pose_age: float  # s since a pose was believed
    p_WB: Stored3  # the estimate
    v_WB: Stored3
    q_WB: Stored4
    w_WB_B: Stored3
    thrust_scale: float
    mocap_delay: float
    wanted_p_WB: Stored3  # the reference
    wanted_a_WB: Stored3
    wanted_e: Stored3
    wanted_yaw: float


@kernel
def take_sample(
    states: Table[State],
    received: Table[Inputs],
    plans: Table[Reference],
    commands: Table[Command],
    out: Table[Sample],
) -> tuple[float, int]:
    """Write `out[0]`. Return the time and the plan's serial, which Python is slow to look up.

    Each table has one row: Python passes that in a tenth of the time of a bare record.
    """
    state, inputs, plan, command = states[0], received[0], plans[0], commands[0]
    sample, estimate = out[0], state.estimate
    sample.inputs, sample.command = inputs, command
    sample.phase, sample.cause, sample.serial = state.phase, state.cause, state.reference.serial
    sample.located, sample.pose_age = estimate.ready, inputs.now - state.last_pose
    put(sample.p_WB, vec(estimate.p_WB))
    put(sample.v_WB, vec(estimate.v_WB))
    put(sample.w_WB_B, vec(estimate.w_WB_B))
    for index in range(4):
        sample.q_WB[index] = estimate.q_WB[index]
    sample.thrust_scale, sample.mocap_delay = state.disturbances.thrust_scale, estimate.delay
    if state.reference.segments > 0:
        wanted = setpoint_at(state.reference, inputs.now)
        put(sample.wanted_p_WB, wanted.p)
        put(sample.wanted_a_WB, wanted.a)
        put(sample.wanted_e, wanted.e)
        sample.wanted_yaw = wanted.yaw
    return inputs.now, plan.serial
