"""What is known of PX4, in Osprey's frames and on the caller's clock."""

import math
from enum import IntEnum

from common.records import Record
from common.rotations import IDENTITY, Stored4
from common.vectors import Stored3


class Mode(IntEnum):
    UNKNOWN = 0
    OFFBOARD = 1
    LAND = 2
    HOLD = 3
    POSITION = 4
    ALTITUDE = 5
    STABILIZED = 6
    MANUAL = 7
    ACRO = 8
    OTHER = 9


class Landed(IntEnum):
    UNKNOWN = 0
    GROUND = 1
    AIR = 2


# Main and sub mode, from px4_custom_mode.h.
MODE_NUMBERS = {
    Mode.MANUAL: (1, 0),
    Mode.ALTITUDE: (2, 0),
    Mode.POSITION: (3, 0),
    Mode.HOLD: (4, 3),
    Mode.LAND: (4, 6),
    Mode.ACRO: (5, 0),
    Mode.OFFBOARD: (6, 0),
    Mode.STABILIZED: (7, 0),
}
MODES = {numbers: mode for mode, numbers in MODE_NUMBERS.items()}
STICK_MODES = (Mode.POSITION, Mode.ALTITUDE, Mode.STABILIZED, Mode.MANUAL, Mode.ACRO)


class Px4Status(Record):
    heard: float  # when the last valid packet came
    connected: bool
    system: int  # its MAVLink id; 0 until it is found
    boots: int  # reboots noticed
    accelerometer: Stored3  # the mean of the newest samples
    gyro: Stored3
    imu_heard: float
    mode: int
    armed: bool
    failsafe: bool
    killed: bool
    landed: int
    rc_live: bool
    sticks_heard: float
    voltage: float  # NaN where unknown, like the next two
    current: float
    battery: float  # 0 to 1
    p_WB: Stored3  # EKF2's pose
    q_WB: Stored4
    pose_heard: float
    position_valid: bool  # EKF2 is fusing a position, or did until lately


def unknown_status() -> Px4Status:
    return Px4Status.new(
        heard=-math.inf,
        imu_heard=-math.inf,
        sticks_heard=-math.inf,
        pose_heard=-math.inf,
        voltage=math.nan,
        current=math.nan,
        battery=math.nan,
        q_WB=IDENTITY,
    )
