"""What the safety check can find wrong with a trajectory."""

from enum import IntEnum

from common.records import Record


class Fault(IntEnum):
    NONE = 0
    NOT_FINITE = 1
    SPEED = 2
    THRUST_MIN = 3
    THRUST_MAX = 4
    TILT_RATE = 5
    ARM_SPEED = 6
    ARM_WORKSPACE = 7
    MIN_SPEED = 8
    UPSIDE_DOWN = 9
    CLEARANCE = 10
    # A step is not done as asked. The verdict has the amount.
    MISS = 11
    TOOL_VELOCITY = 12
    THRUST_AXIS = 13
    HOLD = 14
    LANDING = 15
    RANGE = 16


class Verdict(Record):
    fault: int
    segment: int
    t: float  # within the segment, where the fault begins
    sphere: int  # for a clearance fault
    solid: int
    task: int  # for a step's fault
    amount: float
    allowed: float
