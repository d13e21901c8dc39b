"""The things a vehicle must not touch, and the distance to them."""

import math
from collections.abc import Iterable
from enum import IntEnum

import numpy as np

from common.kernel import inlined, kernel
from common.records import Record, Table
from common.rotations import turned
from common.vectors import Stored3, Vec3, norm, scale, sub, unit, vec
from planner.mission import Object, Obstacle, Room

_RESTING_GAP = 0.02  # m; an object this near a solid stands on it
_ALL_ABOVE_THE_FLOOR = Room(min=(-1e6, -1e6, 0.0), max=(1e6, 1e6, 1e6))


class Form(IntEnum):
    BOX = 0
    CYLINDER = 1
    SPHERE = 2
    ROOM = 3  # a box that is solid outside


class Solid(Record):
    form: int
    center: Stored3
    half_size: Stored3
    cos_yaw: float
    sin_yaw: float
    is_support: bool  # the object to grasp stands on it


def build_solids(room: Room | None, things: Iterable[Obstacle | Object]) -> Table[Solid]:
    """Return the room, then each thing in turn. The floor bounds a room that reaches below it."""
    room = room or _ALL_ABOVE_THE_FLOOR
    low = (room.min[0], room.min[1], max(room.min[2], 0.0))
    half_room = scale(0.5, sub(room.max, low))
    rows = [(Form.ROOM, sub(room.max, half_room), half_room, 1.0, 0.0, False)]
    for thing in things:
        yaw = math.radians(thing.yaw_deg)
        form, half_size = Form[thing.shape.upper()], scale(0.5, thing.size)
        rows.append((form, thing.center, half_size, math.cos(yaw), math.sin(yaw), False))
    solids: Table[Solid] = np.array(rows, Solid.dtype)
    return solids


@kernel
def first_support(solids: Table[Solid], underside: Vec3) -> int:
    """Return which solid bears an object whose underside is here, or -1."""
    for index in range(len(solids)):
        gap, away = distance(solids[index], underside)
        if abs(gap) < _RESTING_GAP and away[2] > 0.5:
            return index
    return -1


@inlined
def distance(solid: Solid, p_W: Vec3) -> tuple[float, Vec3]:
    """Return the signed distance from the solid, and the direction in which it grows."""
    offset = sub(p_W, vec(solid.center))
    half = vec(solid.half_size)
    if solid.form == Form.SPHERE:
        return norm(offset) - half[0], unit(offset)
    cos, sin = solid.cos_yaw, solid.sin_yaw
    if solid.form == Form.CYLINDER:
        # Seen from the side that faces the point, a cylinder is a box.
        radius = norm((offset[0], offset[1], 0.0))
        if radius > 1e-9:
            cos, sin = offset[0] / radius, offset[1] / radius
        half = (half[0], 1e9, half[2])
    gap, away = _box_distance(half, turned(offset, cos, -sin))
    sign = -1.0 if solid.form == Form.ROOM else 1.0
    return sign * gap, scale(sign, turned(away, cos, sin))


@inlined
def _box_distance(half: Vec3, p: Vec3) -> tuple[float, Vec3]:
    x, y, z = abs(p[0]) - half[0], abs(p[1]) - half[1], abs(p[2]) - half[2]
    gap = max(x, y, z)
    if gap > 0.0:
        away = (max(x, 0.0), max(y, 0.0), max(z, 0.0))
        gap = norm(away)
        away = scale(1.0 / gap, away)
    else:
        away = (0.0, 0.0, 1.0) if gap == z else (0.0, 1.0, 0.0) if gap == y else (1.0, 0.0, 0.0)
    return gap, (
        math.copysign(away[0], p[0]),
        math.copysign(away[1], p[1]),
        math.copysign(away[2], p[2]),
    )
