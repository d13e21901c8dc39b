"""The kinds of step that a mission file can hold."""

import math
from typing import Annotated, Literal

import msgspec

from common.settings import NonNegative, Positive, Settings
from common.vectors import Vec3


class _Step(Settings, frozen=True, tag_field="do"):
    @property
    def do(self) -> str:
        return str(self.__struct_config__.tag)


class GraspStep(_Step, frozen=True, tag="grasp"):
    object: str
    min_speed: NonNegative = 0.0


class PlaceStep(_Step, frozen=True, tag="place"):
    at: Vec3


class ViaStep(_Step, frozen=True, tag="via"):
    tool: Vec3 | None = None
    body: Vec3 | None = None
    tool_velocity: Vec3 | None = None
    thrust_axis: Vec3 | None = None
    hold: tuple[Literal["x", "y", "z"], ...] = ()
    yaw_deg: float | None = None


class ThrowStep(_Step, frozen=True, tag="throw"):
    into: Vec3
    opening: Positive
    depth: Positive
    min_range: NonNegative = 0.0


class GateStep(_Step, frozen=True, tag="gate"):
    center: Vec3
    size: tuple[Positive, Positive]
    yaw_deg: float = 0.0
    roll_deg: Annotated[float, msgspec.Meta(ge=-90, le=90)] = 0.0

    @property
    def axes(self) -> tuple[Vec3, Vec3, Vec3]:
        """The way through, the slot's width and its height. Roll is about the first."""
        yaw, roll = math.radians(self.yaw_deg), math.radians(self.roll_deg)
        cos, sin, level, rise = math.cos(yaw), math.sin(yaw), math.cos(roll), math.sin(roll)
        return (cos, sin, 0.0), (-sin * level, cos * level, rise), (sin * rise, -cos * rise, level)


Step = GraspStep | PlaceStep | ViaStep | ThrowStep | GateStep

WALL_THICKNESS = 0.04  # m; of a gate's wall, which spans the room
BIN_THICKNESS = 0.02  # m; of a bin's sides
