"""A training run, stage by stage. Asking for a stage does whatever it needs that is not on disk."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import msgspec

from common.batches import in_batches
from common.errors import InputError, blaming
from common.vehicle import Vehicle
from planner.bundle import Bundle, Skill
from planner.fingerprint import Fingerprint, fingerprint
from sim.backend import MUJOCO, Backend
from sim.parallel import Spread
from training import store
from training.critic_model import critic_weights, fit_critic
from training.curves import write_curves
from training.executions import (
    PLANS_PER_SCENE,
    Examples,
    examples_of,
    execute_scenes,
    read_executions,
)
from training.export import critic_onnx, prior_onnx
from training.labels import evolve_scenes, in_prior_frame, solve_scenes
from training.mlp import from_arrays
from training.prior_model import fit_prior, raw_layers
from training.settings import Sizes
from training.skills import SKILLS
from training.store import Arrays
from training.workshop import Brief

FORMAT = 1

_OCCUPIED = "the folder holds other files; choose a new or empty one for --out"
_SHRINKING = 0.6  # of the candidates' spread, from one round of evolution to the next
# Each stage and each of its rounds has scenes of its own.
_STAGES = ("solves", "evolved", "executions", "aligned", "calibration", "study")
_ROUND_STRIDE, _STAGE_STRIDE = 10**7, 10**9


class Recipe(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a run's folder was begun with. Resuming with anything else would mix two runs."""

    format: int
    seed: int
    sizes: Sizes
    fingerprint: Fingerprint
    vehicle: dict[str, Any]
    backend: str = "mujoco"


class BeyondTheVehicle(InputError):
    """No scene of a skill can be planned."""


@dataclass
class Run:
    """One skill's part of the run in `folder`."""

    folder: Path
    vehicle: Vehicle
    sizes: Sizes
    seed: int
    spread: Spread
    skill: Skill = "grasp"
    earlier: Bundle | None = None  # the skills before it
    backend: Backend = MUJOCO

    def __post_init__(self) -> None:
        values = fingerprint(self.vehicle), msgspec.to_builtins(self.vehicle), self.backend.name
        with blaming(self.folder):
            _claim(self.folder, msgspec.json.encode(Recipe(FORMAT, self.seed, self.sizes, *values)))

    def solves(self) -> Arrays:
        work = partial(solve_scenes, self.brief())
        return self._labels(self._shards("solves", 0, self.sizes.solves, work))

    @cached_property
    def offline(self) -> Arrays:
        steps = self.sizes.prior_steps
        return self._prior("offline", self.solves, steps, None)

    @cached_property
    def evolved(self) -> Arrays:
        return self._evolve("evolved", self.offline, self.sizes.candidates, self.solves(), None)

    def executions(self, round: int) -> list[Path]:
        """After the first round, the critic is the solver's cost, and so is shown its mistakes."""
        brief = self.brief(self.evolved, self._critic(round - 1) if round else None)
        scenes = math.ceil(
            SKILLS[self.skill].SHARE * self.sizes.executions[round] / PLANS_PER_SCENE
        )
        return self._shards("executions", round, scenes, partial(execute_scenes, brief))

    @cached_property
    def all_examples(self) -> Examples:
        return self.examples(len(self.sizes.executions))

    def examples(self, rounds: int) -> Examples:
        paths = [path for round in range(rounds) for path in self.executions(round)]
        return examples_of(self.vehicle, read_executions(paths))

    @cached_property
    def critic(self) -> Arrays:
        return self._critic(len(self.sizes.executions) - 1)

    @cached_property
    def aligned(self) -> Arrays:
        return self._evolve(
            "aligned", self.evolved, self.sizes.aligning_candidates, {}, self.critic
        )

    def brief(self, prior: Arrays | None = None, critic: Arrays | None = None) -> Brief:
        return Brief(
            self.vehicle,
            self.seed,
            prior_onnx(raw_layers(prior)) if prior else b"",
            critic_onnx(from_arrays(critic)) if critic else b"",
            critic_weights(critic).to_bytes() if critic else b"",
            self.skill,
            self.earlier,
            self.backend,
        )

    @staticmethod
    def scenes(stage: str, round: int, count: int) -> range:
        first = _STAGES.index(stage) * _STAGE_STRIDE + round * _ROUND_STRIDE
        return range(first, first + count)

    def _evolve(
        self,
        stage: str,
        prior: Arrays,
        candidates: tuple[int, ...],
        replay: Arrays,
        critic: Arrays | None,
    ) -> Arrays:
        kept = self.sizes.aligning_replay if critic else self.sizes.replay
        scenes, steps = kept // len(candidates), self.sizes.prior_steps // (1 if critic else 3)
        for round, count in enumerate(candidates):
            work = partial(evolve_scenes, self.brief(prior, critic), count, _SHRINKING**round)
            elites = self._labels(self._shards(stage, round, scenes, work))
            replay = {k: v[-kept:] for k, v in store.joined([replay, elites]).items()}
            prior = self._prior(f"{stage}-{round}", replay.copy, steps, prior)
        return prior

    def _prior(
        self, name: str, labels: Callable[[], Arrays], steps: int, previous: Arrays | None
    ) -> Arrays:
        def make() -> Arrays:
            data = labels()
            conditions, seeds = in_prior_frame(self.vehicle, data)
            label = f"Fitting {self.skill} prior {name}"
            return fit_prior(conditions, seeds, data["cost"], steps, self.seed, label, previous)

        return self._network(f"prior-{name}", make)

    def _critic(self, round: int) -> Arrays:
        def make() -> Arrays:
            label = f"Fitting {self.skill} critic {round}"
            steps = math.ceil(SKILLS[self.skill].SHARE * self.sizes.critic_steps)
            return fit_critic(self.examples(round + 1), steps, self.seed, label)

        return self._network(f"critic-{round}", make)

    def _network(self, name: str, make: Callable[[], Arrays]) -> Arrays:
        path = self.folder / "networks" / f"{self.skill}-{name}.npz"
        if not path.exists():
            store.save(path, make())
            write_curves(self.folder)
        return store.load(path)

    def _shards(
        self, stage: str, round: int, count: int, work: Callable[[range], Arrays]
    ) -> list[Path]:
        jobs = in_batches(self.scenes(stage, round, count), self.sizes.shard)
        name = f"{self.skill}-{stage}-{round}"
        return store.fill_shards(
            self.folder / "data" / name, work, jobs, self.spread, f"Data {name}"
        )

    def _labels(self, paths: list[Path]) -> Arrays:
        shards = list(map(store.load, paths))
        if not any(shards):
            raise BeyondTheVehicle(
                f"no {self.skill} can be planned with this vehicle; "
                f"`sim fly examples/{self.skill}.toml --vehicle FILE` says why"
            )
        return store.joined(shards)


def _claim(folder: Path, recipe: bytes) -> None:
    path = folder / "run.json"
    if path.exists():
        try:
            then = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
        except msgspec.DecodeError:
            raise InputError(_OCCUPIED) from None
        now = msgspec.json.decode(recipe)
        if changed := [key for key in now | then if then.get(key) != now.get(key)]:
            raise InputError(
                f"this run was begun with another {' and '.join(changed)}; "
                "resume it with the same options, or choose a new --out"
            )
    elif folder.exists() and any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise InputError(_OCCUPIED)
    else:
        store.write_whole(path, recipe)
