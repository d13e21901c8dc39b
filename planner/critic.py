"""The execution-aware critic: how likely a planned grasp is to work when it is flown."""

import io
from typing import NamedTuple

import numpy as np

from common.records import Array
from planner import tuning
from planner.critic_cost import CompiledCritic
from planner.features import DISTANCE, FEATURES, FIRST_TRAIT, describe
from planner.networks import Network
from planner.problem import Problem
from planner.tasks.grasp import MAX_MISS
from planner.tasks.task import Kind, Task
from planner.trajectory import Trajectory

Layer = tuple[Array, Array]  # weights [member, input, output] and biases [member, output]

_LAYERS = ("first", "second", "third")
_AIM = 0.73  # of the miss that the safety check allows, beyond which the solver is pulled back
_TRAIT_SLACK = 0.15  # of the range of object sizes that was trained on


class CriticWeights(NamedTuple):
    layers: list[Layer]  # the first takes raw features
    low: Array  # the range of each feature among the grasps that succeeded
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


class Critic:
    """Judges through onnxruntime. `compiled` is the same network, for the solver."""

    def __init__(self, onnx: bytes, weights: CriticWeights) -> None:
        self.network = Network(onnx)
        self.compiled = CompiledCritic.table(1)
        record = self.compiled[0]
        record.weight = tuning.CRITIC_WEIGHT
        record.low[:FEATURES], record.high[:FEATURES] = weights.low, weights.high
        record.high[DISTANCE] = min(weights.high[DISTANCE], _AIM * MAX_MISS)
        for name, (matrix, biases) in zip(_LAYERS, weights.layers, strict=True):
            layer = getattr(record, name)
            _, inputs, outputs = matrix.shape
            layer[:, :inputs, :outputs], layer[:, -1, :outputs] = matrix, biases
        low, high = weights.low[FIRST_TRAIT:], weights.high[FIRST_TRAIT:]
        self._traits = low - _TRAIT_SLACK * (high - low), high + _TRAIT_SLACK * (high - low)

    def knows(self, task: Task) -> bool:
        (low, high), traits = self._traits, task.traits
        familiar = ((low <= traits) & (traits <= high)).all()
        return bool(familiar and task.kind == Kind.GRASP and task.as_trained)

    def energy(self, problem: Problem, trajectory: Trajectory) -> float:
        """Near zero for a sure grasp; high for a poor one, or one on which the members differ."""
        return float(self.network(features_of(problem, trajectory)[None])[0][0])


def features_of(problem: Problem, trajectory: Trajectory) -> Array:
    features = np.empty(FEATURES)
    describe(problem.tasks[0], trajectory.durations, trajectory.coefficients, features)
    return features
