"""How tests and benchmarks reach the planner."""

from planner import tuning
from planner.cost import evaluate
from planner.planning import Planner


def new_planner(vehicle=None):
    return Planner(vehicle, method="heuristic")


def refine(planner, problem, x):
    """Solve in place from a rough seed, and return the trajectory whether or not it is safe."""
    return planner.refiner.refine(problem, x, tuning.COLD_START).trajectory


def cost_of(problem, x, work, stiffness=1.0):
    return evaluate(problem, x, work.spline, work.rows, stiffness)[0]
