"""Studies of the optimisation alone: its minima, its consistency and its number of waypoints."""

from collections.abc import Callable
from copy import copy
from itertools import combinations_with_replacement

import numpy as np
from msgspec.structs import replace
from scipy.spatial.distance import cdist

from common.kernel import kernel
from common.records import Array
from common.vectors import add, vec
from planner import tuning
from planner.attempts import SEED_SPREAD
from planner.mission import Mission
from planner.problem import Problem
from planner.seed import heuristic_seed
from planner.trajectory import Trajectory
from training import charts
from training.labels import THOROUGH
from training.scenes import suite_scenes
from training.study.findings import Bench, Finding
from training.workshop import Workshop

Solver = Callable[[Mission, Array | float], Trajectory]  # of a mission and a nudge to the seed

_SAME_PATH = 0.1  # m of Frechet distance
_STARTS = 16


def minima(bench: Bench) -> Finding:
    shop, rng = Workshop(bench.run.brief()), np.random.default_rng(0)
    # Each stage's weights that are still switched off.
    stages = {
        "no grasp terms": ("position", "velocity", "axis", "funnel", "lift"),
        "position": ("velocity", "axis", "funnel", "lift"),
        "and velocity": ("axis", "funnel", "lift"),
        "and orientation": ("funnel", "lift"),
        "and approach": (),
    }
    distinct, near_best = ({stage: list[float]() for stage in stages} for _ in range(2))
    for mission in _scenes(bench, 20):
        nudges = 6.0 * SEED_SPREAD * rng.standard_normal((_STARTS, len(SEED_SPREAD)))
        for stage, unused in stages.items():
            problem = shop.formulator.problem(mission)
            for name in unused:
                setattr(problem.grasps[0].weights, name, 0.0)
            seeds = heuristic_seed(problem) + nudges
            found = [shop.refiner.refine(problem, x, THOROUGH).trajectory for x in seeds]
            costs, paths = np.array([plan.cost for plan in found]), list[Array]()
            for path in map(_path, found):
                if all(frechet(path, other) > _SAME_PATH for other in paths):
                    paths.append(path)
            distinct[stage].append(len(paths))
            near_best[stage].append(float(np.mean(costs < 1.02 * costs.min())))
    shares = [np.mean(values) for values in near_best.values()]
    return Finding(
        title="Local minima as grasp terms are added",
        method=f"{_STARTS} widely scattered seeds a standard scene, each solved thoroughly. Paths "
        f"over {_SAME_PATH} m apart count as distinct.",
        paper="Each added term leaves fewer seeds that reach a good minimum.",
        agrees=bool((np.diff(shares[:4]) < 0).all()),
        header=["terms", "distinct minima", "seeds within 2% of the best"],
        rows=[[s, f"{np.mean(distinct[s]):.1f}", f"{np.mean(near_best[s]):.0%}"] for s in stages],
        plots=[charts.boxes("Distinct minima a scene", "minima", distinct)],
    )


def consistency(bench: Bench) -> Finding:
    seeds, conditions = dict[str, list[float]](), dict[str, list[float]]()
    for name, solve in _solvers(bench).items():
        rng, seeds[name], conditions[name] = np.random.default_rng(0), [], []
        for mission in _scenes(bench, 4):
            path = _path(solve(mission, 0.0))
            nudge = SEED_SPREAD * rng.standard_normal(len(SEED_SPREAD))
            seeds[name].append(frechet(path, _path(solve(mission, nudge))))
            nearby = _moved(mission, rng.normal(0, 0.03, 6))
            conditions[name].append(frechet(path, _path(solve(nearby, 0.0))))
    medians = {name: (np.median(seeds[name]), np.median(conditions[name])) for name in seeds}
    return Finding(
        title="Consistency",
        method="Frechet distance between the body's paths, after perturbing the seed, and after "
        "moving start and goal by 3 cm (one standard deviation, on each axis).",
        paper="The evolved prior's trajectories move least when the seed is perturbed, then the "
        "offline prior's, then the heuristic's.",
        agrees=bool(medians["evolved"][0] < medians["offline"][0] < medians["heuristic"][0]),
        header=["seed", "perturbed seed, median m", "nearby conditions, median m"],
        rows=[[name, f"{a:.4f}", f"{b:.4f}"] for name, (a, b) in medians.items()],
        plots=[
            charts.boxes("Perturbed seed", "m", seeds),
            charts.boxes("Nearby conditions", "m", conditions),
        ],
    )


def predictability(bench: Bench) -> Finding:
    shifts = np.random.default_rng(0).uniform(-0.3, 0.3, (148, 6))
    padded = np.column_stack([np.ones(len(shifts)), shifts]).T
    quadratic = np.column_stack([a * b for a, b in combinations_with_replacement(padded, 2)])
    fit, fresh = slice(100), slice(100, None)
    errors = {"constant": dict[str, float](), "quadratic": dict[str, float]()}
    for name, solve in _solvers(bench).items():
        misses = {model: list[float]() for model in errors}
        for mission in _scenes(bench, 80):
            paths = np.array([_path(solve(_moved(mission, s), 0.0)).ravel() for s in shifts])
            for model, terms in (("constant", quadratic[:, :1]), ("quadratic", quadratic)):
                miss = terms[fresh] @ np.linalg.lstsq(terms[fit], paths[fit])[0] - paths[fresh]
                misses[model] += np.sqrt(3 * (miss**2).mean(axis=1)).tolist()
        for model in errors:
            errors[model][name] = float(np.median(misses[model]))
    best = errors["quadratic"]
    return Finding(
        title="Predicting trajectories from conditions",
        method="Start and goal move up to 0.3 m on each axis. Models of the body's path are fitted "
        "to 100 such conditions and tested on 48 more; the error is the median rms distance.",
        paper="A quadratic model predicts the evolved prior's trajectories best, and hardly "
        "improves on a constant for the heuristic seed's.",
        agrees=min(best, key=best.__getitem__) == "evolved"
        and best["heuristic"] > 0.8 * errors["constant"]["heuristic"],
        header=["seed", "constant, m", "quadratic, m"],
        rows=[[name, f"{errors['constant'][name]:.4f}", f"{best[name]:.4f}"] for name in best],
        plots=[charts.bars("Prediction error", "m", errors)],
    )


def waypoints(bench: Bench) -> Finding:
    shop, rows, costs = Workshop(bench.run.brief()), [], dict[str, list[float]]()
    for count in (3, 5, 7):
        problems = [_with_waypoints(shop.formulator.problem(m), count) for m in _scenes(bench, 2)]
        found = [shop.refiner.refine(p, heuristic_seed(p), tuning.COLD_START) for p in problems]
        plans = [candidate.trajectory for candidate in found]
        costs[f"{count} waypoints"] = [plan.cost for plan in plans]
        means = np.mean([(plan.cost, plan.duration, plan.iterations) for plan in plans], axis=0)
        safe = np.mean([candidate.fault is None for candidate in found])
        rows.append([str(count), f"{safe:.1%}", *(f"{mean:.3f}" for mean in means)])
    three, five, seven = map(np.mean, costs.values())
    return Finding(
        title="Three, five and seven waypoints",
        method="One solver call from the heuristic seed, on standard scenes.",
        paper="Three are too few, and seven add little to five.",
        agrees=bool(three - five > 2 * abs(five - seven)),
        header=["waypoints", "safe", "cost", "duration, s", "iterations"],
        rows=rows,
        plots=[charts.boxes("Cost", "s", costs)],
    )


def frechet(a: Array, b: Array) -> float:
    """Return the discrete Frechet distance between two paths."""
    return _couple(cdist(a, b))


@kernel
def _couple(leash: Array) -> float:
    for i in range(leash.shape[0]):
        for k in range(leash.shape[1]):
            before = leash[max(i - 1, 0), max(k - 1, 0)]
            if i and k:
                before = min(before, leash[i - 1, k], leash[i, k - 1])
            leash[i, k] = max(leash[i, k], before)
    return leash[-1, -1]


def _path(trajectory: Trajectory) -> Array:
    return trajectory.sample(np.linspace(0, trajectory.duration, 200)).position


def _scenes(bench: Bench, fewer: int) -> list[Mission]:
    return suite_scenes(bench.run.vehicle, "standard", max(bench.scenes // fewer, 1), "test")


def _moved(mission: Mission, shift: Array) -> Mission:
    start, goal = add(mission.start, vec(shift)), add(mission.goal, vec(shift[3:]))
    return replace(mission, start=start, goal=goal)


def _with_waypoints(problem: Problem, count: int) -> Problem:
    setup = copy(problem.setup)
    setup.segments = count + 1
    setup.carry_from = problem.grasps[0].knot = (count + 1) // 2
    return problem._replace(setup=setup)


def _solvers(bench: Bench) -> dict[str, Solver]:
    def solver(shop: Workshop) -> Solver:
        def solve(mission: Mission, nudge: Array | float) -> Trajectory:
            problem, learned = shop.formulator.problem(mission), bool(shop.brief.prior)
            x = shop.guess(problem).x if learned else heuristic_seed(problem)
            schedule = tuning.WARM_START if learned else tuning.COLD_START
            return shop.refiner.refine(problem, x + nudge, schedule).trajectory

        return solve

    run = bench.run
    priors = {"heuristic": None, "offline": run.offline, "evolved": run.evolved}
    return {name: solver(Workshop(run.brief(prior))) for name, prior in priors.items()}
