"""The things a vehicle must not touch, and the distance to them."""

import math
from collections.abc import Iterable
from enum import IntEnum

from common.kernel import inlined, kernel
from common.records import Record, Table
from common.rotations import turned
from common.vectors import Stored3, Vec3, add_scaled, dot, norm, scale, sub, unit, vec
from planner.mission import Object, Obstacle, Room
from planner.steps import WALL_THICKNESS, GateStep

Thing = Obstacle | Object | GateStep

_RESTING_GAP = 0.02  # m; an object this near a solid stands on it
_ALL_ABOVE_THE_FLOOR = Room(min=(-1e6, -1e6, 0.0), max=(1e6, 1e6, 1e6))


class Form(IntEnum):
    BOX = 0
    CYLINDER = 1
    SPHERE = 2
    ROOM = 3  # a box that is solid outside
    GATE = 4  # a wall without end; the box, rolled about its x axis, is the slot through it


_FORMS = {form.name.lower(): form for form in Form}


class Solid(Record):
    form: int
    center: Stored3
    half_size: Stored3
    cos_yaw: float
    sin_yaw: float
    span: float  # the radius of an upright cylinder that holds it
    cos_roll: float
    sin_roll: float
    from_segment: int  # before which it is not there
    support_until: int  # before this segment an object stands on it, so the gripper may come close
    touchable: bool  # the gripper is meant to strike, push or press it


def build_solids(room: Room | None, things: Iterable[Thing]) -> Table[Solid]:
    """Return the room, then each thing in turn. The floor bounds a room that reaches below it."""
    room = room or _ALL_ABOVE_THE_FLOOR
    low = (room.min[0], room.min[1], max(room.min[2], 0.0))
    half_room = scale(0.5, sub(room.max, low))
    center, level, always = sub(room.max, half_room), (1.0, 0.0), (0, 0, False)
    rows = [(Form.ROOM, *center, *half_room, *level, math.inf, *level, *always)]
    for thing in things:
        if isinstance(thing, GateStep):
            form, size, span = Form.GATE, (WALL_THICKNESS, *thing.size), math.inf
            roll = _cos_and_sin(thing.roll_deg)
        else:
            form, size, roll = _FORMS[thing.shape], thing.size, level
            span = math.hypot(size[0], size[1]) / 2
        yaw = _cos_and_sin(thing.yaw_deg)
        rows.append((form, *thing.center, *scale(0.5, size), *yaw, span, *roll, *always))
    return Solid.packed(rows)


def _cos_and_sin(degrees: float) -> tuple[float, float]:
    angle = math.radians(degrees)
    return math.cos(angle), math.sin(angle)


@kernel
def first_support(solids: Table[Solid], underside: Vec3) -> int:
    """Return which solid bears an object whose underside is here, or -1."""
    for index in range(len(solids)):
        gap, away = distance(solids[index], underside)
        if abs(gap) < _RESTING_GAP and away[2] > 0.5:
            return index
    return -1


@inlined
def is_beyond(solid: Solid, p_W: Vec3, gap: float) -> bool:
    """Return True only if the solid is farther than `gap`. It is far quicker than `distance`."""
    x, y = p_W[0] - solid.center[0], p_W[1] - solid.center[1]
    return x * x + y * y > (solid.span + max(gap, 0.0)) ** 2


@inlined
def distance(solid: Solid, p_W: Vec3) -> tuple[float, Vec3]:
    """Return the signed distance from the solid, and the direction in which it grows."""
    offset = sub(p_W, vec(solid.center))
    half = vec(solid.half_size)
    if solid.form == Form.SPHERE:
        return norm(offset) - half[0], unit(offset)
    if solid.form == Form.GATE:
        return _wall_distance(solid, offset)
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
def gate_axes(gate: Solid) -> tuple[Vec3, Vec3, Vec3]:
    cos, sin = gate.cos_yaw, gate.sin_yaw
    width = turned((0.0, gate.cos_roll, gate.sin_roll), cos, sin)
    return (cos, sin, 0.0), width, turned((0.0, -gate.sin_roll, gate.cos_roll), cos, sin)


@kernel
def _wall_distance(gate: Solid, offset: Vec3) -> tuple[float, Vec3]:
    through, wide, high = gate_axes(gate)
    x, y, z = dot(offset, through), dot(offset, wide), dot(offset, high)
    ahead, outward = abs(x) - gate.half_size[0], scale(math.copysign(1.0, x), through)
    within, inward = gate.half_size[1] - abs(y), scale(-math.copysign(1.0, y), wide)
    if gate.half_size[2] - abs(z) < within:
        within, inward = gate.half_size[2] - abs(z), scale(-math.copysign(1.0, z), high)
    if ahead > 0.0 and within > 0.0:
        return math.hypot(ahead, within), unit(add_scaled(scale(ahead, outward), within, inward))
    return (ahead, outward) if ahead > within else (within, inward)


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
