"""Finds clear floor, and the way down to it."""

import math
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from common.errors import InputError
from flight.legs import Scene
from flight.stops import FLOOR_MARGIN, is_over_floor
from flight.ways import CLIMB, Ways
from planner.trajectory import Refused, StartState, Trajectory, joined

_RISE, _ASIDE = 0.25, 0.8  # m, away from a snag
_FLARE = 0.05  # m above the floor at which a landing ends, and sinking begins
_SEARCH_STEP, _SEARCH_RINGS = 0.25, 24  # m between the rings searched for clear floor
_TRIES = 6  # spots that a way is sought to


def way_down(ways: Ways, scene: Scene, start: StartState) -> Trajectory:
    """Return the way to the nearest clear floor, and down to it."""
    reason = "no floor is clear enough to land on"
    for x, y in islice(_clear_floor(ways, scene, start), _TRIES):
        try:
            if (x, y) == start.position[:2]:
                return ways.vertical(scene, start, _FLARE)
            above = StartState((x, y, ways.standing + CLIMB), yaw=start.yaw)
            there = ways.across(scene, start, above.position)
            return joined([there, ways.vertical(scene, above, _FLARE)])
        except (Refused, InputError) as error:
            reason = f"no safe way to clear floor: {error}"
    raise Refused(reason)


def way_down_aside(ways: Ways, scene: Scene, start: StartState) -> Trajectory:
    """Rise and move off first: what was let go may be caught right underneath."""
    x, y, z = start.position
    for bearing in np.linspace(0.0, math.tau, 4, endpoint=False).tolist():
        aside = (x + _ASIDE * math.cos(bearing), y + _ASIDE * math.sin(bearing), z + _RISE)
        with suppress(Refused, InputError):
            rise = ways.vertical(scene, start, z + _RISE - ways.standing)
            off = ways.across(scene, start._replace(position=(x, y, z + _RISE)), aside)
            return joined([rise, off, way_down(ways, scene, start._replace(position=aside))])
    return way_down(ways, scene, start)


def _clear_floor(ways: Ways, scene: Scene, start: StartState) -> Iterator[tuple[float, float]]:
    """Yield places to land, the nearest first."""
    problem, room, radius = ways.problem(scene), scene.mission.room, ways.vehicle.body.radius
    x0, y0, z = start.position
    for ring in range(_SEARCH_RINGS):
        for bearing in np.linspace(0.0, math.tau, max(6 * ring, 1), endpoint=False):
            x = x0 + ring * _SEARCH_STEP * math.cos(bearing)
            y = y0 + ring * _SEARCH_STEP * math.sin(bearing)
            top = ways.standing + CLIMB if ring else z
            wall = min(x - room.min[0], room.max[0] - x, y - room.min[1], room.max[1] - y)
            if wall > radius + FLOOR_MARGIN and is_over_floor(problem, (x, y, top), radius):
                yield x, y
