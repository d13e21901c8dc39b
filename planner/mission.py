"""The mission file: where to fly, what is in the way and what to pick up."""

import json
import math
from pathlib import Path
from typing import Any, Literal

import msgspec

from common.errors import InputError
from common.settings import Extents, Positive, Settings, choices, read_settings
from common.vectors import Vec3


class Room(Settings, frozen=True):
    min: Vec3
    max: Vec3


class TighterLimits(Settings, frozen=True):
    speed: Positive | None = None
    thrust_min: Positive | None = None
    thrust_max: Positive | None = None
    tilt_rate: Positive | None = None
    arm_speed: Positive | None = None


class Obstacle(Settings, frozen=True):
    center: Vec3
    size: Extents
    shape: Literal["box", "cylinder"] = "box"
    yaw_deg: float = 0.0


class Object(Settings, frozen=True):
    name: str
    center: Vec3
    size: Extents
    shape: Literal["box", "cylinder", "sphere"] = "box"
    yaw_deg: float = 0.0
    mass: Positive | None = None

    @property
    def underside(self) -> Vec3:
        return self.center[0], self.center[1], self.center[2] - self.size[2] / 2

    @property
    def width(self) -> float:
        """The narrowest opening through which it fits at any yaw."""
        return math.hypot(*self.size[:2]) if self.shape == "box" else self.size[0]


class GraspStep(Settings, frozen=True):
    do: Literal["grasp"]
    object: str
    min_speed: float = 0.0


class Replay(Settings, frozen=True):
    """Which hidden disturbances the simulator draws, so that a saved scene flies as it did."""

    seed: int = 0


class Mission(Settings, frozen=True):
    start: Vec3
    goal: Vec3
    room: Room
    limits: TighterLimits = TighterLimits()
    obstacles: tuple[Obstacle, ...] = msgspec.field(default=(), name="obstacle")
    objects: tuple[Object, ...] = msgspec.field(default=(), name="object")
    steps: tuple[GraspStep, ...] = msgspec.field(default=(), name="step")
    sim: Replay = Replay()

    def __post_init__(self) -> None:
        if not all(low < high for low, high in zip(self.room.min, self.room.max, strict=True)):
            raise InputError("room.min is not below room.max on every axis; swap or correct them")
        _check_inside("start", self.start, self.room)
        _check_inside("goal", self.goal, self.room)
        if self.sim.seed < 0:
            raise InputError(f"sim.seed is {self.sim.seed}; expected at least 0")
        for number, obstacle in enumerate(self.obstacles, start=1):
            _check_solid(f"obstacle[{number}]", obstacle)
        names: list[str] = []
        for number, item in enumerate(self.objects, start=1):
            _check_solid(f"object[{number}]", item)
            if item.name in names:
                raise InputError(f"object[{number}].name {item.name!r} is taken; choose another")
            names.append(item.name)
        for number, step in enumerate(self.steps, start=1):
            if step.object not in names:
                remedy = choices(step.object, names) if names else "add it as an [[object]]"
                raise InputError(f"step[{number}].object {step.object!r} is unknown; {remedy}")
            index = names.index(step.object)
            _check_inside(f"object[{index + 1}].center", self.objects[index].center, self.room)
            if not step.min_speed >= 0:
                raise InputError(f"step[{number}].min_speed is negative; expected at least 0")
            if number > 1:
                raise InputError(f"step[{number}] grasps with a full gripper; keep one grasp")

    def object_index(self, name: str) -> int:
        return [item.name for item in self.objects].index(name)


def load_mission(path: str | Path) -> Mission:
    """Read a mission file, or raise an InputError that names the file, key and remedy."""
    return read_settings(path, Mission)


def mission_toml(mission: Mission) -> str:
    """Return the text of a file that loads as exactly this mission."""
    lines, tables = [], []
    for key, value in msgspec.to_builtins(mission).items():
        if key in ("obstacle", "object", "step"):
            for entry in value:
                tables += ["", f"[[{key}]]", *(_assignment(*item) for item in entry.items())]
        else:
            lines.append(_assignment(key, value))
    return "\n".join([*lines, *tables, ""])


def _assignment(key: str, value: Any) -> str:
    if isinstance(value, dict):
        return f"{key} = {{ {', '.join(_assignment(*item) for item in value.items())} }}"
    # TOML, unlike JSON, forbids a bare DEL.
    return f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f")


def _check_inside(key: str, point: Vec3, room: Room) -> None:
    """Caught here, as a position in millimetres would make a plan of thousands of segments."""
    if not all(low <= x <= high for low, x, high in zip(room.min, point, room.max, strict=True)):
        raise InputError(f"{key} is {list(point)}, outside the room; move it inside, in metres")


def _check_solid(key: str, solid: Obstacle | Object) -> None:
    # A mission built in Python has not passed the file reader's checks.
    if not (
        math.isfinite(sum((*solid.center, *solid.size, solid.yaw_deg))) and min(solid.size) > 0
    ):
        raise InputError(f"{key} is {solid}; expected finite numbers, and sizes above 0")
    equal_axes = {"box": 1, "cylinder": 2, "sphere": 3}[solid.shape]
    if len(set(solid.size[:equal_axes])) > 1:
        raise InputError(
            f"{key}.size is {list(solid.size)}; a {solid.shape} needs its diameter "
            f"as the first {equal_axes} numbers"
        )
