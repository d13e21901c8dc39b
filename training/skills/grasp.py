"""Training for grasps."""

import numpy as np
from msgspec.structs import replace

from common.rotations import turned
from common.vectors import unit, vec
from common.vehicle import Vehicle
from planner.mission import Mission, TighterLimits
from planner.tasks.task import Task
from sim import suites
from sim.outcome import Outcome

SUITES = suites.GRASP_SUITES
STAGES = ("contact", "lift", "complete")
SHARE = 1.0

_AIM_SPREAD = np.array([0.014, 0.009, 0.007])  # m: along the heading, across it and up


def scene(vehicle: Vehicle, seed: int, index: int) -> Mission:
    """Scenes take turns from each suite, and from a broader mix for users' missions."""
    family = index % (len(SUITES) + 1)
    if family < len(SUITES):
        return suites.scene(SUITES[family], index, seed, "training")
    return _mixed(vehicle, seed, index)


def stages(outcome: Outcome) -> tuple[bool, ...]:
    return outcome.contact, outcome.lift, outcome.complete


def vary(grasp: Task, boldness: float, rng: np.random.Generator) -> None:
    aim = vec(rng.normal(0, boldness * _AIM_SPREAD))
    grasp.point[:] += turned(aim, grasp.cos_heading, grasp.sin_heading)
    lean_x, lean_y = rng.normal(0, 0.15 * boldness, 2)
    grasp.thrust_axis[:] = unit((lean_x, lean_y, 1.0))
    weights, factors = grasp.weights, np.exp(rng.normal(0, 1.1 * boldness, 7))
    weights.velocity[:] *= factors[:3]
    weights.axis *= factors[3]
    weights.funnel *= factors[4]
    weights.funnel_slope *= factors[5] ** 0.5
    weights.lift_acceleration *= factors[6] ** 0.7
    weights.descent += rng.normal(0, 0.15 * boldness)


def _mixed(vehicle: Vehicle, seed: int, index: int) -> Mission:
    rng = np.random.default_rng([seed, index])
    min_speed = rng.uniform(0.0, 2.1) if rng.random() < 0.5 else 0.0
    mission = suites.scene("swoop" if min_speed > 0.7 else "standard", index, seed, "training")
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
