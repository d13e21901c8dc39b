"""The scenes that training draws: the benchmark's suites, and a broader mix for users' missions."""

import math

import numpy as np
from msgspec.structs import replace

from common.vehicle import Vehicle
from planner.mission import Mission, TighterLimits
from planner.steps import GraspStep
from sim.suites import GRASP_SUITES, Stream, Suite, scene


def training_scene(vehicle: Vehicle, seed: int, index: int) -> Mission:
    """Scenes take turns from each suite and the mix. None can be a test scene."""
    family = index % (len(GRASP_SUITES) + 1)
    if family < len(GRASP_SUITES):
        mission = scene(GRASP_SUITES[family], index, seed, "training")
    else:
        mission = _mixed(vehicle, seed, index)
    return within_limits(mission, vehicle)


def suite_scenes(vehicle: Vehicle, suite: Suite, count: int, stream: Stream) -> list[Mission]:
    return [within_limits(scene(suite, index, 0, stream), vehicle) for index in range(count)]


def within_limits(mission: Mission, vehicle: Vehicle) -> Mission:
    """Ask no more than a gentler vehicle than the benchmark's can give."""
    asked, own = mission.limits, vehicle.limits
    limits = TighterLimits(
        tilt_rate=min(asked.tilt_rate or math.inf, own.tilt_rate),
        thrust_max=min(asked.thrust_max or math.inf, own.thrust_max),
    )
    steps = tuple(
        replace(s, min_speed=min(s.min_speed, 0.8 * own.speed)) if isinstance(s, GraspStep) else s
        for s in mission.steps
    )
    return replace(mission, limits=limits, steps=steps)


def _mixed(vehicle: Vehicle, seed: int, index: int) -> Mission:
    rng = np.random.default_rng([seed, index])
    min_speed = rng.uniform(0.0, 2.1) if rng.random() < 0.5 else 0.0
    mission = scene("swoop" if min_speed > 0.7 else "standard", index, seed, "training")
    center = np.array(mission.objects[0].center)

    def stretched(point: tuple[float, float, float]) -> tuple[float, float, float]:
        across = rng.uniform(0.75 + 0.15 * min_speed, 1.3)
        x, y, z = (center + (point - center) * (across, across, rng.uniform(0.9, 1.2))).tolist()
        return x, y, z

    own, limits = vehicle.limits, TighterLimits()
    if rng.random() < 0.5:
        limits = TighterLimits(
            tilt_rate=rng.uniform(0.45 + 0.15 * min_speed, 1.0) * own.tilt_rate,
            thrust_max=max(rng.uniform(0.78, 1.0) * own.thrust_max, 11.0),
        )
    return replace(
        mission,
        start=stretched(mission.start),
        goal=stretched(mission.goal),
        limits=limits,
        steps=(replace(mission.steps[0], min_speed=min_speed),),
    )
