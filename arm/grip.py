"""Tells a held object from an empty hand, by the gripper servo's angle and current."""

from enum import IntEnum

from arm.gripper import closed_angle, open_angle
from common.vehicle import Gripper

# All guessed, then checked in simulation.
_STILL_ANGLE, _STILL_TIME = 0.02, 0.06  # rad, s: the fingers have stopped
_BLOCKED_ANGLE = 0.06  # rad short of their goal
_SQUEEZING = 0.35  # of the grip current. Springs let the servo arrive though the fingers cannot.


class Grip(IntEnum):
    UNKNOWN = 0  # the servo is silent or has shut down
    OPEN = 1
    MOVING = 2
    HELD = 3
    EMPTY = 4


class GripDetector:
    def __init__(self, gripper: Gripper) -> None:
        self._midway = (open_angle(gripper) + closed_angle(gripper)) / 2
        self._closing = self._settled = False
        self._anchor = self._anchored_at = float("inf")

    def update(self, now: float, goal: float, angle: float, effort: float) -> Grip:
        """Take in one reading. Effort counts positive toward open."""
        closing = goal < self._midway
        if closing != self._closing or abs(angle - self._anchor) > _STILL_ANGLE:
            # Once settled it stays so, as a held object shifts in flight.
            self._settled &= closing == self._closing
            self._closing, self._anchor, self._anchored_at = closing, angle, now
        if not closing:
            return Grip.OPEN if angle > self._midway else Grip.MOVING
        self._settled |= now - self._anchored_at >= _STILL_TIME
        if not self._settled:
            return Grip.MOVING
        return Grip.HELD if angle - goal > _BLOCKED_ANGLE or -effort > _SQUEEZING else Grip.EMPTY
