"""Packs trained networks into a bundle, and measures it."""

from importlib.metadata import version
from typing import Any

import jax.numpy as jnp
import msgspec
import numpy as np

from common.records import Array
from common.vehicle import Vehicle
from planner import tuning
from planner.bundle import (
    CRITIC,
    CRITIC_WEIGHTS,
    PRIOR_OF,
    Bundle,
    Known,
    Manifest,
    Method,
    checksum,
)
from planner.fingerprint import fingerprint
from planner.problem import NO_CRITIC
from sim.evaluation import Stack, evaluate
from sim.parallel import Spread
from sim.suites import GRASP_SUITES
from training import mlp
from training.critic_model import critic_weights, energy
from training.export import critic_onnx, prior_onnx
from training.prior_model import raw_layers
from training.run import Run
from training.scenes import suite_scenes
from training.store import Arrays
from training.workshop import Workshop

CONTENDERS: tuple[Method, ...] = ("evolved", "critic", "critic-cost")  # of equals, the last wins

_ACCEPTED_SHARE = 0.96  # of nominal plans whose energy the critic lets pass
_KNOWN_INPUTS = 3


def pack(run: Run) -> Bundle:
    files: dict[str, bytes] = {}
    known: dict[str, Known] = {}
    rng = np.random.default_rng(run.seed)
    priors: dict[Method, Arrays] = {
        "offline": run.offline,
        "evolved": run.evolved,
        "critic-cost": run.aligned,
    }
    for method, model in priors.items():
        layers, inputs = raw_layers(model), _examples(rng, *model["trusted"])
        files[PRIOR_OF[method]] = prior_onnx(layers)
        seeds = mlp.forward(layers, jnp.asarray(inputs))[:, :-1]
        known[PRIOR_OF[method]] = Known(inputs.tolist(), seeds.ravel().tolist())
    low, high = run.offline["trusted"].tolist()
    manifest = Manifest(
        checksums={},
        fingerprint=fingerprint(run.vehicle),
        known=known,
        conditions=(low, high),
        max_energy=_max_energy(run),
        default_method=CONTENDERS[-1],
        training={
            "osprey": version("osprey"),
            "seed": run.seed,
            "sizes": msgspec.to_builtins(run.sizes),
            "executions": int(run.critic["executions"]),
        },
    )
    return with_critic(Bundle(manifest, files), run.critic)


def with_critic(bundle: Bundle, critic: Arrays) -> Bundle:
    """Return the bundle with this critic, and with its checksums brought up to date."""
    layers = mlp.from_arrays(critic)
    files = bundle.files | {
        CRITIC: critic_onnx(layers),
        CRITIC_WEIGHTS: critic_weights(critic).to_bytes(),
    }
    inputs = _examples(np.random.default_rng(0), critic["low"], critic["high"])
    energies = energy(mlp.forward(layers, jnp.asarray(inputs)))
    manifest = msgspec.structs.replace(
        bundle.manifest,
        checksums={name: checksum(data) for name, data in files.items()},
        known=bundle.manifest.known | {CRITIC: Known(inputs.tolist(), energies.tolist())},
    )
    return Bundle(manifest, files)


def measure(
    bundle: Bundle, vehicle: Vehicle, method: Method, scenes: int, spread: Spread
) -> dict[str, Any]:
    """Fly whole episodes on each suite's tuning scenes, which are the same for every bundle."""
    results: dict[str, Any] = {}
    for suite in GRASP_SUITES:
        missions = suite_scenes(vehicle, suite, scenes, "tuning")
        results[suite] = evaluate(missions, Stack(vehicle, method, bundle), spread).to_json()
    return results


def with_evaluation(bundle: Bundle, evaluation: dict[str, Any]) -> Bundle:
    """Record the evaluation, and make the method that completes the most the default."""

    def completed(method: Method) -> int:
        return sum(result["complete"] for result in evaluation[method].values())

    best = max(reversed(CONTENDERS), key=completed)
    manifest = msgspec.structs.replace(bundle.manifest, evaluation=evaluation, default_method=best)
    return Bundle(manifest, bundle.files)


def _max_energy(run: Run) -> float:
    shop, energies = Workshop(run.brief(run.evolved, run.critic)), []
    for _, problem, _ in shop.scenes(run.scenes("calibration", 0, 4 * run.sizes.shard)):
        hand_set = problem._replace(critics=NO_CRITIC)
        trajectory, _ = shop.refiner.refine(hand_set, shop.guess(problem).x, tuning.WARM_START)
        energies.append(shop.critic.energy(problem, trajectory))
    return float(np.quantile(energies, _ACCEPTED_SHARE))


def _examples(rng: np.random.Generator, low: Array, high: Array) -> Array:
    """Return inputs near the middle of a range, exact in single precision."""
    shares = rng.uniform(0.45, 0.55, (_KNOWN_INPUTS, len(low)))
    return (low + shares * (high - low)).astype(np.float32)
