"""How tests and benchmarks reach the planner."""

import json

import numpy as np

from planner import tuning
from planner.cost import evaluate
from planner.normal_equations import linearise
from planner.planning import Planner


def new_planner(vehicle=None):
    return Planner(vehicle, method="heuristic")


def refine(planner, problem, x):
    """Solve in place from a rough seed, and return the trajectory whether or not it is safe."""
    return planner.refiner.refine(problem, x, tuning.COLD_START).trajectory


def cost_of(problem, x, work, stiffness=1.0):
    return evaluate(problem, x, work.spline, work.rows, stiffness)[0]


def planned_json(planner, mission, start=None):
    return json.loads(json.dumps(planner.plan(mission, budget_ms=None, start=start).to_json()))


def linearised(problem, x, work, stiffness=1.0):
    """Return the Gauss-Newton matrix and the gradient."""
    _, count = evaluate(problem, x, work.spline, work.rows, stiffness)
    linearise(problem.setup, work.spline, work.rows, count, work.model)
    upper = np.triu(work.model.hessian[: len(x), : len(x)])
    return upper + np.triu(upper, 1).T, 2 * work.model.hessian[: len(x), len(x)]
