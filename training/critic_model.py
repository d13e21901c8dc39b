"""Fits the critic: an ensemble that predicts from a plan which stages of its task succeed."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from common.records import Array
from planner.critic import CriticWeights
from planner.critic_cost import CAUTION, HIDDEN, LEAST_VARIANCE, MARGIN, MEMBERS, STAGES
from planner.features import FEATURES, FIRST_TRAIT
from training import mlp
from training.executions import PLANS_PER_SCENE, Examples
from training.store import Arrays

_BATCH, _PAIR_BATCH = 256, 32
_PAIR_WEIGHT, _ORDER_WEIGHT = 0.05, 0.1
_HELD_OUT_EVERY = 20  # scenes
_RANGE_QUANTILE = 0.001


def fit_critic(examples: Examples, steps: int, seed: int, label: str) -> Arrays:
    """Return the ensemble with its scaling, the range it may be trusted in and a learning curve."""
    mean, transform = _whitening(examples.features)
    x, labels = (examples.features - mean) @ transform, examples.labels
    held = is_held_out(examples)
    pairs = outcome_pairs(labels[~held, -1], examples.scene[~held])
    layers = mlp.new_layers(np.random.default_rng(seed), [FEATURES, *HIDDEN, STAGES], (MEMBERS,))
    layers, curve = mlp.fit(
        layers,
        batch_loss,
        (x[~held], labels[~held], pairs),
        lambda layers: label_loss(mlp.forward(layers, x[held]), labels[held]),
        steps,
        rate=6e-3,
        decay=0.05,
        seed=seed,
        label=label,
    )
    successes = examples.features[labels[:, -1] > 0].astype(float)
    low, high = np.quantile(successes, [_RANGE_QUANTILE, 1 - _RANGE_QUANTILE], axis=0)
    raw = mlp.with_raw_inputs(layers, mean, transform)
    summary = {"low": low, "high": high + 1e-6, "curve": curve, "executions": np.array(len(x))}
    return mlp.to_arrays(raw) | summary


def critic_weights(model: Arrays) -> CriticWeights:
    return CriticWeights(mlp.from_arrays(model), model["low"], model["high"])


def is_held_out(examples: Examples) -> Array:
    return examples.scene % _HELD_OUT_EVERY == 0


def energy(logits: jax.Array) -> jax.Array:
    """From logits [member, plan, stage], the energy of each plan."""
    cautious = logits.mean(axis=0) - CAUTION * jnp.sqrt(logits.var(axis=0) + LEAST_VARIANCE)
    return jax.nn.softplus(MARGIN - cautious).sum(axis=-1)


def batch_loss(layers: mlp.Layers, data: Any, key: jax.Array) -> jax.Array:
    """Each member draws its own batch, and so stays independent of the others."""
    x, labels, pairs = data
    row_key, pair_key = jax.random.split(key)
    rows = jax.random.randint(row_key, (MEMBERS, _BATCH), 0, len(x))
    logits = mlp.forward(layers, x[rows])
    # Each stage needs the one before.
    disorder = (jax.nn.relu(jnp.diff(logits, axis=-1)) ** 2).mean()
    loss = label_loss(logits, labels[rows]) + _ORDER_WEIGHT * disorder
    if len(pairs):
        chosen = pairs[jax.random.randint(pair_key, (MEMBERS, _PAIR_BATCH), 0, len(pairs))]
        won, lost = (mlp.forward(layers, x[chosen[..., side]])[..., -1] for side in range(2))
        loss += _PAIR_WEIGHT * jax.nn.softplus(lost - won).mean()  # Bradley-Terry
    return loss


def label_loss(logits: jax.Array, labels: Any) -> jax.Array:
    return optax.sigmoid_binary_cross_entropy(logits, labels).mean()


def outcome_pairs(completed: Array, scene: Array) -> Array:
    """Return rows of the indices of a success and a failure from one scene."""
    pairs = []
    for apart in range(1, PLANS_PER_SCENE):
        first = np.flatnonzero(scene[:-apart] == scene[apart:])
        for a, b in ((first, first + apart), (first + apart, first)):
            pairs.append(np.column_stack([a, b])[completed[a] > completed[b]])
    return np.concatenate(pairs)


def _whitening(features: Array) -> tuple[Array, Array]:
    """Decorrelate the motion, short of blowing up directions in which the data hardly varies."""
    mean, scale = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float) + 1e-6
    motion = (features[:: 1 + len(features) // 50_000] - mean)[:, :FIRST_TRAIT] / scale[
        :FIRST_TRAIT
    ]
    variances, directions = np.linalg.eigh(np.cov(motion.T))
    transform = np.eye(FEATURES)
    transform[:FIRST_TRAIT, :FIRST_TRAIT] = directions / np.sqrt(variances + 0.05)
    return mean.astype(np.float32), (transform / scale[:, None]).astype(np.float32)
