"""Runs today's tick on a log's inputs, and compares its commands with those that were sent."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from common.errors import InputError
from common.kernel import kernel
from common.records import Record, Table
from flight.log.layout import converted, layout_of
from flight.log.reader import Log
from flight.reference import Reference
from flight.sample import Sample
from flight.signals import Command, Inputs
from flight.state import Parameters, State
from flight.tick import tick

TOLERANCE = 1e-6  # room for another processor's rounding; far below a servo's tick

_KINDS: dict[str, type[Record]] = {"parameters": Parameters, "state": State, "reference": Reference}


class Replay(NamedTuple):
    ticks: int  # that were compared
    differences: dict[str, float]  # the largest in each field of the command
    first_difference: float | None  # s into the log
    same_layout: bool  # whether the log's records have the fields of today's

    @property
    def reproduced(self) -> bool:
        return self.first_difference is None


def replay(log: Log) -> Replay:
    """The state is taken from the log at its start and after each gap, and nowhere else."""
    t, numbers, samples = log.ticks
    logged: dict[str, dict[int, Any]] = {topic: {} for topic in _KINDS}
    for topic in _KINDS.keys() & log.series.keys():
        _, at, records = log.series[topic]
        logged[topic] = dict(zip(at.tolist(), converted(records, _KINDS[topic].dtype), strict=True))
    inputs: Any = converted(samples["inputs"], Inputs.dtype)
    sent = converted(samples["command"], Command.dtype)
    commands: Any = sent.copy()
    parameters: Any = None
    state = plan = parameters
    compared = 0
    changes = np.flatnonzero(np.isin(numbers, [*logged["reference"], *logged["state"]]))
    for first, end in pairwise([*changes.tolist(), len(numbers)]):
        number = int(numbers[first])
        plan = logged["reference"].get(number, plan)
        if number in logged["state"]:  # as this tick left it
            parameters, state = logged["parameters"][number], logged["state"][number]
            first += 1
        if state is not None:
            commands[first:end] = Command.new()
            _run_ticks(parameters, state, inputs[first:end], plan, commands[first:end])
            compared += end - first
    if not compared:
        raise InputError(f"{log.path}: the log is too short to replay; choose another")
    sent_fields = samples["command"].dtype.names
    errors = {
        name: np.abs(commands[name] - sent[name]).reshape(len(t), -1).max(axis=1)
        for name in Command.dtype.names or ()
        if name in (sent_fields or ())
    }
    differing = np.flatnonzero(~(np.max(list(errors.values()), axis=0) <= TOLERANCE))
    return Replay(
        ticks=compared,
        differences={name: float(np.nan_to_num(error).max()) for name, error in errors.items()},
        first_difference=float(t[differing[0]] - t[0]) if len(differing) else None,
        same_layout=all(
            layout_of(log.series[topic].records.dtype) == layout_of(kind.dtype)
            for topic, kind in (_KINDS | {"tick": Sample}).items()
        ),
    )


@kernel
def _run_ticks(
    parameters: Parameters,
    state: State,
    inputs: Table[Inputs],
    plan: Reference,
    commands: Table[Command],
) -> None:
    for row in range(len(inputs)):
        tick(parameters, state, inputs[row], plan, commands[row])
