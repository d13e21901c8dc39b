"""Labels for the critic: varied grasps of one scene, flown under the same disturbances."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from common.lanes import WIDTH
from common.records import Array
from common.rotations import turned
from common.vectors import unit, vec
from common.vehicle import Vehicle
from planner import tuning
from planner.attempts import SEED_SPREAD
from planner.critic import features_of
from planner.formulate import Formulator
from planner.mission import Mission
from planner.motion import POWERS, YAW
from planner.problem import Problem
from planner.trajectory import Trajectory
from sim.draws import draw
from sim.excerpt import fly_excerpts
from sim.outcome import Failure
from training.labels import THOROUGH
from training.own_world import World
from training.store import Arrays, load, stacked
from training.workshop import Brief, Workshop

GRASPS_PER_SCENE = 4

_AIM_SPREAD = np.array([0.014, 0.009, 0.007])  # m: along the heading, across it and up


class Execution(NamedTuple):
    mission: Mission
    trajectory: Trajectory
    outcome: tuple[bool, bool, bool]  # contact, lift, complete


class Examples(NamedTuple):
    features: Array
    labels: Array  # contact, lift, complete
    scene: Array  # equal among the executions of one scene, which are adjacent


def execute_scenes(brief: Brief, indices: range, world: World = draw) -> Arrays:
    shop, rows = Workshop(brief), []
    for mission, problem, rng in shop.scenes(indices):
        trajectories = list(_varied_plans(shop, problem, rng))
        outcomes = fly_excerpts(shop.simulator, mission, trajectories, world(mission))
        for trajectory, outcome in zip(trajectories, outcomes, strict=True):
            if outcome.failure != Failure.DIVERGED:
                rows.append(
                    {
                        "mission": msgspec.json.encode(mission),
                        "durations": trajectory.durations,
                        "coefficients": trajectory.coefficients[..., : YAW + 1].astype(np.float32),
                        "outcome": (outcome.contact, outcome.lift, outcome.complete),
                    }
                )
    return stacked(rows)


def read_executions(paths: Iterable[Path]) -> Iterator[Execution]:
    return executions_in(map(load, paths))


def executions_in(shards: Iterable[Arrays]) -> Iterator[Execution]:
    for shard in filter(None, shards):
        coefficients = np.zeros((*shard["durations"].shape, POWERS, WIDTH))
        coefficients[..., : YAW + 1] = shard["coefficients"]
        missions = {t: msgspec.json.decode(bytes(t), type=Mission) for t in set(shard["mission"])}
        for i, text in enumerate(shard["mission"]):
            trajectory = Trajectory(None, shard["durations"][i], coefficients[i])
            yield Execution(missions[text], trajectory, tuple(shard["outcome"][i]))


def examples_of(vehicle: Vehicle, executions: Iterable[Execution]) -> Examples:
    formulator, mission, scenes = Formulator(vehicle), None, 0
    features, labels, scene = [], [], []
    for execution in executions:
        if execution.mission is not mission:
            mission, scenes = execution.mission, scenes + 1
            problem = formulator.problem(mission)
        features.append(features_of(problem, execution.trajectory).astype(np.float32))
        labels.append(execution.outcome)
        scene.append(scenes)
    return Examples(np.array(features), np.array(labels, np.float32), np.array(scene))


def _varied_plans(
    shop: Workshop, problem: Problem, rng: np.random.Generator
) -> Iterator[Trajectory]:
    """The critic learns from failures, and unvaried plans hardly ever fail."""
    guess = shop.guess(problem)
    for number in range(GRASPS_PER_SCENE):
        if len(problem.critics):
            # What the solver finds in the critic, however long it looks, and what lies beside it.
            boldness, schedule = 0.2 * number, THOROUGH if number == 1 else tuning.WARM_START
            problem.critics[0].weight = tuning.CRITIC_WEIGHT * np.exp(rng.normal(0, 2 * boldness))
        else:
            boldness, schedule = rng.uniform(0.0, 0.5) + 0.42 * number, tuning.WARM_START
        x = guess.x + 0.3 * boldness * SEED_SPREAD * rng.standard_normal(len(guess.x))
        trajectory, fault = shop.refiner.refine(_varied(problem, boldness, rng), x, schedule)
        if fault is None:
            yield trajectory


def _varied(problem: Problem, boldness: float, rng: np.random.Generator) -> Problem:
    grasps = problem.tasks.copy()
    grasp, weights = grasps[0], grasps[0].weights
    aim = vec(rng.normal(0, boldness * _AIM_SPREAD))
    grasp.point[:] += turned(aim, grasp.cos_heading, grasp.sin_heading)
    lean_x, lean_y = rng.normal(0, 0.15 * boldness, 2)
    grasp.thrust_axis[:] = unit((lean_x, lean_y, 1.0))
    factors = np.exp(rng.normal(0, 1.1 * boldness, 7))
    weights.velocity[:] *= factors[:3]
    weights.axis *= factors[3]
    weights.funnel *= factors[4]
    weights.funnel_slope *= factors[5] ** 0.5
    weights.lift_acceleration *= factors[6] ** 0.7
    weights.descent += rng.normal(0, 0.15 * boldness)
    return problem._replace(tasks=grasps)
