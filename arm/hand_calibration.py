"""Finds each servo's zero and direction from poses that the user holds by hand."""

import math
from collections.abc import Callable
from contextlib import closing
from typing import Any

from arm import registers as reg
from arm.bus import Bus
from arm.gripper import closed_angle, open_angle
from arm.settings import GRIPPER, ArmCalibration, ServoSettings
from arm.startup import set_mode, tick_ranges
from common.errors import InputError
from common.vehicle import Vehicle

_LEAST_TURN_DEG, _MOST_TURN_DEG = 15, 110  # of an upper arm, lowered by eye
_LEAST_RATIO = 0.2  # of the gripper servo's turn to a finger's


def calibrate_by_hand(
    settings: ServoSettings, vehicle: Vehicle, ask: Callable[[str], object]
) -> ArmCalibration:
    """`ask` shows an instruction, and returns once it has been followed."""
    gripper = vehicle.gripper
    with closing(Bus(settings.port, settings.baud)) as bus:

        def read_after(instruction: str) -> list[int]:
            ask(instruction)
            return [bus.read(servo_id, reg.POSITION) for servo_id in settings.ids]

        read_after("Take the propellers off and support the arm: it will go limp.")
        for index, servo_id in enumerate(settings.ids):
            set_mode(bus, settings, index)
            bus.write(servo_id, reg.TORQUE, 0)
        level = read_after("Hold all three upper arms level with the frame.")
        lowered = read_after("Pull the platform straight down, lowering them by about 45 degrees.")
        opened = read_after(f"Open the fingers until {1e3 * gripper.opening:g} mm fits between.")
        closed = read_after("Close the fingers until their tips almost touch.")

    turns = [_turn(level[leg], lowered[leg]) for leg in range(3)]
    for leg, turn in enumerate(turns):
        if not _LEAST_TURN_DEG < (degrees := math.degrees(abs(turn))) < _MOST_TURN_DEG:
            raise InputError(
                f"{settings.label(leg)} turned {degrees:.0f} degrees as the arm was lowered; "
                "check servos.ids, and try again"
            )
    turns.append(_turn(closed[GRIPPER], opened[GRIPPER]))
    ratio = turns[GRIPPER] / (open_angle(gripper) - closed_angle(gripper))
    if abs(ratio) < _LEAST_RATIO:
        raise InputError(
            f"{settings.label(GRIPPER)} hardly turned as the fingers closed; "
            "check servos.ids, and try again, turning its horn if the fingers do not"
        )
    a, b, c = (ticks % reg.TICKS_PER_TURN for ticks in level[:GRIPPER])
    hanging = closed[GRIPPER] % reg.TICKS_PER_TURN
    hanging_at = hanging - closed_angle(gripper) * ratio * reg.TICKS_PER_RADIAN
    signs: tuple[Any, ...] = tuple(1 if turn > 0 else -1 for turn in turns)
    calibration = ArmCalibration(
        zero=(a, b, c, hanging_at), direction=signs, finger_ratio=abs(ratio)
    )
    tick_ranges(settings, calibration, vehicle)
    return calibration


def _turn(begins: int, ends: int) -> float:
    """Return the angle between two readings, the short way round."""
    return math.remainder((ends - begins) / reg.TICKS_PER_RADIAN, math.tau)
