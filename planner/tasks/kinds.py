"""Every kind of task. A new kind is a module beside this one, and a line in each place here."""

from typing import Any

from common.kernel import kernel
from common.records import Array, Table
from common.vectors import ZERO, norm
from planner.faults import Fault, Verdict
from planner.motion import Motion
from planner.rows import Instant, Row, add_row, extend_row_by_time
from planner.tasks import gate, grasp, place, throw, via
from planner.tasks.task import Kind, Task, elapsed, exceeds, probe

# By a step's `do`. Each module has `lookout`, which says roughly where the body goes for the step,
# and `aim`, which makes the task.
MODULES: dict[str, Any] = {"grasp": grasp, "place": place, "via": via, "throw": throw, "gate": gate}

_HASTE = 5.0  # per s by which a turn is too quick


@kernel
def demanded_rows(
    task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int
) -> int:
    """Write what the mission demands of any task, and no critic may replace."""
    haste = task.earliest - elapsed(durations, task.knot)
    if haste > 0.0:
        still = Motion(ZERO, ZERO, ZERO, ZERO, ZERO, ZERO)
        count = add_row(rows, count, Instant(0, 0.0, 0, 0.0), _HASTE, haste, still)
        count = extend_row_by_time(rows, count, task.knot, -_HASTE)
    if task.kind == Kind.THROW:
        return throw.landing_rows(task, durations, coefficients, rows, count)
    return grasp.min_speed_rows(task, durations, coefficients, rows, count)


@kernel
def task_rows(
    task: Task, durations: Array, coefficients: Array, rows: Table[Row], count: int
) -> int:
    if task.kind == Kind.GRASP:
        return grasp.rows(task, durations, coefficients, rows, count)
    if task.kind == Kind.PLACE:
        return place.rows(task, durations, coefficients, rows, count)
    if task.kind == Kind.VIA:
        return via.rows(task, durations, coefficients, rows, count)
    if task.kind == Kind.THROW:
        return throw.rows(task, durations, coefficients, rows, count)
    return gate.rows(task, durations, coefficients, rows, count)


@kernel
def is_broken(task: Task, durations: Array, coefficients: Array, verdict: Verdict) -> bool:
    """Return whether the step is not done as asked, and if so write why."""
    verdict.segment, verdict.t = task.knot, 0.0
    miss = norm(probe(task, durations, coefficients, 0.0).offset)
    if exceeds(verdict, Fault.MISS, miss, task.tolerance):
        return True
    if task.kind == Kind.VIA:
        return via.is_broken(task, durations, coefficients, verdict)
    return task.kind == Kind.THROW and throw.is_broken(task, durations, coefficients, verdict)
