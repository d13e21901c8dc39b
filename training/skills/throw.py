"""Training for throws. Each follows a grasp, which the models trained before plan."""

import numpy as np
from msgspec.structs import replace

from common.rotations import turned
from common.vectors import unit
from common.vehicle import Vehicle
from planner.mission import Mission
from planner.steps import ThrowStep
from planner.tasks.task import Task
from sim import suites
from sim.outcome import Failure, Outcome

SUITES = ("throw",)
STAGES = ("release", "entry", "retention")
SHARE = 0.15  # of the executions that a grasp's critic gets

_AIM_SPREAD = 0.035  # m
_PASSED = {None: 3, Failure.BOUNCED_OUT: 2, Failure.MISSED_BIN: 1}  # stages, by the failure


def scene(vehicle: Vehicle, seed: int, index: int) -> Mission:
    """The suite's scenes, and in every other one another range and another height of bin."""
    mission = suites.scene("throw", index, seed, "training")
    rng = np.random.default_rng([seed, index])
    grasp, throw = mission.steps
    assert isinstance(throw, ThrowStep)
    if index % 2:
        depth = rng.uniform(0.2, 0.5)
        into = (*throw.into[:2], depth)
        throw = replace(throw, into=into, depth=depth, min_range=rng.uniform(0.4, 1.1))
    return replace(mission, steps=(grasp, throw))


def stages(outcome: Outcome) -> tuple[bool, ...] | None:
    """A throw is not to blame for a failed grasp."""
    if not outcome.lift or outcome.failure == Failure.FINGER_STRIKE:
        return None
    return tuple(stage < _PASSED.get(outcome.failure, 0) for stage in range(len(STAGES)))


def vary(throw: Task, boldness: float, rng: np.random.Generator) -> None:
    ahead, aside = rng.normal(0, boldness * _AIM_SPREAD, 2)
    throw.point[:] += turned((ahead, aside, 0.0), throw.cos_heading, throw.sin_heading)
    lean_x, lean_y = rng.normal(0, 0.3 * boldness, 2)
    throw.thrust_axis[:] = unit((lean_x, lean_y, 1.0))
    throw.radius += 0.1 * boldness * abs(rng.normal())
    weights, factors = throw.weights, np.exp(rng.normal(0, 1.1 * boldness, 3))
    weights.axis *= factors[0] * (1 + 2 * boldness)
    weights.jerk *= factors[1]
    weights.funnel_slope *= factors[2] ** 0.25
    weights.lift_acceleration += rng.normal(boldness, 2.5 * boldness)
