"""Labels for the priors: solved trajectories, and the elites of online evolution."""

from copy import copy
from typing import Any, NamedTuple

import msgspec
import numpy as np

from common.records import Array
from common.vehicle import Vehicle
from planner import tuning
from planner.attempts import COST_ALLOWANCE, SEED_SPREAD
from planner.formulate import Formulator
from planner.mission import Mission
from planner.prior import CONDITIONS, VARIABLES, change_frame, write_conditions
from planner.problem import Problem
from planner.seed import heuristic_seed
from planner.trajectory import StartState, Trajectory
from training.store import Arrays, stacked
from training.workshop import Brief, Scene, Workshop, last_problem

MAX_CALLS = 3  # of the solver on one candidate
TARGET_ITERATIONS = 3  # within which a good seed converges

# Many trajectories cost nearly the same. Solving on makes neighbouring labels alike.
THOROUGH = copy(tuning.COLD_START)
THOROUGH.tolerance = 3e-5


class Refined(NamedTuple):
    seed: Array  # the input of the last call
    trajectory: Trajectory


def solve_scenes(brief: Brief, indices: range) -> Arrays:
    """Label each scene with its solution from the heuristic seed."""
    shop, rows = Workshop(brief), []
    for scene in shop.scenes(indices):
        x = heuristic_seed(scene.problem)
        trajectory, fault = shop.refiner.refine(scene.problem, x, THOROUGH)
        if fault is None:
            rows.append(label_row(scene, Refined(x, trajectory)))
    return stacked(rows)


def evolve_scenes(brief: Brief, candidates: int, spread: float, indices: range) -> Arrays:
    """Label each scene with the solver input of its elite among seeds around the prior's."""
    shop, rows = Workshop(brief), []
    for scene in shop.scenes(indices):
        problem, rng = scene.problem, scene.rng
        guess = shop.guess(problem)
        # The prior that aligning starts from expects the hand-set cost, which is another matter.
        threshold = np.inf if brief.critic else COST_ALLOWANCE * guess.cost
        seeds = guess.x + spread * SEED_SPREAD * rng.standard_normal((candidates, VARIABLES))
        seeds[0] = guess.x
        refined = [refine_with_restarts(shop, problem, seed, threshold) for seed in seeds]
        if eligible := [result for result in refined if result]:
            rows.append(label_row(scene, min(eligible, key=lambda result: result.trajectory.cost)))
    return stacked(rows)


def refine_with_restarts(
    shop: Workshop, problem: Problem, x: Array, threshold: float
) -> Refined | None:
    """Call the deployed solver until cost and iterations meet their targets, or calls run out."""
    schedule = tuning.CRITIC_START if len(problem.critics) else tuning.WARM_START
    for _ in range(MAX_CALLS):
        seed = x.copy()
        trajectory, fault = shop.refiner.refine(problem, x, schedule)
        good = fault is None and trajectory.cost <= threshold
        if good and trajectory.iterations <= TARGET_ITERATIONS:
            break
    return Refined(seed, trajectory) if good else None


def in_prior_frame(vehicle: Vehicle, labels: Arrays) -> tuple[Array, Array]:
    """Return the conditions and the target seeds of stored labels."""
    formulator = Formulator(vehicle)
    conditions, seeds = np.empty((len(labels["seed"]), CONDITIONS)), labels["seed"].copy()
    for row, (condition, seed) in enumerate(zip(conditions, seeds, strict=True)):
        mission = msgspec.json.decode(bytes(labels["mission"][row]), type=Mission)
        start = msgspec.json.decode(bytes(labels["start"][row]), type=StartState)
        problem = last_problem(formulator, mission, start)
        write_conditions(problem.setup, problem.tasks, condition)
        change_frame(problem.setup.boundary, problem.tasks, seed, True)
    return conditions, seeds


def label_row(scene: Scene, refined: Refined) -> dict[str, Any]:
    return {
        "mission": msgspec.json.encode(scene.mission),
        "start": msgspec.json.encode(scene.start),
        "seed": refined.seed,
        "cost": refined.trajectory.cost,
        "iterations": refined.trajectory.iterations,
    }
