from typing import Annotated

import numpy as np
import pytest

from common.records import Array, Record, appended


class Inner(Record):
    flag: bool
    value: float


class Outer(Record):
    first: bool
    count: int
    grid: Annotated[Array, 2, 2]
    inner: Inner
    last: bool


GRID = [[1.0, 2.0], [3.0, 4.0]]


@pytest.mark.parametrize("grid", [GRID, np.array(GRID), ((1, 2), (3, 4)), (1.0, 2.0, 3, 4)])
@pytest.mark.parametrize("count", [7, 7.0, np.int64(7)])
def test_a_field_takes_its_value_in_any_form(grid, count):
    record = Outer.new(count=count, grid=grid, inner=Inner.new(value=2), last=True)
    assert (record.first, record.count, record.inner.value, record.last) == (False, 7, 2.0, True)
    assert record.grid.tolist() == GRID


def test_a_likeness_leaves_its_original_alone():
    original = Outer.new(count=1, grid=5.0)
    other = Outer.like(original, count=2)
    other.grid[0] = 0.0
    assert (original.count, other.count, original.grid.sum(), other.grid.sum()) == (1, 2, 20, 10)


def test_packed_rows_land_in_the_right_fields():
    record = Outer.new(
        first=True, count=7, grid=GRID, inner=Inner.new(flag=True, value=5), last=True
    )
    packed = Outer.packed([(True, 7, 1, 2, 3, 4, True, 5, True)] * 2)
    assert packed.tobytes() == appended(Outer.table([record]), record).tobytes()


def test_its_buffer_is_the_record_itself():
    record = Outer.table(3)[1]
    seen = np.frombuffer(record.data, record.dtype)
    record.count = 9
    assert seen["count"].tolist() == [9]
