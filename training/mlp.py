"""Multilayer perceptrons in JAX, and the loop that fits them. JAX uses a GPU if it finds one."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from common.cli import progress
from common.records import Array
from training.store import Arrays

Layers = list[tuple[Any, Any]]  # weights and biases; an ensemble's have a leading axis
Loss = Callable[[Layers, Any, jax.Array], jax.Array]  # of layers, data and a random key

_CURVE_POINTS = 30


def new_layers(rng: np.random.Generator, sizes: list[int], leading: tuple[int, ...] = ()) -> Layers:
    return [
        (rng.normal(0, (1.5 / n) ** 0.5, (*leading, n, m)), np.zeros((*leading, m)))
        for n, m in pairwise(sizes)
    ]


def forward(layers: Layers, x: Any) -> jax.Array:
    for weights, biases in layers[:-1]:
        x = jax.nn.squareplus(_affine(x, weights, biases), 1.0)
    return _affine(x, *layers[-1])


def fit(
    layers: Layers,
    loss: Loss,
    data: Any,
    held_out: Callable[[Layers], jax.Array],
    steps: int,
    rate: float,
    decay: float,
    seed: int,
    label: str,
) -> tuple[Layers, Array]:
    """Return the fitted layers, and a learning curve: rows of step, loss and held-out loss."""
    stride = max(steps // _CURVE_POINTS, 1)
    schedule = optax.warmup_cosine_decay_schedule(0.0, rate, steps // 20, steps, rate / 300)
    optimiser = optax.chain(
        optax.clip_by_global_norm(1.0), optax.adamw(schedule, weight_decay=decay)
    )

    @jax.jit
    def advance(carry: Any, data: Any, key: jax.Array) -> tuple[Any, jax.Array]:
        def step(carry: Any, key: jax.Array) -> tuple[Any, jax.Array]:
            layers, state = carry
            value, slopes = jax.value_and_grad(loss)(layers, data, key)
            updates, state = optimiser.update(slopes, state, layers)
            return (optax.apply_updates(layers, updates), state), value

        return jax.lax.scan(step, carry, jax.random.split(key, stride))

    layers, data = jax.tree.map(jnp.asarray, (layers, data))
    carry, curve = (layers, optimiser.init(layers)), []
    keys = jax.random.split(jax.random.key(seed), steps // stride)
    for number, key in enumerate(progress(keys, len(keys), label), start=1):
        carry, losses = advance(carry, data, key)
        curve.append((number * stride, float(losses.mean()), float(held_out(carry[0]))))
    return jax.tree.map(np.asarray, carry[0]), np.array(curve)


def with_raw_inputs(layers: Layers, mean: Array, transform: Array) -> Layers:
    """Fold `(x - mean) @ transform` into the first layer."""
    weights = transform.astype(float) @ layers[0][0]
    return [(weights, layers[0][1] - mean @ weights), *layers[1:]]


def to_arrays(layers: Layers) -> Arrays:
    return {
        f"{part}{i}": a for i, pair in enumerate(layers) for part, a in zip("wb", pair, strict=True)
    }


def from_arrays(arrays: Arrays) -> Layers:
    count = sum(name[0] == "w" and name[1:].isdigit() for name in arrays)
    return [(arrays[f"w{i}"], arrays[f"b{i}"]) for i in range(count)]


def _affine(x: Any, weights: Any, biases: Any) -> jax.Array:
    # A GPU's default of fewer bits would make the exported network differ from the trained one.
    return jnp.matmul(x, weights, precision="highest") + biases[..., None, :]
