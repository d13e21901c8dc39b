"""How the way from one point to the next is divided: into segments, and if long, among windows."""

import math

import numpy as np

from common.vectors import Vec3, vec
from planner import tuning
from planner.itinerary import Stage
from planner.polyline import along, length_of
from planner.routing import Route
from planner.steps import ViaStep

_SHARED_HOP = 1.0  # m; via steps nearer than this to the one before share its window
_LONG_LEG = 2 * tuning.STRIDE


def segment_count(a: Vec3, b: Vec3, fewest: int, path: Route) -> int:
    if path is not None:  # a winding way needs more waypoints
        return max(fewest + 1, math.ceil(length_of(path) / tuning.LONGEST_ROUTED_SEGMENT))
    return max(fewest, math.ceil(math.dist(a, b) / tuning.LONGEST_SEGMENT))


def marks_along(a: Vec3, b: Vec3, path: Route) -> tuple[Vec3, ...]:
    """Return the points that cut a long leg into equal strides. Any other leg has none."""
    length = math.dist(a, b) if path is None else length_of(path)
    if length <= _LONG_LEG:
        return ()
    shares = np.linspace(0.0, 1.0, math.ceil(length / tuning.STRIDE) + 1)[1:-1]
    return tuple(map(vec, along(np.array([a, b]) if path is None else path, shares).tolist()))


def shares_window(stage: Stage, following: Stage) -> bool:
    """A window has one yaw, so a step that turns opens another."""
    if not (isinstance(stage.step, ViaStep) and isinstance(following.step, ViaStep)):
        return False
    farthest = _LONG_LEG if stage.step.hold else _SHARED_HOP
    return following.step.yaw_deg is None and math.dist(stage.lookout, following.lookout) < farthest
