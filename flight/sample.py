"""One tick, as the log keeps it and the operator's process sees it."""

from common.kernel import inlined, kernel
from common.records import Record, Table
from common.rotations import Stored4, put_quat, quat
from common.vectors import Stored3, put, vec
from flight.reference import Reference, setpoint_at, time_left
from flight.signals import Command, Inputs
from flight.state import State

NEVER = 1e6  # s; finite, for the log's JSON


class Sample(Record):
    inputs: Inputs
    command: Command
    phase: int
    cause: int  # the Event that led to the phase
    serial: int  # of the plan being flown
    time_left: float  # s until it comes to rest
    gripping: bool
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


@inlined
def write_sample(state: State, inputs: Inputs, command: Command, sample: Sample) -> None:
    now, estimate, reference = inputs.now, state.estimate, state.reference
    sample.inputs, sample.command = inputs, command
    sample.phase, sample.cause, sample.serial = state.phase, state.cause, reference.serial
    sample.time_left, sample.gripping = time_left(reference, now), state.gripping.closed
    sample.located = estimate.ready
    sample.pose_age = now - state.last_pose if estimate.ready else NEVER
    put(sample.p_WB, vec(estimate.p_WB))
    put(sample.v_WB, vec(estimate.v_WB))
    put(sample.w_WB_B, vec(estimate.w_WB_B))
    put_quat(sample.q_WB, quat(estimate.q_WB))
    sample.thrust_scale, sample.mocap_delay = state.disturbances.thrust_scale, estimate.delay
    if reference.segments > 0:
        wanted = setpoint_at(reference, now)
        put(sample.wanted_p_WB, wanted.p)
        put(sample.wanted_a_WB, wanted.a)
        put(sample.wanted_e, wanted.e)
        sample.wanted_yaw = wanted.yaw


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
    write_sample(states[0], received[0], commands[0], out[0])
    return received[0].now, plans[0].serial
