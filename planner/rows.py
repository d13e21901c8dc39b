"""The list of residuals that cost terms write, from which the solver builds its Jacobian."""

from typing import Annotated, NamedTuple

from common.kernel import inlined
from common.lanes import WIDTH
from common.records import Array, Record, Table
from common.vectors import ZERO, Vec3
from planner.motion import Motion, locate


class Instant(NamedTuple):
    """A time on the trajectory, and how it moves when the durations change."""

    segment: int
    t: float
    # t grows by `share` of each duration from `segment` up to knot `anchor`, or shrinks by that
    # share of each from `anchor` up to `segment`.
    anchor: int
    share: float


class Row(Record):
    residual: float
    continues: bool  # adds its slope to the row before: that residual spans several instants
    segment: int
    t: float
    anchor: int
    share: float
    by_t: float  # the residual's derivative by t itself, beyond that through the motion
    slope: Annotated[Array, 4, WIDTH]  # by position, velocity, acceleration and jerk on each axis


@inlined
def near_knot(durations: Array, knot: int, offset: float) -> Instant:
    segment, t = locate(durations, knot, offset)
    return Instant(segment, t, knot, 1.0)


@inlined
def add_row(
    rows: Table[Row], count: int, at: Instant, weight: float, residual: float, slope: Motion
) -> int:
    """Write a weighted residual after the first `count` rows, and return the new count."""
    row = rows[count]
    row.residual, row.continues, row.by_t = weight * residual, False, 0.0
    row.segment, row.t, row.anchor, row.share = at
    _put(row.slope, 0, 0, weight, slope.p)
    _put(row.slope, 0, 3, weight, slope.e)
    _put(row.slope, 1, 0, weight, slope.v)
    _put(row.slope, 1, 3, weight, slope.e_dot)
    _put(row.slope, 2, 0, weight, slope.a)
    _put(row.slope, 3, 0, weight, slope.j)
    return count + 1


@inlined
def extend_row(rows: Table[Row], count: int, at: Instant, weight: float, slope: Motion) -> int:
    """Record that the last residual depends on a further instant."""
    add_row(rows, count, at, weight, 0.0, slope)
    rows[count].continues = True
    return count + 1


@inlined
def extend_row_by_time(rows: Table[Row], count: int, knot: int, slope: float) -> int:
    """Record that the last residual depends on the time from the start to a knot."""
    still = Motion(ZERO, ZERO, ZERO, ZERO, ZERO, ZERO)
    extend_row(rows, count, Instant(0, 0.0, knot, 1.0), 0.0, still)
    rows[count].by_t = slope
    return count + 1


@inlined
def add_excess(
    rows: Table[Row], count: int, at: Instant, weight: float, term: tuple[float, Motion]
) -> int:
    """Write a row only if the term exceeds its limit."""
    excess, slope = term
    return add_row(rows, count, at, weight, excess, slope) if excess > 0.0 else count


@inlined
def _put(slope: Array, order: int, axis: int, weight: float, v: Vec3) -> None:
    slope[order, axis] = weight * v[0]
    slope[order, axis + 1] = weight * v[1]
    slope[order, axis + 2] = weight * v[2]
