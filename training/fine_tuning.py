"""Moves a bundle's critic towards what happened in real flights."""

import math
from functools import partial
from typing import Any

import jax
import msgspec
import numpy as np

from common.batches import in_batches
from common.cli import progress
from common.vehicle import Vehicle
from planner.bundle import Bundle, critic_files, prior_file
from planner.critic import CriticWeights
from planner.critic_cost import MEMBERS
from sim.parallel import Spread
from training import mlp
from training.critic_model import batch_loss, label_loss
from training.executions import (
    PLANS_PER_SCENE,
    Examples,
    examples_of,
    execute_scenes,
    executions_in,
)
from training.packing import with_critic
from training.store import Arrays
from training.workshop import Brief

_FIRST_SCENE = 10**12  # beyond those of any run
_SHARD = 25  # scenes a job
_BATCH, _RATE = 32, 3e-4
_FLIGHT_WORTH = 20  # simulated executions that one real grasp outweighs
_MEMORY = 0.8  # the share of a simulated label that is the old critic's belief


def simulated_examples(
    bundle: Bundle, vehicle: Vehicle, count: int, seed: int, spread: Spread
) -> Examples:
    """Fly about `count` varied grasps, every other job with the critic as the cost."""
    hand_set = Brief(vehicle, seed, bundle.files[prior_file("grasp", "evolved")])
    models = prior_file("grasp", "critic-cost"), *critic_files("grasp")
    prior, critic, weights = (bundle.files[name] for name in models)
    learned = Brief(vehicle, seed, prior, critic, weights)
    scenes = range(_FIRST_SCENE, _FIRST_SCENE + math.ceil(count / PLANS_PER_SCENE))
    jobs = in_batches(scenes, _SHARD)
    shards: list[Arrays] = []
    for brief, share in ((hand_set, jobs[::2]), (learned, jobs[1::2])):
        work = partial(execute_scenes, brief)
        shards += progress(spread(work, share), len(share), "Simulating")
    return examples_of(vehicle, executions_in(shards))


def fine_tune(
    bundle: Bundle, flown: Examples, simulated: Examples, steps: int, seed: int
) -> Bundle:
    old = _critic_of(bundle)
    # A few thousand outcomes alone would wipe out what the critic learnt from far more.
    beliefs = jax.nn.sigmoid(mlp.forward(old.layers, simulated.features)).mean(axis=0)
    targets = _MEMORY * beliefs + (1 - _MEMORY) * simulated.labels
    both = np.concatenate([flown.features, simulated.features]).astype(float)
    mean, scale = both.mean(axis=0), both.std(axis=0) + 1e-3
    real, made = (flown.features - mean) / scale, (simulated.features - mean) / scale
    weight = min(_FLIGHT_WORTH * len(real) / len(made), 1.0)

    def loss(layers: mlp.Layers, data: Any, key: jax.Array) -> jax.Array:
        (x, labels), rehearsal = data
        own_key, rehearsal_key = jax.random.split(key)
        rows = jax.random.randint(own_key, (MEMBERS, _BATCH), 0, len(x))
        surprise = label_loss(mlp.forward(layers, x[rows]), labels[rows])
        return batch_loss(layers, rehearsal, rehearsal_key) + weight * surprise

    layers, _ = mlp.fit(
        mlp.with_raw_inputs(old.layers, -mean / scale, np.diag(scale)),  # undoes the scaling
        loss,
        ((real, flown.labels), (made, targets, np.zeros((0, 2), int))),
        lambda layers: label_loss(mlp.forward(layers, real), flown.labels),
        steps,
        rate=_RATE,
        decay=0.0,
        seed=seed,
        label="Fine-tuning",
    )
    raw = mlp.to_arrays(mlp.with_raw_inputs(layers, mean, np.diag(1 / scale)))
    tuned = with_critic(bundle, raw | {"low": old.low, "high": old.high})
    origin = {
        "from": bundle.manifest.name,
        "flown": len(real),
        "simulated": len(made),
        "seed": seed,
    }
    training = bundle.manifest.training | {"fine_tuned": origin}
    return Bundle(
        msgspec.structs.replace(tuned.manifest, training=training, evaluation={}), tuned.files
    )


def surprise_at(bundle: Bundle, examples: Examples) -> float:
    """Return the critic's cross-entropy on these outcomes."""
    layers = _critic_of(bundle).layers
    return float(label_loss(mlp.forward(layers, examples.features), examples.labels))


def _critic_of(bundle: Bundle) -> CriticWeights:
    return CriticWeights.from_bytes(bundle.files[critic_files("grasp")[1]])
