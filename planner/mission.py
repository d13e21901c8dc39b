"""The mission file: where to fly, what is in the way and what to do."""

import json
import math
from pathlib import Path
from typing import Any, Literal

import msgspec

from common.errors import InputError, blaming
from common.settings import Extents, Positive, Settings, choices, read_settings
from common.vectors import ZERO, Vec3, add_scaled, sub
from planner.steps import GateStep, GraspStep, PlaceStep, Step, ThrowStep, ViaStep

MOST = {"step": 10_000, "object": 1_000, "obstacle": 100_000, "cloud": 16, "wall": 100}

_WIDEST_ROOM, _HIGHEST_ROOM, _FAR_OUTSIDE = 1000.0, 100.0, 100.0  # m
_ORDINARY_CEILING = 4.0  # m
_FASTEST_OBJECT = 10.0  # m/s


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
    name: str = ""  # for messages


class Cloud(Settings, frozen=True):
    file: str  # from the mission file's folder
    resolution: Positive = 0.1
    scale: Positive = 1.0


class Object(Settings, frozen=True):
    name: str
    center: Vec3
    size: Extents
    shape: Literal["box", "cylinder", "sphere"] = "box"
    yaw_deg: float = 0.0
    mass: Positive | None = None
    velocity: Vec3 = ZERO

    @property
    def underside(self) -> Vec3:
        return self.center[0], self.center[1], self.center[2] - self.size[2] / 2

    def after(self, seconds: float) -> "Object":
        """Return it where its velocity will have taken it."""
        return msgspec.structs.replace(self, center=add_scaled(self.center, seconds, self.velocity))

    @property
    def width(self) -> float:
        """The narrowest opening through which it fits at any yaw."""
        return math.hypot(*self.size[:2]) if self.shape == "box" else self.size[0]


class Replay(Settings, frozen=True):
    """Which hidden disturbances the simulator draws, so that a saved scene flies as it did."""

    seed: int = 0
    shift: Vec3 = ZERO  # of the first object to grasp, a second before the first step


class Mission(Settings, frozen=True):
    start: Vec3
    goal: Vec3
    room: Room
    limits: TighterLimits = TighterLimits()
    obstacles: tuple[Obstacle, ...] = msgspec.field(default=(), name="obstacle")
    objects: tuple[Object, ...] = msgspec.field(default=(), name="object")
    steps: tuple[Step, ...] = msgspec.field(default=(), name="step")
    clouds: tuple[Cloud, ...] = msgspec.field(default=(), name="cloud")
    walls: tuple[GateStep, ...] = msgspec.field(default=(), name="wall")  # gates that are not flown
    sim: Replay = Replay()

    def __post_init__(self) -> None:
        if not all(low < high for low, high in zip(self.room.min, self.room.max, strict=True)):
            raise InputError("room.min is not below room.max on every axis; swap or correct them")
        _check_plausible(self)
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
            if item.velocity[2] or not math.hypot(*item.velocity) < math.inf:
                raise InputError(f"object[{number}].velocity must be level; make its z 0")
        self._check_steps(names)

    def _check_steps(self, names: list[str]) -> None:
        held, thrown = None, set()
        for number, step in enumerate(self.steps, start=1):
            key = f"step[{number}]"
            for field in ("at", "tool", "body", "into", "center"):
                if point := getattr(step, field, None):
                    _check_inside(f"{key}.{field}", point, self.room)
            if isinstance(step, ViaStep):
                _check_via(key, step, self.steps[number : number + 1])
            elif isinstance(step, GraspStep):
                if step.object not in names:
                    remedy = choices(step.object, names) if names else "add it as an [[object]]"
                    raise InputError(f"{key}.object {step.object!r} is unknown; {remedy}")
                index = names.index(step.object)
                _check_inside(f"object[{index + 1}].center", self.objects[index].center, self.room)
                if not step.min_speed >= 0:
                    raise InputError(f"{key}.min_speed is negative; expected at least 0")
                if held is not None:
                    raise InputError(f"{key} grasps with a full gripper; place or throw first")
                if step.object in thrown:
                    raise InputError(f"{key}.object {step.object!r} is in a bin; grasp another")
                held = step.object
            elif isinstance(step, PlaceStep | ThrowStep):
                if held is None:
                    raise InputError(f"{key} has nothing to {step.do}; grasp an object first")
                if isinstance(step, ThrowStep):
                    thrown.add(held)
                held = None

    def object_index(self, name: str) -> int:
        return [item.name for item in self.objects].index(name)


def load_mission(path: str | Path) -> Mission:
    """Read a mission file, or raise an InputError that names the file, key and remedy."""
    mission = read_settings(path, Mission)
    scanned: list[Obstacle] = []
    for number, cloud in enumerate(mission.clouds, start=1):
        from planner.clouds import cloud_obstacles  # it needs this module's types

        with blaming(f"{path}: cloud[{number}]"):
            scanned += cloud_obstacles(mission, cloud, Path(path).parent, f"cloud[{number}]")
    return msgspec.structs.replace(mission, obstacles=(*mission.obstacles, *scanned), clouds=())


def mission_toml(mission: Mission) -> str:
    """Return the text of a file that loads as exactly this mission."""
    lines, tables = [], []
    for key, value in msgspec.to_builtins(mission).items():
        if key in ("obstacle", "object", "step", "cloud", "wall"):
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


def _check_plausible(mission: Mission) -> None:
    for key, most in MOST.items():
        if (count := len(getattr(mission, f"{key}s"))) > most:
            raise InputError(f"it has {count:,} of [[{key}]]; expected at most {most:,}")
    low, high = mission.room.min, mission.room.max
    x, y, z = sub(high, low)
    if max(x, y) > _WIDEST_ROOM or z > _HIGHEST_ROOM:
        raise InputError(
            f"room is {x:g} by {y:g} by {z:g}; give every length in metres, for a room of at most "
            f"{_WIDEST_ROOM:g} across and {_HIGHEST_ROOM:g} high"
        )
    for number, obstacle in enumerate(mission.obstacles, start=1):
        if math.dist(obstacle.center, low) > math.hypot(x, y, z) + _FAR_OUTSIDE:
            raise InputError(
                f"obstacle[{number}].center is {list(obstacle.center)}, far outside the room; "
                "give it in metres"
            )
    for number, step in enumerate(mission.steps, start=1):
        lengths = {key: getattr(step, key, 0.0) for key in ("opening", "depth", "min_range")}
        for key, length in (lengths | {"size": min(getattr(step, "size", [0.0]))}).items():
            if length > max(x, y, z):
                raise InputError(f"step[{number}].{key} is larger than the room; give it in metres")
    for number, item in enumerate(mission.objects, start=1):
        if math.hypot(*item.velocity) > _FASTEST_OBJECT:
            raise InputError(
                f"object[{number}].velocity is over {_FASTEST_OBJECT:g}; give it in m/s"
            )
    # The floor is at z = 0, so a room that begins near y = 0 and goes far below is on its side.
    if low[2] <= -1.0 < low[1] or high[2] <= 0.0:
        raise InputError(
            f"room.min is {list(low)}, below the floor, as if y were up or z down; "
            "give every position with z up and the floor at z = 0"
        )
    # With the origin in a corner, such a room begins at y = 0 and is taller than it is wide.
    if low[1] == 0.0 and z > max(y, _ORDINARY_CEILING):
        raise InputError(
            f"room is {z:g} m high and {y:g} m wide from y = 0, as if y were up; give every "
            "position with z up, or if the room is that tall, begin it at y = 0.01"
        )


def _check_via(key: str, step: ViaStep, following: tuple[Step, ...]) -> None:
    if step.hold and not following:
        raise InputError(f"{key}.hold lasts until the next step, and there is none; add one")
    if step.tool and (onward := getattr(following and following[0], "tool", None)):
        for axis, here, there in zip("xyz", step.tool, onward, strict=True):
            if axis in step.hold and abs(here - there) > 0.002:
                raise InputError(
                    f"{key}.hold keeps {axis}, yet the next tool differs in it; match them"
                )
    if (step.tool is None) == (step.body is None):
        raise InputError(f"{key} needs either tool or body; give exactly one")
    if step.body and (step.tool_velocity or step.hold):
        raise InputError(f"{key} has tool_velocity or hold, which need tool in place of body")
    if step.thrust_axis and not step.thrust_axis[2] > 0:
        raise InputError(f"{key}.thrust_axis does not point upward; make its z above 0")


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
