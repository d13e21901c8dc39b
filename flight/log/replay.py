"""Runs today's tick on a log's inputs, and compares its commands with those that were sent."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from common.errors import InputError
from common.kernel import kernel
from common.records import Array, Record, Table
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
    replayer = Replayer()
    replayer.take(log)
    return replayer.result(log)


class Replayer:
    """The state is taken from the log at its start and after each gap, and nowhere else."""

    def __init__(self) -> None:
        self._due: dict[str, dict[int, Any]] = {topic: {} for topic in _KINDS}  # by tick number
        self._now: dict[str, Any] = {}  # what the tick runs on, by topic
        self._dtypes: dict[str, np.dtype[Any]] = {}  # as logged
        self._ticks = 0
        self._differences: dict[str, float] = {}
        self._began: float | None = None
        self._first_difference: float | None = None

    def take(self, part: Log) -> None:
        """Go on with the next part of a log."""
        self._dtypes |= {topic: series.records.dtype for topic, series in part.series.items()}
        for topic in _KINDS.keys() & part.series.keys():
            _, numbers, records = part.series[topic]
            today = converted(records, _KINDS[topic].dtype)
            self._due[topic].update(zip(numbers.tolist(), today, strict=True))
        if "tick" in part.series:
            t, numbers, samples = part.ticks
            commands = converted(samples["command"], Command.dtype)
            self._rerun(numbers, converted(samples["inputs"], Inputs.dtype), commands)
            self._compare(t, commands, samples["command"])

    def result(self, last_part: Log) -> Replay:
        if not self._ticks:
            raise InputError(
                f"{last_part.path}: the log is too short or too damaged to replay; choose another"
            )
        same_layout = all(
            layout_of(self._dtypes[topic]) == layout_of(kind.dtype)
            for topic, kind in (_KINDS | {"tick": Sample}).items()
        )
        return Replay(self._ticks, self._differences, self._first_difference, same_layout)

    def _rerun(self, numbers: Array, inputs: Any, commands: Any) -> None:
        """Overwrite the command of each tick whose state is known."""
        changes = np.flatnonzero(np.isin(numbers, [*self._due["reference"], *self._due["state"]]))
        for first, end in pairwise(sorted({0, *changes.tolist(), len(numbers)})):
            number = int(numbers[first])
            logged = {topic: due.pop(number) for topic, due in self._due.items() if number in due}
            self._now |= logged
            if "state" in logged:  # as this tick left it
                first += 1
            if self._now.keys() == _KINDS.keys():
                parameters, state, plan = (self._now[topic] for topic in _KINDS)
                commands[first:end] = Command.new()
                _run_ticks(parameters, state, inputs[first:end], plan, commands[first:end])
                self._ticks += end - first

    def _compare(self, t: Array, commands: Array, logged: Array) -> None:
        sent, alike = converted(logged, Command.dtype), np.full(len(t), True)
        for name in Command.dtype.names or ():
            if name in (logged.dtype.names or ()):
                error = np.abs(commands[name] - sent[name]).reshape(len(t), -1)
                alike &= (error <= TOLERANCE).all(axis=1)
                so_far = self._differences.get(name, 0.0)
                self._differences[name] = float(np.fmax.reduce(error, None, initial=so_far))
        if self._began is None:
            self._began = t[0]
        if self._first_difference is None and not alike.all():
            self._first_difference = float(t[alike.argmin()] - self._began)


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
