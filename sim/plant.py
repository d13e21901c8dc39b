"""What an episode and a physics engine exchange at each step."""

from typing import Annotated

from common.records import Array, Record
from common.rotations import Stored4
from common.vectors import Stored3
from flight.tick import TICK_PERIOD

MAX_HANDLED = 16
STEPS_PER_TICK = 3
STEPS_PER_POSE = 5  # motion capture runs at 120 Hz
STEP = TICK_PERIOD / STEPS_PER_TICK


class Plant(Record):
    p_WB: Stored3
    q_WB: Stored4
    v_WB: Stored3
    w_WB_B: Stored3
    joints: Stored3
    e: Stored3
    fingers: Stored3
    objects: Annotated[Array, MAX_HANDLED, 7]  # position and attitude of each that may be touched
    target: int  # the one in hand or next to be; the episode sets it
    p_WO: Stored3  # the target's
    q_WO: Stored4
    fingers_on_object: int
    brush_force: float  # N; the most that any finger puts on what an object stands on
    struck: bool  # the vehicle touches anything else


class Drive(Record):
    force_W: Stored3  # at the body origin
    torque_B: Stored3
    joints: Stored3  # servo goals
    finger: float
