"""What the tick takes in and gives out. Where a field is left at zero, all is well."""

from enum import IntEnum

from common.records import Record
from common.rotations import Stored4
from common.vectors import Stored3

TICK_PERIOD = 0.005  # s


class Authority(IntEnum):
    """Who flies the vehicle, by the autopilot's last heartbeat."""

    OFFBOARD = 0  # armed, and following our setpoints
    DISARMED = 1
    PILOT = 2  # armed, in a mode that someone else chose
    FAILSAFE = 3  # armed, in the autopilot's own failsafe
    KILLED = 4


class Request(IntEnum):
    """What the link is to keep asking of the autopilot."""

    SILENT = 0  # nothing, not even setpoints
    ARM = 1  # setpoints, then offboard mode, then arming
    FLY = 2  # setpoints alone
    DISARM = 3  # setpoints, and disarming once landed


class AutopilotInputs(Record):
    silence: float  # s since the last IMU sample
    authority: int
    battery_used: float  # 0 to 1
    rc_lost: bool


class ServoInputs(Record):
    joints: Stored3
    grip: int  # an arm.grip.Grip
    fault: bool  # one is silent, or reports a hardware error


class Inputs(Record):
    now: float  # s, on any steady clock
    accelerometer: Stored3  # means since the last tick, in the body frame
    gyro: Stored3
    has_pose: bool  # whether a pose has arrived since the last tick
    pose_arrived: float  # s, on the same clock
    p_WM: Stored3
    q_WM: Stored4
    autopilot: AutopilotInputs
    servos: ServoInputs
    hold: bool  # the operator asks to stop
    land: bool
    unattended: bool  # nobody is left to plan a landing
    relieved: bool  # the control loop has failed, and its standby is flying


class Command(Record):
    rates: Stored3  # rad/s, in the body frame
    thrust: float  # 0 to 1, in proportion to force
    joints: Stored3
    finger: float
    request: int
