"""The benchmark's scene generators. docs/benchmarks.md defines each suite."""

import math
from typing import Literal, get_args

import numpy as np
from msgspec.structs import replace

from common.rotations import turned
from common.vectors import Vec3, add, add_scaled
from planner.mission import Mission, Object, Obstacle, Replay, Room, TighterLimits
from planner.search import gap_at
from planner.solids import build_solids
from planner.steps import GateStep, GraspStep, PlaceStep, Step, ThrowStep

Suite = Literal[
    "standard", "swoop", "stoop", "clutter", "place", "throw", "gate", "moving", "shifted"
]
SUITES: tuple[Suite, ...] = get_args(Suite)
GRASP_SUITES = SUITES[:3]
# Scenes come from separate random streams, so that no seed can put a test scene into training.
Stream = Literal["test", "training", "tuning"]

_ROOM = Room(min=(-5.0, -5.0, 0.0), max=(5.0, 5.0, 3.0))
_TABLE_TOP = 0.57
_HOVER_ROOM = 0.35  # m
_MIN_SPEED = {"swoop": 1.5, "stoop": 2.0}


def scene(suite: Suite, index: int, seed: int = 0, stream: Stream = "test") -> Mission:
    """Return a suite's scene, which carries the seed of its own hidden disturbances."""
    rng = np.random.default_rng([get_args(Stream).index(stream), SUITES.index(suite), seed, index])
    if suite == "gate":
        return _gate_scene(rng)
    table = Obstacle(
        center=(0.0, 0.0, _TABLE_TOP / 2), size=(0.6, 0.6, _TABLE_TOP), yaw_deg=rng.uniform(0, 360)
    )
    item = _draw_object(rng)
    arrival = rng.uniform(0, math.tau)
    spread = math.pi / 4 if suite in _MIN_SPEED else math.pi
    departure = arrival + math.pi + rng.uniform(-spread, spread)
    distances = (2.0, 3.5) if suite == "stoop" else (1.5, 3.0)

    gentle = TighterLimits(tilt_rate=1.5, thrust_max=15.0)
    mission = Mission(
        start=_hover_point(rng, item.center, arrival, distances),
        goal=_hover_point(rng, item.center, departure, distances),
        room=_ROOM,
        limits=gentle if suite == "standard" else TighterLimits(),
        obstacles=(table,),
        objects=(item,),
        steps=(GraspStep(object=item.name, min_speed=_MIN_SPEED.get(suite, 0.0)),),
        sim=Replay(seed=int(rng.integers(2**62))),
    )
    return _VARIATIONS[suite](mission, rng) if suite in _VARIATIONS else mission


def _hover_point(
    rng: np.random.Generator,
    about: Vec3,
    bearing: float,
    distances: tuple[float, float] = (1.5, 3.0),
) -> Vec3:
    away, above = rng.uniform(*distances), rng.uniform(0.4, 1.2)
    return add(about, _radial(away, bearing, above))


def _with_pillars(mission: Mission, rng: np.random.Generator) -> Mission:
    taken, pillars = [mission.objects[0].center, mission.start, mission.goal], list[Obstacle]()
    count = rng.integers(4, 11)
    while len(pillars) < count:
        x, y, width = rng.uniform(-3.5, 3.5), rng.uniform(-3.5, 3.5), rng.uniform(0.2, 0.5)
        if all(math.dist((x, y), point[:2]) >= 1.0 for point in taken):
            pillars.append(Obstacle((x, y, 1.5), (width, width, 3.0), "cylinder"))
            taken.append(pillars[-1].center)
    return replace(mission, obstacles=(*mission.obstacles, *pillars))


def _with_second_table(mission: Mission, rng: np.random.Generator) -> Mission:
    height = rng.uniform(0.4, 0.9)
    center = _radial(3.0, rng.uniform(0, math.tau), height / 2)
    table = Obstacle(center, (0.6, 0.6, height), yaw_deg=rng.uniform(0, 360))
    up = (height + mission.objects[0].size[2]) / 2
    at = add(center, (rng.uniform(-0.15, 0.15), rng.uniform(-0.15, 0.15), up))
    return _delivering(
        replace(mission, obstacles=(*mission.obstacles, table)), PlaceStep(at), at, rng
    )


def _with_bin(mission: Mission, rng: np.random.Generator) -> Mission:
    into = _radial(3.0, rng.uniform(0, math.tau), 0.3)
    return _delivering(mission, ThrowStep(into, 0.25, 0.3, min_range=0.8), into, rng)


def _delivering(mission: Mission, step: Step, to: Vec3, rng: np.random.Generator) -> Mission:
    """Add a step, with the goal about where it happens. A start or goal with no room is redrawn."""
    start, goal = mission.start, _hover_point(rng, to, rng.uniform(0, math.tau))
    while not _has_room(goal, mission):
        goal = _hover_point(rng, to, rng.uniform(0, math.tau))
    while not _has_room(start, mission):
        start = _hover_point(rng, mission.objects[0].center, rng.uniform(0, math.tau))
    return replace(mission, start=start, goal=goal, steps=(*mission.steps, step))


def _has_room(point: Vec3, mission: Mission) -> bool:
    return gap_at(build_solids(mission.room, mission.obstacles), point, 1.0) >= _HOVER_ROOM


def _on_a_cart(mission: Mission, rng: np.random.Generator) -> Mission:
    velocity = _radial(rng.uniform(0.1, 0.5), rng.uniform(0, math.tau), 0.0)
    return replace(mission, objects=(replace(mission.objects[0], velocity=velocity),))


def _with_shift(mission: Mission, rng: np.random.Generator) -> Mission:
    (item,), yaw = mission.objects, math.radians(mission.obstacles[0].yaw_deg)
    while True:
        shift = _radial(0.2, rng.uniform(0, math.tau), 0.0)
        x, y, _ = turned(add(item.center, shift), math.cos(yaw), -math.sin(yaw))
        if max(abs(x), abs(y)) <= 0.3 - item.width / 2:
            return replace(mission, sim=replace(mission.sim, shift=shift))


def _gate_scene(rng: np.random.Generator) -> Mission:
    roll_deg = rng.uniform(30, 45) * (-1) ** int(rng.integers(2))
    gate = GateStep((0.0, 0.0, 1.5), (0.6, 0.32), rng.uniform(0, 360), roll_deg)
    through, wide, high = gate.axes

    def end(side: float) -> Vec3:
        across, up, _ = _radial(math.sqrt(rng.random()), rng.uniform(0, math.tau), 0.0)
        on_axis = add_scaled(gate.center, side * rng.uniform(2.0, 3.0), through)
        return add_scaled(add_scaled(on_axis, across, wide), up, high)

    replay = Replay(seed=int(rng.integers(2**62)))
    return Mission(start=end(-1.0), goal=end(1.0), room=_ROOM, steps=(gate,), sim=replay)


def _radial(length: float, bearing: float, z: float) -> Vec3:
    return length * math.cos(bearing), length * math.sin(bearing), z


_VARIATIONS = {
    "clutter": _with_pillars,
    "place": _with_second_table,
    "throw": _with_bin,
    "moving": _on_a_cart,
    "shifted": _with_shift,
}


def _draw_object(rng: np.random.Generator) -> Object:
    shapes: tuple[Literal["cylinder", "box", "sphere"], ...] = ("cylinder", "box", "sphere")
    shape = shapes[rng.integers(3)]
    width = rng.uniform(
        *{"cylinder": (0.035, 0.05), "box": (0.03, 0.042), "sphere": (0.045, 0.06)}[shape]
    )
    height = width if shape == "sphere" else rng.uniform(0.05, 0.07)
    return Object(
        name=shape,
        shape=shape,
        center=(rng.uniform(-0.15, 0.15), rng.uniform(-0.15, 0.15), _TABLE_TOP + height / 2),
        size=(width, width, height),
        yaw_deg=rng.uniform(0, 360) if shape == "box" else 0.0,
    )
