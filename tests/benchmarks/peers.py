"""Our solver against SciPy's L-BFGS-B and CasADi with IPOPT: same scenes, cost and seeds."""

import time
from typing import NamedTuple

import numpy as np

from common.cli import progress, say
from planner.seed import heuristic_seed
from sim.suites import scene
from tests.benchmarks.ipopt import COMPILER, Ipopt, SymbolicModel
from tests.benchmarks.lbfgsb import Lbfgsb
from tests.benchmarks.symbolic_cost import flatten
from tests.planning import cost_of, new_planner, refine

# From stopping well short of our cost to converging, so that one of them is a like-for-like race.
_LBFGSB_TOLERANCES = (1e-4, 5e-5, 3e-5, 1e-5, 3e-6, 2e-6, 1e-6, 1e-8)
_IPOPT_TOLERANCES = (1e-2, 3e-3, 1e-3, 3e-4, 1e-5)
_OURS = "Osprey, safety check included"


class Result(NamedTuple):
    name: str
    median_ms: float
    mean_ms: float
    mean_cost: float


class Ours:
    def __init__(self, planner):
        self._planner = planner

    def prepare(self, problem):
        def solve(x):
            refine(self._planner, problem, x)
            return x

        return solve


def compare(scenes, stream):
    planner = new_planner()
    missions = [scene("standard", index, stream=stream) for index in range(scenes)]
    problems = [planner.formulator.problem(mission) for mission in missions]
    say("Building the CasADi model" + (" as C..." if COMPILER else "; without gcc it is slower"))
    model = SymbolicModel(problems[0])
    solvers = {
        _OURS: Ours(planner),
        **{f"L-BFGS-B, tolerance {t:g}": Lbfgsb(planner, t) for t in _LBFGSB_TOLERANCES},
        **{f"IPOPT, tolerance {t:g}": Ipopt(model, t) for t in _IPOPT_TOLERANCES},
    }
    times, costs = np.zeros((2, len(solvers), scenes))
    # Taking turns on each scene, and counting CPU time, keeps other load out of the ratios.
    for column, problem in enumerate(progress(problems, scenes, "Solving")):
        seed, work = heuristic_seed(problem), planner.refiner.workspace(problem)
        for row, solver in enumerate(solvers.values()):
            solve, x = solver.prepare(problem), seed.copy()
            began = time.thread_time()
            x = solve(x)
            times[row, column] = 1e3 * (time.thread_time() - began)
            costs[row, column] = cost_of(problem, x, work)
            symbolic = float(model.cost(x, flatten(problem, 1.0)))
            np.testing.assert_allclose(symbolic, costs[row, column], rtol=1e-6)
    columns = np.median(times, axis=1), times.mean(axis=1), costs.mean(axis=1)
    return [Result(*row) for row in zip(solvers, *columns, strict=True)]


def report(results):
    ours, *peers = results
    yield f"{'':<32}{'median ms':>10}{'mean ms':>10}{'mean cost':>11}{'time':>9}{'cost':>9}"
    for name, median_ms, mean_ms, cost in results:
        ratios = f"{mean_ms / ours.mean_ms:8.1f}x{cost / ours.mean_cost - 1:+9.2%}"
        yield f"{name:<32}{median_ms:10.2f}{mean_ms:10.2f}{cost:11.4f}{ratios}"
    best = min(peer.mean_cost for peer in peers)
    yield f"our cost against the lowest that a peer reaches: {ours.mean_cost / best - 1:+.2%}"
    for label, bar in (("0.2% of ours", 1.002 * ours.mean_cost), ("2% of the lowest", 1.02 * best)):
        if rivals := [peer for peer in peers if peer.mean_cost <= bar]:
            rival = min(rivals, key=lambda peer: peer.mean_ms)
            ratio = rival.mean_ms / ours.mean_ms
            yield f"fastest peer at a cost within {label}: {rival.name}, {ratio:.1f}x our time"
