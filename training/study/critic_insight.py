"""Studies of the critic itself, on executions that it was not fitted to."""

import jax
import numpy as np
from scipy.stats import mannwhitneyu

from common.records import Array
from planner.features import DESCRIPTOR, FIRST_TRAIT, TIMES, TIMING
from training import charts, mlp
from training.critic_model import energy, is_held_out, outcome_pairs
from training.skills.grasp import STAGES
from training.study.findings import Bench, Finding

_BINS = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99, 0.999, 1.0)
_PATH_POINTS = 16  # of the integral of the gradient


def calibration(bench: Bench) -> Finding:
    features, labels, _ = _held_out(bench)
    logits = mlp.forward(mlp.from_arrays(bench.run.critic), features)
    chances = np.asarray(jax.nn.sigmoid(logits).mean(axis=0))
    curves: dict[str, tuple[list[float], list[float]]] = {"ideal": ([0, 1], [0, 1])}
    rows, areas = [], []
    for stage, chance, label in zip(STAGES, chances.T, labels.T > 0, strict=True):
        bins = np.digitize(chance, _BINS[1:-1])
        groups = [bins == number for number in np.unique(bins)]
        said, seen = ([float(values[g].mean()) for g in groups] for values in (chance, label))
        curves[stage] = said, seen
        error = np.average(np.abs(np.subtract(said, seen)), weights=[g.sum() for g in groups])
        pairs = label.sum() * (~label).sum()
        areas.append(mannwhitneyu(chance[label], chance[~label])[0] / pairs if pairs else np.nan)
        brier = ((chance - label) ** 2).mean()
        rows.append(
            [stage, f"{label.mean():.1%}", f"{areas[-1]:.3f}", f"{brier:.4f}", f"{error:.4f}"]
        )
    return Finding(
        title="The critic's calibration",
        method=f"{len(labels)} executions from held-out scenes, many of them varied on purpose.",
        paper="The critic tells failures from successes. The paper gives no calibration.",
        agrees=bool(areas[-1] > 0.8),
        header=["stage", "rate", "area under ROC", "Brier score", "calibration error"],
        rows=rows,
        plots=[charts.lines("Reliability", "predicted", "observed", curves)],
    )


def contributions(bench: Bench) -> Finding:
    features, labels, scene = _held_out(bench)
    layers = mlp.from_arrays(bench.run.critic)
    slope = jax.jit(jax.grad(lambda x: energy(mlp.forward(layers, x)).sum()))
    won, lost = outcome_pairs(labels[:, -1], scene).T
    change = features[won] - features[lost]
    points = (np.arange(_PATH_POINTS) + 0.5) / _PATH_POINTS
    credit = change * np.mean([slope(features[lost] + at * change) for at in points], axis=0)
    by_kind, by_time = dict[str, dict[str, float]](), dict[str, dict[str, float]]()
    touched = labels[lost, 0] > 0
    for cause, chosen in (("no contact", ~touched), ("lost after contact", touched)):
        total = credit[chosen, :FIRST_TRAIT].sum(axis=0)
        motion = total[:TIMING].reshape(len(TIMES), len(DESCRIPTOR), 3).sum(axis=2)
        parts = [*motion.sum(axis=0), *total[TIMING:]]
        scale = np.abs(parts).sum() + 1e-9
        names = [*DESCRIPTOR, "grasp time", "distance"]
        by_kind[cause] = {
            name: float(-part / scale) for name, part in zip(names, parts, strict=True)
        }
        sums = zip(TIMES, motion.sum(axis=1), strict=True)
        by_time[cause] = {f"{t:+.2f} s": float(-part / scale) for t, part in sums}
    missed = by_kind["no contact"]
    return Finding(
        title="What the critic looks at",
        method=f"Integrated gradients of the energy, from a failure to a success of one scene, "
        f"over {len(won)} pairs; shares of the fall in energy.",
        paper="Recovering a missed contact is mostly credited to the body's acceleration and "
        "velocity. (Its descriptor holds the body's position where ours has the tool's offset.)",
        agrees=missed["body velocity"] + missed["body acceleration"] > 0.5,
        header=["feature", *by_kind],
        rows=[[name, *(f"{shares[name]:.0%}" for shares in by_kind.values())] for name in missed],
        plots=[
            charts.bars("By feature", "share", by_kind),
            charts.bars("By time", "share", by_time),
        ],
    )


def _held_out(bench: Bench) -> tuple[Array, Array, Array]:
    examples = bench.run.all_examples
    held = is_held_out(examples)
    return examples.features[held], examples.labels[held], examples.scene[held]
