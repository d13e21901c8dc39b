"""The benchmark's scene generators. docs/benchmarks.md defines each suite."""

import math
from typing import Literal, get_args

import numpy as np

from common.vectors import Vec3
from planner.mission import GraspStep, Mission, Object, Obstacle, Replay, Room, TighterLimits

Suite = Literal["standard", "swoop", "stoop"]
SUITES: tuple[Suite, ...] = get_args(Suite)
GRASP_SUITES = SUITES[:3]
# Scenes come from separate random streams, so that no seed can put a test scene into training.
Stream = Literal["test", "training", "tuning"]

_ROOM = Room(min=(-5.0, -5.0, 0.0), max=(5.0, 5.0, 3.0))
_TABLE_TOP = 0.57
_MIN_SPEED = {"standard": 0.0, "swoop": 1.5, "stoop": 2.0}


def scene(suite: Suite, index: int, seed: int = 0, stream: Stream = "test") -> Mission:
    """Return a suite's scene, which carries the seed of its own hidden disturbances."""
    rng = np.random.default_rng([get_args(Stream).index(stream), SUITES.index(suite), seed, index])
    table = Obstacle(
        center=(0.0, 0.0, _TABLE_TOP / 2), size=(0.6, 0.6, _TABLE_TOP), yaw_deg=rng.uniform(0, 360)
    )
    item = _draw_object(rng)
    arrival = rng.uniform(0, math.tau)
    spread = math.pi if suite == "standard" else math.pi / 4
    departure = arrival + math.pi + rng.uniform(-spread, spread)
    distances = (2.0, 3.5) if suite == "stoop" else (1.5, 3.0)

    def hover_point(bearing: float) -> Vec3:
        x, y, z = item.center
        away, above = rng.uniform(*distances), rng.uniform(0.4, 1.2)
        return x + away * math.cos(bearing), y + away * math.sin(bearing), z + above

    gentle = TighterLimits(tilt_rate=1.5, thrust_max=15.0)
    return Mission(
        start=hover_point(arrival),
        goal=hover_point(departure),
        room=_ROOM,
        limits=gentle if suite == "standard" else TighterLimits(),
        obstacles=(table,),
        objects=(item,),
        steps=(GraspStep(do="grasp", object=item.name, min_speed=_MIN_SPEED[suite]),),
        sim=Replay(seed=int(rng.integers(2**62))),
    )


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
