"""What an episode and a physics engine exchange at each step."""

from common.records import Record
from common.rotations import Stored4
from common.vectors import Stored3
from flight.tick import TICK_PERIOD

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
    p_WO: Stored3  # the object to grasp
    q_WO: Stored4
    fingers_on_object: int
    brush_force: float  # N; the most that any finger puts on the object's support
    struck: bool  # the vehicle touches anything else


class Drive(Record):
    force_W: Stored3  # at the body origin
    torque_B: Stored3
    joints: Stored3  # servo goals
    finger: float
