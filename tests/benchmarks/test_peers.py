"""The comparison means something only while the peers solve the planner's own problem."""

import numpy as np
import pytest

from planner.seed import heuristic_seed
from sim.suites import scene
from tests.benchmarks.gradient import cost_and_gradient
from tests.benchmarks.ipopt import Ipopt, SymbolicModel
from tests.benchmarks.lbfgsb import Lbfgsb
from tests.benchmarks.symbolic_cost import flatten
from tests.planning import cost_of, refine


@pytest.fixture(scope="module")
def problems(planner):
    return [planner.formulator.problem(scene("standard", i, stream="tuning")) for i in range(3)]


@pytest.fixture(scope="module")
def model(problems):
    return SymbolicModel(problems[0], compiled=False)


def test_both_peers_have_our_cost_and_the_same_gradient(planner, problems, model):
    for problem in problems:
        work, seed = planner.refiner.workspace(problem), heuristic_seed(problem)
        solution, scratch = seed.copy(), np.zeros_like(work.spline.coefficients)
        refine(planner, problem, solution)
        for x, stiffness in ((seed, 0.1), (seed - 0.1, 1.0), (solution, 1.0)):
            exact = np.zeros_like(x)
            cost = cost_and_gradient(problem, x, work.spline, work.rows, stiffness, scratch, exact)
            symbolic_cost, symbolic_gradient = model.gradient(x, flatten(problem, stiffness))
            assert float(symbolic_cost) == pytest.approx(cost, rel=1e-8)
            assert symbolic_gradient.full().ravel() == pytest.approx(exact, rel=1e-5, abs=1e-6)


def test_both_peers_end_near_our_cost(planner, problems, model):
    problem, work = problems[0], planner.refiner.workspace(problems[0])
    ours = refine(planner, problem, heuristic_seed(problem)).cost
    for peer in (Lbfgsb(planner, 1e-6), Ipopt(model, 1e-3)):
        x = peer.prepare(problem)(heuristic_seed(problem))
        assert cost_of(problem, x, work) == pytest.approx(ours, rel=0.04)
