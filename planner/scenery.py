"""The solids around one window of a mission, and their names."""

import math
from collections.abc import Iterable
from functools import lru_cache
from itertools import product, takewhile
from typing import Any

import numpy as np
from msgspec.structs import replace

from common.errors import InputError
from common.records import Table, copied
from common.rotations import turned
from common.vectors import ZERO, Vec3, add_scaled, vec
from planner.itinerary import Stage
from planner.mission import Mission, Object, Obstacle
from planner.solids import Form, Solid, Thing, build_solids, first_support
from planner.steps import BIN_THICKNESS, GateStep, GraspStep, PlaceStep, Step, ThrowStep, ViaStep

ALWAYS = 2**31  # a segment that never comes

SWEEP_TIME = 5.0  # s; a moving thing blocks all that it will pass through in this time
_MOST_VIAS = 10
_UNDER_THE_TOOL = (0.035, 0.07, 0.105)  # m; where a surface is looked for
_TOUCH_DISTANCE = 0.15  # m; a tool sent this near an object is meant to touch it


class Scenery:
    def __init__(self, mission: Mission) -> None:
        self._mission = mission
        fixtures = dict.fromkeys([*mission.walls, *filter(None, map(_fixture, mission.steps))])
        if mission.clouds:
            raise InputError("its clouds have not been read; load it with load_mission")
        self._fixed: list[Thing] = [*mission.obstacles, *fixtures]
        self._solids = _fixed_solids(mission.room, tuple(self._fixed))
        self._has_vias = ViaStep in map(type, mission.steps)
        moving = [item for item in mission.objects if any(item.velocity)]
        self.moves = bool(moving)
        # An obstacle moves with an object that stands on it.
        self._carts: dict[int, Vec3] = {}
        for item in moving:
            if (support := first_support(self._solids, item.underside)) > 0:
                self._carts[support] = item.velocity

    def around(self, number: int, stage: Stage, began: float) -> tuple[Table[Solid], list[Thing]]:
        """Return the solids, and the things that all but the first (the room) stand for.

        The window opens on step `number`, `began` seconds into the mission.
        """
        step, item, left = stage.step, stage.item, stage.left_behind
        objects = [other for other in stage.standing.values() if other is not item]
        tools = _tool_points(self._steps_in_play(number)) if self._has_vias else []
        underside = item.underside if item and isinstance(step, GraspStep) else None
        if item and isinstance(step, PlaceStep):
            objects.append(replace(item, center=step.at, velocity=ZERO))
            underside = objects[-1].underside
        solids: Any = copied(self._solids)
        if objects:
            solids = np.concatenate([solids, np.asarray(build_solids(None, objects))[1:]])
        first = len(self._solids)
        # A tool that is sent down to a surface has to come as close to it as a grasp does.
        for (x, y, z), depth in product(tools, _UNDER_THE_TOOL):
            if (worked := first_support(self._solids, (x, y, z - depth))) >= 0:
                solids[worked].support_until = ALWAYS
        # The vehicle has only just left the last step's support and object.
        if left and (support := first_support(solids, left.underside)) >= 0:
            solids[support].support_until = 1
        for index, other in enumerate(objects, start=first):
            if _is_touched(other, tools):
                solids[index].touchable = True
            if other is left:
                solids[index].support_until = 1
        if underside and (support := first_support(solids, underside)) >= 0:
            solids[support].support_until = ALWAYS
        if isinstance(step, PlaceStep):
            if support < 0:
                raise InputError(
                    "at leaves the object on nothing, or sunk into something; "
                    "put it half its height above a surface"
                )
            solids[-1].from_segment = ALWAYS  # until the window knows its knots
        if self.moves:
            moving = {index: other.velocity for index, other in enumerate(objects, start=first)}
            for index, velocity in (moving | self._carts).items():
                if any(velocity):
                    _sweep(solids[index], velocity, began)
        return solids, [*self._fixed, *objects]

    def _steps_in_play(self, first: int) -> list[Step]:
        """Return the step just done, and the via steps that a window on this one can hold."""
        steps = self._mission.steps
        ahead = takewhile(lambda step: isinstance(step, ViaStep), steps[first : first + _MOST_VIAS])
        return [*steps[max(first - 1, 0) : first], *ahead]

    def name(self, thing: Thing) -> str:
        if isinstance(thing, Object):
            return f"object {thing.name!r}"
        if thing in self._mission.obstacles:
            return (
                thing.name
                if isinstance(thing, Obstacle) and thing.name
                else f"obstacle[{self._mission.obstacles.index(thing) + 1}]"
            )
        if thing in self._mission.walls:
            return "a gate's wall"
        number = list(map(_fixture, self._mission.steps)).index(thing) + 1
        return f"the {'wall' if isinstance(thing, GateStep) else 'bin'} of step[{number}]"


def with_steps(mission: Mission, steps: tuple[Step, ...], **changes: Any) -> Mission:
    """Return the mission with other steps, in a room that keeps the old steps' bins and walls."""
    kept = set(map(_fixture, steps))
    fixtures = [thing for thing in dict.fromkeys(map(_fixture, mission.steps)) if thing not in kept]
    bins = [replace(thing, name="a bin") for thing in fixtures if isinstance(thing, Obstacle)]
    walls = (*mission.walls, *(thing for thing in fixtures if isinstance(thing, GateStep)))
    obstacles = (*changes.pop("obstacles", mission.obstacles), *bins)
    return replace(mission, steps=steps, obstacles=obstacles, walls=walls, **changes)


def touched_objects(mission: Mission) -> set[str]:
    """Return the objects that via steps strike, push or press, and so may touch."""
    tools = _tool_points(mission.steps)
    return {item.name for item in mission.objects if _is_touched(item, tools)}


def check_standing(mission: Mission, placed: Iterable[Object] = ()) -> list[int]:
    """Return the solid under each object, then under each of `placed`: 0 is the floor, and
    obstacles and objects follow.

    An object in mid-air most likely stands on a table that the file has left out.
    """
    solids = build_solids(None, [*mission.obstacles, *mission.objects])
    beneath = [first_support(solids, item.underside) for item in (*mission.objects, *placed)]
    for number, support in enumerate(beneath[: len(mission.objects)], start=1):
        if support < 0:
            raise InputError(
                f"object[{number}].center leaves it standing on nothing; "
                "put it half its height above an obstacle's top or the floor, with z up"
            )
    return beneath


def _tool_points(steps: Iterable[Step]) -> list[Vec3]:
    return [step.tool for step in steps if isinstance(step, ViaStep) and step.tool]


def _is_touched(item: Object, tools: list[Vec3]) -> bool:
    return any(math.dist(tool, item.center) < _TOUCH_DISTANCE for tool in tools)


_fixed_solids = lru_cache(maxsize=2)(build_solids)  # a scanned room has thousands


def _fixture(step: object) -> Obstacle | GateStep | None:
    if not isinstance(step, ThrowStep):
        return step if isinstance(step, GateStep) else None
    x, y, z = step.into
    outside = step.opening + 2 * BIN_THICKNESS
    return Obstacle((x, y, z - step.depth / 2), (outside, outside, step.depth))


def _sweep(solid: Solid, velocity: Vec3, began: float) -> None:
    solid.center[:] = add_scaled(vec(solid.center), began + SWEEP_TIME / 2, velocity)
    solid.half_size[:] += np.abs(turned(velocity, solid.cos_yaw, -solid.sin_yaw)) * SWEEP_TIME / 2
    solid.form, solid.span = Form.BOX, math.hypot(*solid.half_size[:2])
