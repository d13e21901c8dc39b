"""Packs trained networks into a bundle, and measures it."""

from importlib.metadata import version
from typing import Any

import jax.numpy as jnp
import msgspec
import numpy as np
from msgspec.structs import replace

from common.records import Array
from planner import tuning
from planner.bundle import (
    JUDGED_SKILLS,
    Bundle,
    Known,
    Manifest,
    Method,
    Skill,
    Trust,
    checksum,
    critic_files,
    prior_file,
)
from planner.fingerprint import fingerprint
from planner.problem import NO_CRITIC
from sim.evaluation import Stack, evaluate
from training import mlp
from training.critic_model import critic_weights, energy
from training.export import critic_onnx, prior_onnx
from training.prior_model import raw_layers
from training.run import Run
from training.scenes import suite_scenes
from training.settings import ENOUGH_SCENES
from training.skills import SKILLS
from training.store import Arrays
from training.workshop import Workshop

CONTENDERS: tuple[Method, ...] = ("evolved", "critic", "critic-cost")  # of equals, the last wins

_ACCEPTED_SHARE = 0.96  # of nominal plans whose energy the critic lets pass
_KNOWN_INPUTS = 3


def pack(run: Run) -> Bundle:
    """Return the run's earlier skills, with its own added."""
    bundle, judged = run.earlier or _empty_bundle(run), run.skill in JUDGED_SKILLS
    rng = np.random.default_rng(run.seed)
    priors: dict[Method, Arrays] = {"offline": run.offline, "evolved": run.evolved}
    if judged:
        priors["critic-cost"] = run.aligned
    low, high = run.offline["trusted"].tolist()
    trust = Trust((low, high), _max_energy(run) if judged else None)
    counts = {f"{run.skill}_executions": int(run.critic["executions"])} if judged else {}
    manifest = replace(
        bundle.manifest,
        skills=bundle.manifest.skills | {run.skill: trust},
        training=bundle.manifest.training | counts,
    )
    bundle = Bundle(manifest, bundle.files)
    for method, model in priors.items():
        layers, inputs = raw_layers(model), _examples(rng, *model["trusted"])
        outputs = mlp.forward(layers, jnp.asarray(inputs))
        files = {prior_file(run.skill, method): prior_onnx(layers)}
        bundle = _with_network(bundle, files, Known(inputs.tolist(), outputs.ravel().tolist()))
    return with_critic(bundle, run.critic, run.skill) if judged else bundle


def with_critic(bundle: Bundle, critic: Arrays, skill: Skill = "grasp") -> Bundle:
    layers, (onnx, weights) = mlp.from_arrays(critic), critic_files(skill)
    files = {onnx: critic_onnx(layers), weights: critic_weights(critic).to_bytes()}
    inputs = _examples(np.random.default_rng(0), critic["low"], critic["high"])
    energies = energy(mlp.forward(layers, jnp.asarray(inputs)))
    return _with_network(bundle, files, Known(inputs.tolist(), energies.tolist()))


def measure(run: Run, bundle: Bundle, method: Method) -> dict[str, Any]:
    """Fly whole episodes on each suite's tuning scenes, which are the same for every bundle."""
    results: dict[str, Any] = {}
    stack = Stack(run.vehicle, method, bundle, run.backend)
    for suite in (suite for skill in bundle.manifest.skills for suite in SKILLS[skill].SUITES):
        missions = suite_scenes(run.vehicle, suite, run.sizes.evaluation_scenes, "tuning")
        results[suite] = evaluate(missions, stack, run.spread).to_json()
    return results


def with_evaluation(bundle: Bundle, evaluation: dict[str, Any]) -> Bundle:
    """Record the evaluation, and make the method that completes the most the default."""

    def completed(method: Method) -> int:
        return sum(result["complete"] for result in evaluation[method].values())

    proven = all(r["scenes"] >= ENOUGH_SCENES for rs in evaluation.values() for r in rs.values())
    best = max(reversed(CONTENDERS), key=completed) if proven else "evolved"
    manifest = replace(bundle.manifest, evaluation=evaluation, default_method=best)
    return Bundle(manifest, bundle.files)


def _empty_bundle(run: Run) -> Bundle:
    origin = {
        "osprey": version("osprey"),
        "seed": run.seed,
        "sizes": msgspec.to_builtins(run.sizes),
    }
    manifest = Manifest(
        checksums={},
        fingerprint=fingerprint(run.vehicle),
        known={},
        skills={},
        default_method=CONTENDERS[-1],
        training=origin,
    )
    return Bundle(manifest, {})


def _with_network(bundle: Bundle, files: dict[str, bytes], known: Known) -> Bundle:
    """The first of the files is the network in ONNX."""
    manifest = replace(
        bundle.manifest,
        checksums=bundle.manifest.checksums | {name: checksum(files[name]) for name in files},
        known=bundle.manifest.known | {next(iter(files)): known},
    )
    return Bundle(manifest, bundle.files | files)


def _max_energy(run: Run) -> float:
    shop, energies = Workshop(run.brief(run.evolved, run.critic)), []
    for scene in shop.scenes(run.scenes("calibration", 0, 4 * run.sizes.shard)):
        problem = scene.problem
        hand_set = problem._replace(critics=NO_CRITIC)
        trajectory, _ = shop.refiner.refine(hand_set, shop.guess(problem).x, tuning.WARM_START)
        energies.append(shop.critic.energy(problem, trajectory))
    return float(np.quantile(energies, _ACCEPTED_SHARE))


def _examples(rng: np.random.Generator, low: Array, high: Array) -> Array:
    """Return inputs near the middle of a range, exact in single precision."""
    shares = rng.uniform(0.45, 0.55, (_KNOWN_INPUTS, len(low)))
    return (low + shares * (high - low)).astype(np.float32)
