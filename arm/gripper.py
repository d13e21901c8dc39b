"""Geometry and timing of the three-finger gripper. Finger angles count outward from hanging."""

import math

from common.vehicle import Gripper

_CLOSED_GAP = 0.5  # between the closed tips, in finger widths: they stop just short of touching


def finger_reach(gripper: Gripper) -> float:
    """Return the distance from a hinge to the centre of the finger's rounded tip."""
    return gripper.finger_length - gripper.finger_width / 2


def finger_angle(gripper: Gripper, width: float) -> float:
    """Return the angle at which the tips just fit round a cylinder of this width."""
    tip_radius = (width + gripper.finger_width) / 2
    return math.asin((tip_radius - gripper.hinge_radius) / finger_reach(gripper))


def open_angle(gripper: Gripper) -> float:
    return finger_angle(gripper, gripper.opening)


def closed_angle(gripper: Gripper) -> float:
    return finger_angle(gripper, _CLOSED_GAP * gripper.finger_width)


def closing_time(gripper: Gripper, width: float) -> float:
    """Return the time from the command to close until the tips meet an object of this width."""
    servo = gripper.servo
    travel = open_angle(gripper) - finger_angle(gripper, width)
    return servo.delay + servo.inertia / servo.damping + travel / servo.free_speed


def entry_bearings(gripper: Gripper) -> list[float]:
    """Return the bearings from body x at which an object passes two fingers to meet the third."""
    return [math.radians(bearing + 180) for bearing in gripper.finger_deg]
