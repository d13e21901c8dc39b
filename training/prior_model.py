"""Fits a prior: conditions to waypoints and durations, with the cost that they lead to."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from common.records import Array
from planner.attempts import SEED_SPREAD
from planner.prior import CONDITIONS, VARIABLES
from training import mlp
from training.store import Arrays

HIDDEN = [128, 128, 128]  # small enough to leave the solver its processor cache

_BATCH = 128
_HELD_OUT = 0.04
_RANGE_SLACK = 0.05  # of the range of each condition, within which the prior is still trusted
_FIXED_SLACK = 0.05  # for one that never varied: a start this slow, in m/s and m/s2, is a hover


def fit_prior(
    conditions: Array,
    seeds: Array,
    costs: Array,
    steps: int,
    seed: int,
    label: str,
    previous: Arrays | None = None,
) -> Arrays:
    """Return the network with its scalings and learning curve. It continues from `previous`."""
    targets = np.column_stack([seeds, costs])
    model = previous or _untrained(conditions, targets, seed)
    x = (conditions - model["input_mean"]) / model["input_scale"]
    y = np.linalg.solve(model["output_basis"].T, (targets - model["output_mean"]).T).T
    order = np.random.default_rng(seed).permutation(len(x))
    held, kept = np.split(order, [max(int(_HELD_OUT * len(x)), 1)])

    def batch_loss(layers: mlp.Layers, data: Any, key: jax.Array) -> jax.Array:
        rows = jax.random.randint(key, (_BATCH,), 0, len(kept))
        return _loss(layers, data[0][rows], data[1][rows])

    layers, curve = mlp.fit(
        mlp.from_arrays(model),
        batch_loss,
        (x[kept], y[kept]),
        lambda layers: _loss(layers, x[held], y[held]),
        steps,
        rate=1e-3 if previous else 2e-3,
        decay=1e-3,
        seed=seed,
        label=label,
    )
    return model | mlp.to_arrays(layers) | {"curve": curve}


def raw_layers(model: Arrays) -> mlp.Layers:
    """Return layers that take conditions and give seed and cost in their own units."""
    scaling = np.diag(1 / model["input_scale"])
    *hidden, (weights, biases) = mlp.with_raw_inputs(
        mlp.from_arrays(model), model["input_mean"], scaling
    )
    basis = model["output_basis"]
    return [*hidden, (weights @ basis, biases @ basis + model["output_mean"])]


def _loss(layers: mlp.Layers, x: Any, y: Any) -> jax.Array:
    # Distance, not its square: between two modes, it takes the commoner rather than their mean.
    squares = (mlp.forward(layers, x) - y) ** 2
    return jnp.sqrt(squares.mean(axis=1) + 1e-4).mean()


def _untrained(conditions: Array, targets: Array, seed: int) -> Arrays:
    # Half whitened: the small components of a trajectory are its roughness, and they cost the most.
    units = np.append(SEED_SPREAD, 0.05)
    variances, directions = np.linalg.eigh(np.cov((targets / units).T))
    basis = (directions * (variances + 1e-4) ** 0.25).T * units
    spans = np.ptp(conditions, axis=0)
    slack = np.where(spans > 1e-3, _RANGE_SLACK * spans, _FIXED_SLACK)
    layers = mlp.new_layers(np.random.default_rng(seed), [CONDITIONS, *HIDDEN, VARIABLES + 1])
    return mlp.to_arrays(layers) | {
        "input_mean": conditions.mean(axis=0),
        "input_scale": np.where(spans > 1e-3, conditions.std(axis=0), np.inf),
        "output_mean": targets.mean(axis=0),
        "output_basis": 3.0 * basis,
        "trusted": np.array([conditions.min(axis=0) - slack, conditions.max(axis=0) + slack]),
    }
