"""Labels for the critic: varied plans for one scene, flown under the same disturbances."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from common.lanes import WIDTH
from common.records import Array
from common.vehicle import Vehicle
from planner import tuning
from planner.attempts import SEED_SPREAD
from planner.critic import features_of
from planner.formulate import Formulator
from planner.mission import Mission
from planner.motion import POWERS, YAW
from planner.trajectory import StartState, Trajectory, joined
from sim.draws import draw_for
from sim.excerpt import fly_many_excerpts
from sim.outcome import Failure
from training.labels import THOROUGH
from training.skills import SKILLS
from training.store import Arrays, load, stacked
from training.workshop import Brief, Scene, Workshop, last_problem

PLANS_PER_SCENE = 4


class Execution(NamedTuple):
    mission: Mission
    trajectory: Trajectory  # of its last step
    outcome: tuple[bool, bool, bool]  # each of the skill's stages


class Examples(NamedTuple):
    features: Array
    labels: Array  # each of the skill's stages
    scene: Array  # equal among the executions of one scene, which are adjacent


def execute_scenes(brief: Brief, indices: range) -> Arrays:
    shop, planned, scenes, rows = Workshop(brief), [], [], []
    for scene in shop.scenes(indices):
        mission, trajectories = scene.mission, list(_varied_plans(shop, scene))
        flights = [joined([*scene.lead_up, trajectory]) for trajectory in trajectories]
        planned.append((mission, trajectories))
        scenes.append((mission, flights, draw_for(brief.vehicle, mission)))
    flown = fly_many_excerpts(shop.simulator, scenes)
    for (mission, trajectories), outcomes in zip(planned, flown, strict=True):
        for trajectory, outcome in zip(trajectories, outcomes, strict=True):
            stages = SKILLS[brief.skill].stages(outcome)
            if stages and outcome.failure != Failure.DIVERGED:
                rows.append(
                    {
                        "mission": msgspec.json.encode(mission),
                        "durations": trajectory.durations,
                        "coefficients": trajectory.coefficients[..., : YAW + 1].astype(np.float32),
                        "outcome": stages,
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
            led_up = len(mission.steps) > 1
            start = execution.trajectory.state_at(0.0) if led_up else StartState(mission.start)
            problem = last_problem(formulator, mission, start)
        features.append(features_of(problem, execution.trajectory).astype(np.float32))
        labels.append(execution.outcome)
        scene.append(scenes)
    return Examples(np.array(features), np.array(labels, np.float32), np.array(scene))


def _varied_plans(shop: Workshop, scene: Scene) -> Iterator[Trajectory]:
    """The critic learns from failures, and unvaried plans hardly ever fail."""
    problem, rng = scene.problem, scene.rng
    guess = shop.guess(problem)
    for number in range(PLANS_PER_SCENE):
        if len(problem.critics):
            # What the solver finds in the critic, however long it looks, and what lies beside it.
            boldness, schedule = 0.2 * number, THOROUGH if number == 1 else tuning.WARM_START
            problem.critics[0].weight = tuning.CRITIC_WEIGHT * np.exp(rng.normal(0, 2 * boldness))
        else:
            boldness, schedule = rng.uniform(0.0, 0.5) + 0.42 * number, tuning.WARM_START
        x = guess.x + 0.3 * boldness * SEED_SPREAD * rng.standard_normal(len(guess.x))
        varied = problem._replace(tasks=problem.tasks.copy())
        SKILLS[shop.brief.skill].vary(varied.tasks[0], boldness, rng)
        trajectory, fault = shop.refiner.refine(varied, x, schedule)
        if fault is None:
            yield trajectory
