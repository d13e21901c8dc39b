"""The frozen critic inside the solver: its energy, with exact derivatives, as the task's cost."""

import math
from typing import Annotated

from common.kernel import inlined, kernel
from common.lanes import WIDTH, load, padded, splat, store, total
from common.records import Array, Record, Table
from common.vectors import ZERO
from planner.features import DISTANCE, FEATURES, FIRST_TRAIT, chain_features, describe
from planner.motion import Motion
from planner.rows import Instant, Row, add_row
from planner.tasks.task import Task

MEMBERS = 3
HIDDEN = (48, 32)
STAGES = 3  # contact, lift and completion of a grasp; release, entry and retention of a throw
MARGIN = 1.0  # that each stage's logit should clear
CAUTION = 1.0  # standard deviations of the ensemble taken off each logit
LEAST_VARIANCE = 0.01  # keeps the deviation differentiable where the members agree

_INPUTS, _OUTPUTS = padded(FEATURES), padded(STAGES)
_STRAY_WEIGHT = 2.0  # per half-range by which a feature leaves the range that was trained on
_AIM = 0.73  # of the miss that the safety check allows, beyond which the solver is pulled back


class CompiledCritic(Record):
    weight: float
    last_energy: float
    low: Annotated[Array, _INPUTS]  # the range of each feature among the plans that succeeded
    high: Annotated[Array, _INPUTS]
    # Each layer's weights, with its biases as a last row. The first takes raw features.
    first: Annotated[Array, MEMBERS, _INPUTS + 1, HIDDEN[0]]
    second: Annotated[Array, MEMBERS, HIDDEN[0] + 1, HIDDEN[1]]
    third: Annotated[Array, MEMBERS, HIDDEN[1] + 1, _OUTPUTS]
    # Scratch. Each layer's values are followed by the energy's slope in them.
    features: Annotated[Array, 2, _INPUTS]
    after_first: Annotated[Array, MEMBERS, 2, HIDDEN[0]]
    after_second: Annotated[Array, MEMBERS, 2, HIDDEN[1]]
    logits: Annotated[Array, MEMBERS, 2, _OUTPUTS]


@kernel
def critic_rows(
    critic: CompiledCritic,
    task: Task,
    durations: Array,
    coefficients: Array,
    rows: Table[Row],
    first: int,
    count: int,
) -> int:
    """Replace the hand-set rows from `first` on with the critic's.

    Gauss-Newton sees only one direction of the energy's curvature. So the hand-set rows stay, with
    no residual: they add nothing to the cost or its gradient, and only shape the step.
    """
    for index in range(first, count):
        rows[index].residual = 0.0
    features, slopes = critic.features[0], critic.features[1]
    describe(task, durations, coefficients, features)
    nowhere, still = Instant(0, 0.0, 0, 0.0), Motion(ZERO, ZERO, ZERO, ZERO, ZERO, ZERO)
    for term in range(2):
        cost = energy(critic) if term == 0 else _straying(critic, task)
        weight = critic.weight if term == 0 else 1.0
        if cost > 0.0:
            residual = math.sqrt(weight * cost)
            count = add_row(rows, count, nowhere, 1.0, residual, still)
            by_cost = 0.5 * weight / residual
            count = chain_features(
                task, durations, coefficients, features, slopes, by_cost, rows, count
            )
    return count


@kernel
def energy(critic: CompiledCritic) -> float:
    """Return the energy of `critic.features[0]`, and write its slope to `critic.features[1]`."""
    for member in range(MEMBERS):
        first, second = critic.after_first[member], critic.after_second[member]
        _forward(critic.first[member], critic.features, first, True)
        _forward(critic.second[member], first, second, True)
        _forward(critic.third[member], second, critic.logits[member], False)
    result = 0.0
    for stage in range(STAGES):
        result += _stage_energy(critic.logits, stage)
    for block in range(0, _INPUTS, WIDTH):
        store(critic.features, (1, block), splat(0.0))
    for member in range(MEMBERS):
        first, second = critic.after_first[member], critic.after_second[member]
        _backward(critic.third[member], second, critic.logits[member], True)
        _backward(critic.second[member], first, second, True)
        _backward(critic.first[member], critic.features, first, False)
    critic.last_energy = result
    return result


@inlined
def _stage_energy(logits: Array, stage: int) -> float:
    mean = variance = 0.0
    for member in range(MEMBERS):
        mean += logits[member, 0, stage] / MEMBERS
    for member in range(MEMBERS):
        variance += (logits[member, 0, stage] - mean) ** 2 / MEMBERS
    deviation = math.sqrt(variance + LEAST_VARIANCE)
    shortfall = MARGIN - mean + CAUTION * deviation
    by_shortfall = 1.0 / (1.0 + math.exp(-shortfall))
    for member in range(MEMBERS):
        spread = CAUTION * (logits[member, 0, stage] - mean) / deviation
        logits[member, 1, stage] = by_shortfall * (spread - 1.0) / MEMBERS
    return max(shortfall, 0.0) + math.log1p(math.exp(-abs(shortfall)))


@inlined
def _straying(critic: CompiledCritic, task: Task) -> float:
    """Return the price of leaving the data, where the critic's word is worthless, and its slope."""
    cost = 0.0
    for i in range(FIRST_TRAIT):
        low, high, value = critic.low[i], critic.high[i], critic.features[0, i]
        if i == DISTANCE:
            high = min(high, _AIM * task.tolerance)
        weight = 2.0 * _STRAY_WEIGHT / (high - low)
        residual = weight * (max(value - high, 0.0) + min(value - low, 0.0))
        cost += residual**2
        critic.features[1, i] = 2.0 * weight * residual
    return cost


@kernel
def _forward(layer: Array, inputs: Array, outputs: Array, activate: bool) -> None:
    size = len(layer) - 1
    for block in range(0, layer.shape[1], WIDTH):
        a, b, c, d = load(layer, (size, block)), splat(0.0), splat(0.0), splat(0.0)
        for i in range(0, size, 4):
            a = a + inputs[0, i] * load(layer, (i, block))
            b = b + inputs[0, i + 1] * load(layer, (i + 1, block))
            c = c + inputs[0, i + 2] * load(layer, (i + 2, block))
            d = d + inputs[0, i + 3] * load(layer, (i + 3, block))
        store(outputs, (0, block), (a + b) + (c + d))
    if activate:  # squareplus: as smooth as softplus, with no exponential
        for i in range(layer.shape[1]):
            outputs[0, i] = 0.5 * (outputs[0, i] + math.sqrt(outputs[0, i] ** 2 + 1.0))


@kernel
def _backward(layer: Array, inputs: Array, outputs: Array, activated: bool) -> None:
    """Write the slope ahead of a hidden layer's activation, or add to that in the features."""
    for i in range(len(layer) - 1):
        products = splat(0.0)
        for block in range(0, layer.shape[1], WIDTH):
            products = products + load(layer, (i, block)) * load(outputs, (1, block))
        if activated:
            squared = inputs[0, i] ** 2
            inputs[1, i] = total(products) * squared / (squared + 0.25)
        else:
            inputs[1, i] += total(products)
