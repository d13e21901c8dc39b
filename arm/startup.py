"""Puts each servo into the mode, and behind the limits, that flight counts on."""

import math

from arm import registers as reg
from arm.bus import Bus
from arm.gripper import closed_angle, open_angle
from arm.settings import GRIPPER, ArmCalibration, ServoSettings
from common.errors import InputError
from common.vehicle import Vehicle


def tick_ranges(
    settings: ServoSettings, calibration: ArmCalibration, vehicle: Vehicle
) -> list[tuple[int, int]]:
    """Return the lowest and highest goal of each servo."""
    legs = [math.radians(angle) for angle in vehicle.arm.joint_range_deg]
    fingers = [closed_angle(vehicle.gripper), open_angle(vehicle.gripper)]
    ranges = []
    for index, ends in enumerate((legs, legs, legs, fingers)):
        low, high = sorted(calibration.ticks(index, angle) for angle in ends)
        if low < 0 or high >= reg.TICKS_PER_TURN:
            raise InputError(
                f"{settings.label(index)} would travel from tick {low} to {high}, past the end of "
                "its turn; refit its horn so that mid-travel is near 2048, and run `arm calibrate`"
            )
        ranges.append((low, high))
    return ranges


def set_mode(bus: Bus, settings: ServoSettings, index: int) -> reg.Model:
    """Check a servo, and set all that decides what its ticks mean."""
    servo_id, label = settings.ids[index], settings.label(index)
    number = bus.read(servo_id, reg.MODEL)
    if (model := reg.MODELS.get(number)) is None:
        known = ", ".join(model.name for model in reg.MODELS.values())
        raise InputError(f"{label} has the unknown model number {number}; use one of: {known}")
    if index == GRIPPER and not model.amperes_per_unit:
        raise InputError(
            f"{label} is an {model.name}, which cannot limit its grip; "
            "use an XC330, XL330 or XM430, or check the order of servos.ids"
        )
    if errors := bus.read(servo_id, reg.HARDWARE_ERROR):
        raise InputError(f"{label}: {reg.describe_errors(errors)}")
    mode = reg.CURRENT_LIMITED_MODE if index == GRIPPER else reg.POSITION_MODE
    wanted = {reg.RETURN_DELAY: 0, reg.DRIVE_MODE: 0, reg.MODE: mode, reg.HOMING_OFFSET: 0}
    _store(bus, servo_id, wanted)
    return model


def power_up(
    bus: Bus, settings: ServoSettings, index: int, travel: tuple[int, int]
) -> tuple[int, int]:
    """Turn torque on where the servo stands. Return that goal, and its reading at full effort."""
    model, servo_id = set_mode(bus, settings, index), settings.ids[index]
    _store(bus, servo_id, {reg.MIN_POSITION: travel[0], reg.MAX_POSITION: travel[1]})
    for register in (reg.WATCHDOG, reg.PROFILE_ACCELERATION, reg.PROFILE_VELOCITY):
        bus.write(servo_id, register, 0)
    full = bus.read(servo_id, reg.CURRENT_LIMIT) if model.amperes_per_unit else reg.FULL_LOAD
    if index == GRIPPER:
        if settings.grip_current > (most := full * model.amperes_per_unit):
            raise InputError(
                f"servos.grip_current is {settings.grip_current:g} A; "
                f"expected at most the servo's own limit of {most:g} A"
            )
        full = round(settings.grip_current / model.amperes_per_unit)
        bus.write(servo_id, reg.GOAL_CURRENT, full)
    # One that is already on may be holding something, so it keeps its goal.
    source = reg.GOAL_POSITION if bus.read(servo_id, reg.TORQUE) else reg.POSITION
    goal = min(max(bus.read(servo_id, source), travel[0]), travel[1])
    bus.write(servo_id, reg.GOAL_POSITION, goal)
    bus.write(servo_id, reg.TORQUE, 1)
    return goal, max(full, 1)


def _store(bus: Bus, servo_id: int, wanted: dict[reg.Register, int]) -> None:
    """Write only what differs: EEPROM wears, and writing it lets the arm fall limp."""
    for register, value in wanted.items():
        if bus.read(servo_id, register) != value:
            bus.write(servo_id, reg.TORQUE, 0)
            bus.write(servo_id, register, value)
