"""Studies that fly whole episodes: the methods, selection among candidates, and feedback."""

from functools import partial
from typing import get_args

import numpy as np

from common.batches import in_batches
from common.records import Array
from planner import tuning
from planner.attempts import MAX_JUDGED, SEED_SPREAD
from planner.bundle import Bundle, Method, prior_file
from planner.mission import Mission
from planner.prior import VARIABLES
from planner.problem import Problem
from sim.draws import draw_for
from sim.evaluation import Evaluation, Stack, evaluate
from sim.excerpt import fly_excerpts
from sim.suites import GRASP_SUITES
from training import charts, store
from training.export import prior_onnx
from training.labels import Refined, in_prior_frame, label_row
from training.prior_model import fit_prior, raw_layers
from training.scenes import suite_scenes
from training.study.findings import Bench, Finding
from training.workshop import Brief, Workshop

_HARDEST = GRASP_SUITES[-1]  # the only suite with failures enough to study
_BATCH = 20


def methods(bench: Bench) -> Finding:
    rows, failures = [], dict[str, dict[str, float]]()
    for suite in GRASP_SUITES:
        missions, before = suite_scenes(bench.run.vehicle, suite, bench.scenes, "test"), None
        for method in get_args(Method):
            evaluation = _fly(bench, missions, method, bench.bundle)
            rows.append([suite, method, *_summary(evaluation, before)])
            failures.setdefault(method, {})[suite] = evaluation.failures.total()
            before = evaluation if method != "critic" else before
    total = {method: sum(counts.values()) for method, counts in failures.items()}
    return Finding(
        title="The five methods",
        method="The same scenes and draws for each. Recovered and harmed count against the row "
        "above, except that both critic rows count against the evolved prior.",
        paper="Evolution removes most of the heuristic seed's failures (83.04% to 96.26% "
        "complete), and choosing with the critic most of the rest (99.06%).",
        agrees=total["evolved"] < total["heuristic"] / 2 and total["critic"] < total["evolved"] / 2,
        header=["suite", "method", *_SUMMARY],
        rows=rows,
        plots=[charts.bars("Failures", f"scenes of {bench.scenes}", failures)],
    )


def selection(bench: Bench) -> Finding:
    run = bench.run
    missions = suite_scenes(run.vehicle, _HARDEST, bench.scenes, "test")
    batches = in_batches(missions, _BATCH)
    work = partial(fly_candidates, run.brief(run.evolved, run.critic))
    cost, energy, completed = np.concatenate(list(run.spread(work, batches))).transpose(2, 0, 1)
    choices = {
        "first candidate": np.zeros(len(cost), int),
        "lowest objective": cost.argmin(axis=1),
        "critic's choice": energy.argmin(axis=1),
        "oracle": completed.argmax(axis=1),
    }
    counts = {name: int(completed[np.arange(len(cost)), i].sum()) for name, i in choices.items()}
    failures = {name: float(len(cost) - count) for name, count in counts.items()}
    return Finding(
        title="Coverage against selection",
        method=f"{MAX_JUDGED} seeds a {_HARDEST} scene (the prior's, and perturbations of it), "
        "each solved with the hand-set cost and flown under the same draws.",
        paper="The critic chooses better among candidates than their objective does.",
        agrees=counts["critic's choice"] > counts["lowest objective"],
        header=["choice", f"complete of {len(cost)}"],
        rows=[[name, str(count)] for name, count in counts.items()],
        plots=[charts.bars("Failures", "scenes", {"failures": failures})],
    )


def feedback(bench: Bench) -> Finding:
    run = bench.run
    scenes = run.scenes("study", 0, 3 * bench.scenes)
    batches = in_batches(scenes, _BATCH)
    labels = store.joined(run.spread(partial(flown_elites, run.brief(run.evolved)), batches))
    conditions, seeds = in_prior_frame(run.vehicle, labels)
    steps = run.sizes.prior_steps // 9
    tuned = fit_prior(conditions, seeds, labels["cost"], steps, run.seed, "Feedback", run.evolved)
    files = bench.bundle.files | {prior_file("grasp", "evolved"): prior_onnx(raw_layers(tuned))}
    missions = suite_scenes(run.vehicle, _HARDEST, bench.scenes, "test")
    arms = {
        "nowhere": _fly(bench, missions, "evolved", bench.bundle),
        "the prior": _fly(bench, missions, "evolved", Bundle(bench.bundle.manifest, files)),
        "the critic, choosing": _fly(bench, missions, "critic", bench.bundle),
        "the critic, as the cost": _fly(bench, missions, "critic-cost", bench.bundle),
    }
    failures = {name: float(evaluation.failures.total()) for name, evaluation in arms.items()}
    return Finding(
        title="Where execution feedback should go",
        method=f"One more round of evolution on {len(seeds)} scenes, whose elite is the cheapest "
        f"candidate that succeeded in flight; then {_HARDEST} scenes.",
        paper="Feedback put into the prior gains little or loses; put into the critic, it gains.",
        agrees=failures["the critic, choosing"] < min(failures["the prior"], failures["nowhere"]),
        header=["feedback goes into", *_SUMMARY],
        rows=[[name, *_summary(result, arms["nowhere"])] for name, result in arms.items()],
        plots=[charts.bars("Failures", f"scenes of {bench.scenes}", {"failures": failures})],
    )


def fly_candidates(brief: Brief, missions: list[Mission]) -> Array:
    """Return [scene, candidate, (cost, energy, completed)]."""
    shop = Workshop(brief)
    results = np.tile([np.inf, np.inf, 0.0], (len(missions), MAX_JUDGED, 1))
    for mission, result in zip(missions, results, strict=True):
        problem = shop.formulator.problem(mission)
        rng = np.random.default_rng(mission.sim.seed)
        for row, (_, plan) in zip(result, _candidates(shop, problem, rng), strict=False):
            outcome = shop.simulator.fly(mission, plan, record=False).outcome
            row[:] = plan.cost, shop.critic.energy(problem, plan), outcome.complete
    return results


def flown_elites(brief: Brief, indices: range) -> store.Arrays:
    shop, rows = Workshop(brief), []
    for scene in shop.scenes(indices):
        mission, candidates = scene.mission, _candidates(shop, scene.problem, scene.rng)
        plans = [candidate.trajectory for candidate in candidates]
        outcomes = fly_excerpts(shop.simulator, mission, plans, draw_for(brief.vehicle, mission))
        if won := [c for c, outcome in zip(candidates, outcomes, strict=True) if outcome.complete]:
            rows.append(label_row(scene, min(won, key=lambda c: c.trajectory.cost)))
    return store.stacked(rows)


def _candidates(shop: Workshop, problem: Problem, rng: np.random.Generator) -> list[Refined]:
    """Return the safe solutions, each with a seed that leads straight to it."""
    nominal, candidates = shop.guess(problem).x, []
    for number in range(MAX_JUDGED):
        x = nominal + 2.0 * (number > 0) * SEED_SPREAD * rng.standard_normal(VARIABLES)
        schedule = tuning.COLD_START if number else tuning.WARM_START
        trajectory, fault = shop.refiner.refine(problem, x, schedule)
        if fault is None:
            candidates.append(Refined(x, trajectory))
    return candidates


def _fly(bench: Bench, missions: list[Mission], method: Method, bundle: Bundle) -> Evaluation:
    run = bench.run
    return evaluate(missions, Stack(run.vehicle, method, bundle, run.backend), run.spread)


_SUMMARY = [
    "complete",
    "95% interval",
    "recovered",
    "harmed",
    "duration, s",
    "grasp speed, m/s",
    "solver calls",
    "iterations",
    "median ms",
]


def _summary(evaluation: Evaluation, baseline: Evaluation | None) -> list[str]:
    result = evaluation.to_json()
    now, then = (
        np.array([trial.outcome.complete for trial in flown.trials])
        for flown in (evaluation, baseline or evaluation)
    )
    means = ("mean_duration", "mean_grasp_speed", "mean_optimizer_calls", "mean_iterations")
    return [
        f"{result['complete']} of {result['scenes']}",
        "{:.2%} to {:.2%}".format(*result["complete_interval"]),
        str((now & ~then).sum()),
        str((then & ~now).sum()),
        *("none" if result[key] is None else f"{result[key]:.2f}" for key in means),
        f"{result['planning_ms']['p50']:.2f}",
    ]
