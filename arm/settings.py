"""How the servos are wired, and how their ticks map to joint angles."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec

from arm.registers import BAUD_RATES, TICKS_PER_RADIAN
from common.errors import InputError
from common.rewriting import replace_text
from common.settings import Positive, Settings, read_settings

SERVO_NAMES = ("leg 1", "leg 2", "leg 3", "gripper")
GRIPPER = 3  # its place in every list of four

ServoId = Annotated[int, msgspec.Meta(ge=0, le=252)]
Sign = Literal[-1, 1]


class ServoSettings(Settings, frozen=True):
    port: str
    calibration: str = ""  # the file that `arm calibrate` writes
    baud: int = 1_000_000
    ids: tuple[ServoId, ServoId, ServoId, ServoId] = (1, 2, 3, 4)
    grip_current: Positive = 0.5  # A
    watchdog: Annotated[float, msgspec.Meta(ge=0.04, le=2.5)] = 0.1  # s

    def __post_init__(self) -> None:
        if len(set(self.ids)) < len(self.ids):
            raise InputError(f"servos.ids is {list(self.ids)}; give each servo its own")
        # Anything slower cannot carry a cycle's 180 bytes within a tick.
        if self.baud not in (fast := BAUD_RATES[3:]):
            raise InputError(f"servos.baud is {self.baud}; use one of: {', '.join(map(str, fast))}")

    def label(self, index: int) -> str:
        return f"the {SERVO_NAMES[index]} servo (ID {self.ids[index]})"


class ArmCalibration(Settings, frozen=True):
    zero: tuple[float, float, float, float]  # ticks with upper arms level and fingers hanging
    direction: tuple[Sign, Sign, Sign, Sign]  # 1 where ticks rise as an arm lowers or fingers open
    finger_ratio: Positive = 1.0  # turns of the gripper's servo for each turn of a finger

    @property
    def slopes(self) -> list[float]:
        """Ticks for each radian of a joint."""
        ratios = (1.0, 1.0, 1.0, self.finger_ratio)
        return [TICKS_PER_RADIAN * d * r for d, r in zip(self.direction, ratios, strict=True)]

    def ticks(self, index: int, angle: float) -> int:
        return round(self.zero[index] + self.slopes[index] * angle)

    def angle(self, index: int, ticks: float) -> float:
        return (ticks - self.zero[index]) / self.slopes[index]


NOMINAL_CALIBRATION = ArmCalibration(zero=(2048.0, 2048.0, 2048.0, 2048.0), direction=(1, 1, 1, 1))


def load_calibration(path: str | Path) -> ArmCalibration:
    if not Path(path).is_file():
        raise InputError(f"no calibration file at {str(path)!r}; `arm calibrate` writes it")
    return read_settings(path, ArmCalibration)


def write_calibration(path: str | Path, calibration: ArmCalibration) -> None:
    replace_text(
        Path(path),
        "# Written by `arm calibrate`. Each list is legs 1 to 3, then the gripper.\n"
        f"zero = {[round(float(ticks), 1) for ticks in calibration.zero]}\n"
        f"direction = {list(calibration.direction)}\n"
        f"finger_ratio = {calibration.finger_ratio:.4f}\n",
    )
