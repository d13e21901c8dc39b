"""The execution-aware critic: how likely a planned grasp or throw is to work when it is flown."""

import io
import math
from operator import le
from typing import NamedTuple

import numpy as np

from common.records import Array, Table
from planner import tuning
from planner.critic_cost import CompiledCritic
from planner.features import FEATURES, FIRST_TRAIT, describe
from planner.networks import Network
from planner.problem import Problem
from planner.tasks.task import Task
from planner.trajectory import Trajectory

Layer = tuple[Array, Array]  # weights [member, input, output] and biases [member, output]

_LAYERS = ("first", "second", "third")
_TRAIT_SLACK = 0.15  # of the range of object sizes that was trained on


class CriticWeights(NamedTuple):
    layers: list[Layer]  # the first takes raw features
    low: Array  # the range of each feature among the plans that succeeded
    high: Array

    def to_bytes(self) -> bytes:
        arrays = {"low": self.low, "high": self.high}
        for name, (weights, biases) in zip(_LAYERS, self.layers, strict=True):
            arrays |= {f"{name}_weights": weights, f"{name}_biases": biases}
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> "CriticWeights":
        arrays = np.load(io.BytesIO(data))
        layers = [(arrays[f"{name}_weights"], arrays[f"{name}_biases"]) for name in _LAYERS]
        return cls(layers, arrays["low"], arrays["high"])

    def compiled(self) -> Table[CompiledCritic]:
        table = CompiledCritic.table(1)
        record = table[0]
        record.weight = tuning.CRITIC_WEIGHT
        record.low[:FEATURES], record.high[:FEATURES] = self.low, self.high
        for name, (matrix, biases) in zip(_LAYERS, self.layers, strict=True):
            layer = getattr(record, name)
            _, inputs, outputs = matrix.shape
            layer[:, :inputs, :outputs], layer[:, -1, :outputs] = matrix, biases
        return table


class Critic:
    """Judges through onnxruntime. `compiled` is the same network, for the solver."""

    def __init__(self, onnx: bytes, weights: CriticWeights, max_energy: float = math.inf) -> None:
        self.network, self.max_energy = Network(onnx), max_energy
        self.compiled = weights.compiled()
        low, high = weights.low[FIRST_TRAIT:], weights.high[FIRST_TRAIT:]
        slack = _TRAIT_SLACK * (high - low)
        self._least, self._most = (low - slack).tolist(), (high + slack).tolist()

    def knows(self, task: Task) -> bool:
        traits = task.traits.tolist()
        return all(map(le, self._least, traits)) and all(map(le, traits, self._most))

    def energy(self, problem: Problem, trajectory: Trajectory) -> float:
        """Near zero for a sure plan; high for a poor one, or one on which the members differ."""
        return float(self.network(features_of(problem, trajectory)[None])[0][0])


def features_of(problem: Problem, trajectory: Trajectory) -> Array:
    features = np.empty(FEATURES)
    describe(problem.tasks[0], trajectory.durations, trajectory.coefficients, features)
    return features
