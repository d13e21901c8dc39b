"""The control table of the Dynamixel X series, and what differs between its models."""

import math
import struct
from typing import NamedTuple

TICKS_PER_TURN = 4096
TICKS_PER_RADIAN = TICKS_PER_TURN / math.tau
WATCHDOG_UNIT = 0.02  # s
WATCHDOG_TRIPPED = -1
FULL_LOAD = 1000  # what a model without a current sensor reports at stall
POSITION_MODE, CURRENT_LIMITED_MODE = 3, 5
BAUD_RATES = (9600, 57_600, 115_200, 1_000_000, 2_000_000, 3_000_000, 4_000_000)  # by their code


class Register(NamedTuple):
    address: int
    code: str  # for `struct`

    @property
    def size(self) -> int:
        return struct.calcsize(self.code)

    def pack(self, value: int) -> bytes:
        return struct.pack(self.code, value)

    def unpack(self, data: bytes | bytearray, at: int = 0) -> int:
        return struct.unpack_from(self.code, data, at)[0]


MODEL = Register(0, "<H")
FIRMWARE = Register(6, "<B")
ID = Register(7, "<B")
BAUD = Register(8, "<B")
RETURN_DELAY = Register(9, "<B")
DRIVE_MODE = Register(10, "<B")
MODE = Register(11, "<B")
HOMING_OFFSET = Register(20, "<i")
CURRENT_LIMIT = Register(38, "<H")
MAX_POSITION = Register(48, "<i")
MIN_POSITION = Register(52, "<i")
TORQUE = Register(64, "<B")  # what comes before it is EEPROM, writable only with torque off
HARDWARE_ERROR = Register(70, "<B")
WATCHDOG = Register(98, "<b")
GOAL_CURRENT = Register(102, "<h")
PROFILE_ACCELERATION = Register(108, "<i")
PROFILE_VELOCITY = Register(112, "<i")
GOAL_POSITION = Register(116, "<i")
CURRENT = Register(126, "<h")
POSITION = Register(132, "<i")
VOLTAGE = Register(144, "<H")  # 0.1 V
TEMPERATURE = Register(146, "<B")  # degrees C

# The two blocks that flight reads, each in one piece.
MOTION = struct.Struct("<h4xi8xHB")  # CURRENT, POSITION, VOLTAGE, TEMPERATURE
HEALTH = struct.Struct("<B5xB27xb")  # TORQUE, HARDWARE_ERROR, WATCHDOG

OVERLOAD = 0x20
_HARDWARE_ERRORS = {
    0x01: "supply voltage out of range (check the regulator)",
    0x04: "overheated (let it cool)",
    0x08: "encoder fault (replace it)",
    0x10: "electrical fault (check the supply and cable)",
    OVERLOAD: "overloaded (free whatever blocks it)",
}


class Model(NamedTuple):
    name: str
    amperes_per_unit: float  # 0 where it senses no current, and so cannot limit it


MODELS = {
    1020: Model("XM430-W350", 0.00269),
    1030: Model("XM430-W210", 0.00269),
    1060: Model("XL430-W250", 0.0),
    1070: Model("XC430-W150", 0.0),
    1080: Model("XC430-W240", 0.0),
    1190: Model("XL330-M077", 0.001),
    1200: Model("XL330-M288", 0.001),
    1210: Model("XC330-T181", 0.001),
    1220: Model("XC330-T288", 0.001),
    1230: Model("XC330-M181", 0.001),
    1240: Model("XC330-M288", 0.001),
}


def describe_errors(bits: int) -> str:
    """Return what is wrong with a servo that has shut down, and the remedy."""
    causes = [text for bit, text in _HARDWARE_ERRORS.items() if bits & bit]
    return f"{', '.join(causes) or 'lost its torque'}; then power the servos off and on"
