"""A* on a grid, for a body that is a ball. It only has to find which way round things to go."""

import math
from typing import NamedTuple

import numpy as np

from common.kernel import inlined, kernel
from common.records import Array, Table
from common.vectors import Vec3, add_scaled, norm, put, sub, vec
from planner.solids import Solid, distance, is_beyond

_CELL = 0.15  # m, unless that makes too many
_MAX_CELLS = 1_000_000
_MARGINS = (3.0, math.inf)  # m round the straight line, searched in turn
_MAX_POINTS = 4096
_COMFORT = 0.3  # m beyond the ball, within which a cell costs more
_GREED = 1.4  # on the distance left: a slightly longer path, for far fewer cells


class _Grid(NamedTuple):
    corner: Vec3
    cell: float
    gaps: Array  # [x, y, z]; 0 until it is looked at
    costs: Array  # likewise; negative once it is settled
    parents: Array  # which neighbour it was reached from
    heap_keys: Array
    heap_cells: Array


def has_way(solids: Table[Solid], begin: Vec3, end: Vec3, radius: float) -> bool:
    return is_clear(solids, begin, end, radius) or find_path(solids, begin, end, radius) is not None


def find_path(solids: Table[Solid], begin: Vec3, end: Vec3, radius: float) -> Array | None:
    """Return the corners of a short way from `begin` to `end`, or None if there is none."""
    room, points = solids[0], np.empty((_MAX_POINTS, 3))
    for margin in _MARGINS:
        low = np.maximum(np.minimum(begin, end) - margin, room.center - room.half_size)
        high = np.minimum(np.maximum(begin, end) + margin, room.center + room.half_size)
        if not (low < high).all():
            return None
        cell = max(_CELL, float(np.prod(high - low) / _MAX_CELLS) ** (1 / 3))
        shape = np.ceil((high - low) / cell).astype(int) + 1
        heap = np.empty(4 * shape.prod()), np.empty((4 * shape.prod(), 3), np.int32)
        layers = np.zeros(shape, np.float32), np.zeros(shape, np.float32), np.empty(shape, np.int8)
        grid = _Grid(vec(low.tolist()), cell, *layers, *heap)
        if count := _search(solids, grid, begin, end, radius, points):
            return points[: _straighten(solids, points, count, radius)]
    return None


@kernel
def gap_at(solids: Table[Solid], p_W: Vec3, most: float) -> float:
    """Return the distance to the nearest solid, or `most` if that is less."""
    for solid in solids:
        if solid.from_segment == 0 and not is_beyond(solid, p_W, most):
            most = min(most, distance(solid, p_W)[0])
    return most


@kernel
def is_clear(solids: Table[Solid], begin: Vec3, end: Vec3, radius: float) -> bool:
    """Return whether the ball can go straight. It need keep no more room than its ends have."""
    radius = min(radius, gap_at(solids, begin, radius) - 0.01, gap_at(solids, end, radius) - 0.01)
    chord, along = sub(end, begin), 0.0
    while along < norm(chord):
        gap = gap_at(solids, add_scaled(begin, along / norm(chord), chord), radius + 1.0) - radius
        if gap < 0.0:
            return False
        along += max(gap, 0.05)
    return True


@kernel
def _search(
    solids: Table[Solid], grid: _Grid, begin: Vec3, end: Vec3, radius: float, points: Array
) -> int:
    """Search from the end, so that the parents lead forward. Return how many points it wrote."""
    source, target = _cell_of(grid, end), _cell_of(grid, begin)
    grid.costs[source] = 1.0
    size = _push(grid, 0, 0.0, source)
    while size > 0 and grid.costs[target] >= 0.0:
        x, y, z = grid.heap_cells[0, 0], grid.heap_cells[0, 1], grid.heap_cells[0, 2]
        size, so_far = _pop(grid, size), grid.costs[x, y, z]
        if so_far < 0.0:
            continue
        grid.costs[x, y, z] = -1.0
        for neighbour in range(27):
            dx, dy, dz = _offset(neighbour)
            cell, shape = (x + dx, y + dy, z + dz), grid.costs.shape
            inside = (
                min(cell) >= 0 and cell[0] < shape[0] and cell[1] < shape[1] and cell[2] < shape[2]
            )
            if not inside or grid.costs[cell] < 0.0:
                continue
            p_W = _center(grid, cell)
            if grid.gaps[cell] == 0.0:
                grid.gaps[cell] = max(gap_at(solids, p_W, radius + _COMFORT), 1e-6)
            left, spare = norm(sub(p_W, begin)), grid.gaps[cell] - radius
            if spare < 0.0 and min(left, norm(sub(p_W, end))) > 1.5 * grid.cell:
                continue
            cost = so_far + grid.cell * math.sqrt(dx**2 + dy**2 + dz**2) * (
                1.5 - 0.5 * spare / _COMFORT
            )
            if (grid.costs[cell] == 0.0 or cost < grid.costs[cell]) and size < len(grid.heap_keys):
                grid.costs[cell], grid.parents[cell] = cost, neighbour
                size = _push(grid, size, cost + _GREED * left, cell)
    if grid.costs[target] >= 0.0:
        return 0
    put(points[0], begin)
    at, count = target, 1
    while at != source and count < len(points) - 1:
        dx, dy, dz = _offset(grid.parents[at])
        at = (at[0] - dx, at[1] - dy, at[2] - dz)
        put(points[count], _center(grid, at))
        count += 1
    put(points[max(count - 1, 1)], end)
    return max(count, 2)


@kernel
def _straighten(solids: Table[Solid], points: Array, count: int, radius: float) -> int:
    """Drop each point that the one kept before it can see past, in place."""
    kept = 1
    for i in range(1, count - 1):
        if not is_clear(solids, vec(points[kept - 1]), vec(points[i + 1]), radius + 0.5 * _COMFORT):
            put(points[kept], vec(points[i]))
            kept += 1
    put(points[kept], vec(points[count - 1]))
    return kept + 1


@inlined
def _offset(neighbour: int) -> tuple[int, int, int]:
    return neighbour // 9 - 1, neighbour // 3 % 3 - 1, neighbour % 3 - 1


@inlined
def _center(grid: _Grid, cell: tuple[int, int, int]) -> Vec3:
    return add_scaled(grid.corner, grid.cell, (1.0 * cell[0], 1.0 * cell[1], 1.0 * cell[2]))


@inlined
def _cell_of(grid: _Grid, p_W: Vec3) -> tuple[int, int, int]:
    x, y, z = sub(p_W, grid.corner)
    shape = grid.costs.shape
    return (
        min(max(round(x / grid.cell), 0), shape[0] - 1),
        min(max(round(y / grid.cell), 0), shape[1] - 1),
        min(max(round(z / grid.cell), 0), shape[2] - 1),
    )


@inlined
def _push(grid: _Grid, size: int, key: float, cell: tuple[int, int, int]) -> int:
    hole = size
    while hole > 0 and grid.heap_keys[(hole - 1) // 2] > key:
        _move(grid, (hole - 1) // 2, hole)
        hole = (hole - 1) // 2
    grid.heap_keys[hole] = key
    grid.heap_cells[hole, 0], grid.heap_cells[hole, 1], grid.heap_cells[hole, 2] = cell
    return size + 1


@inlined
def _pop(grid: _Grid, size: int) -> int:
    keys, last, hole = grid.heap_keys, size - 1, 0
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        child += child + 1 < last and keys[child + 1] < keys[child]
        if keys[child] >= keys[last]:
            break
        _move(grid, child, hole)
        hole = child
    _move(grid, last, hole)
    return last


@inlined
def _move(grid: _Grid, source: int, target: int) -> None:
    grid.heap_keys[target] = grid.heap_keys[source]
    for axis in range(3):
        grid.heap_cells[target, axis] = grid.heap_cells[source, axis]
