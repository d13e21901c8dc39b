"""Ways round what blocks a leg, and seeds that follow them."""

import math
from copy import copy
from functools import cache

import numpy as np

from common.kernel import kernel
from common.records import Array, Table
from common.vectors import Vec3, add_scaled, scale, sub, unit, vec
from planner.mission import Mission, Object, Obstacle
from planner.motion import FREE_AXES
from planner.polyline import along, length_of
from planner.prior import SEGMENTS, Prior
from planner.problem import Problem
from planner.search import find_path, is_clear
from planner.seed import heuristic_seed
from planner.solids import Solid, build_solids, is_beyond

Route = Array | None  # None where the straight line will do, or nothing will

_LAST_STRETCH = 1.0  # m of a route, which sets the direction in which it ends
_PRIOR_DISTANCE, _PRIOR_HEIGHT = 2.2, 0.7  # m; where the prior is told that start and goal lie
_BRAKING = 1.5  # m/s2
_NEARBY = 1.5  # m from the seed's path, within which the solver looks at solids


def route(solids: Table[Solid], begin: Vec3, end: Vec3, radius: float) -> Route:
    begin, end = scale(1.0, begin), scale(1.0, end)  # a caller's ints would compile new kernels
    if is_clear(solids, begin, end, radius):
        return None
    from planner.corridor import smoothed

    corners = find_path(solids, begin, end, radius)
    return None if corners is None else smoothed(solids, corners, radius + 0.1)


def may_need_routing(mission: Mission) -> bool:
    """Return False for the commonest mission: at most a grasp, with nothing as high as the path."""
    heights = [
        mission.start[2],
        mission.goal[2],
        *(item.center[2] + 0.4 for item in mission.objects),
    ]
    things: list[Obstacle | Object] = [*mission.obstacles, *mission.objects]
    tops = (thing.center[2] + thing.size[2] / 2 for thing in things)
    simple = [step.do for step in mission.steps] in ([], ["grasp"]) and len(mission.obstacles) < 9
    return not simple or max(tops, default=0.0) > min(heights) - 0.3


@cache
def load_routing() -> None:
    """Load the search and OSQP, which take longer than any budget and which few missions need."""
    pillar = Obstacle((0.0, 0.0, 5.0), (1.0, 1.0, 10.0))
    solids, ends = build_solids(None, [pillar]), np.array([(-2.0, 0.0, 1.0), (2.0, 0.0, 1.0)])
    route(solids, vec(ends[0].tolist()), vec(ends[1].tolist()), 0.3)
    nearby_solids(solids, ends)


def seen_from_end(path: Array) -> Vec3:
    """Return where a straight path of the same length and final direction would begin."""
    length, end = length_of(path), vec(path[-1].tolist())
    before = vec(along(path, max(1.0 - _LAST_STRETCH / length, 0.0)).tolist())
    return add_scaled(end, length, unit(sub(before, end)))


def nearby_solids(solids: Table[Solid], path: Array) -> Array:
    points = along(path, np.linspace(0.0, 1.0, 2 + int(2 * length_of(path))))
    indices = np.empty(len(solids), int)
    return indices[: _select(solids, points, indices)]


def routed_seed(problem: Problem, routes: tuple[Route, Route], prior: Prior | None) -> Array:
    """Lay the heuristic seed along the routes to and from the tasks; the prior shapes a grasp."""
    setup, tasks = problem.setup, [task for task in problem.tasks if task.knot > 0]
    x = heuristic_seed(problem)
    waypoints, log_durations = _split(x, int(setup.segments))
    body = np.vstack([setup.boundary[0, :3], waypoints[:, :3], setup.boundary[3, :3]])
    first, last = (tasks[0].knot, tasks[-1].knot) if tasks else (0, 0)
    for path, begin, end in ((routes[0], 0, first), (routes[1], last, setup.segments)):
        if path is not None:
            path = np.vstack([body[begin], path[1:-1], body[end]])
            shares = np.linspace(0.0, 1.0, end - begin + 1)[1:-1]
            shares = (shares + shares**2 * (3 - 2 * shares)) / 2  # slower near either end
            waypoints[begin : end - 1, :3] = along(path, shares)
            stretch = length_of(path) / max(length_of(body[[begin, end]]), 0.5)
            log_durations[begin:end] += 0.6 * np.log(1.2 * stretch)
    if prior and len(problem.tasks) == 1 and min(first, setup.segments - first) >= 3:
        local = _about_the_task(problem, routes)
        if guess := prior.guess(local):
            learned, learned_durations = _split(guess.x, SEGMENTS)
            middle = SEGMENTS // 2
            waypoints[first - 2 : first + 1] = learned[middle - 2 : middle + 1]
            log_durations[first - 1 : first + 1] = learned_durations[middle - 1 : middle + 1]
    return x


def keep_pace(problem: Problem, x: Array) -> None:
    """Retime a seed's first leg to run on at its starting speed, and brake only for its end.

    The usual timing is from near rest. From a fast start it would overshoot and turn back.
    """
    setup = problem.setup
    waypoints, log_durations = _split(x, int(setup.segments))
    body = np.vstack([setup.boundary[0, :3], waypoints[:, :3], setup.boundary[3, :3]])
    hops = np.linalg.norm(np.diff(body[: setup.turn_until + 1], axis=0), axis=1) + 1e-3
    left = hops[::-1].cumsum()[::-1] - hops / 2
    speeds = np.minimum(0.9 * starting_speed(problem), np.sqrt(2 * _BRAKING * left))
    log_durations[: len(hops)] = np.log(hops / speeds)


def starting_speed(problem: Problem) -> float:
    return math.hypot(*problem.setup.boundary[1, :3].tolist())


def _about_the_task(problem: Problem, routes: tuple[Route, Route]) -> Problem:
    """Return a problem of the prior's own kind that arrives and leaves as this one does."""
    setup, tasks = copy(problem.setup), problem.tasks.copy()
    point, onward = vec(tasks[0].point), None if routes[1] is None else routes[1][::-1]
    for row, path in ((0, routes[0]), (3, onward)):
        x, y, _ = sub(vec(setup.boundary[row]) if path is None else seen_from_end(path), point)
        away = add_scaled(point, _PRIOR_DISTANCE, unit((x, y, 0.0)))
        setup.boundary[row, :3] = away[0], away[1], away[2] + _PRIOR_HEIGHT
    setup.boundary[1:3], setup.segments, tasks[0].knot = 0.0, SEGMENTS, SEGMENTS // 2
    return problem._replace(setup=setup, tasks=tasks)


def _split(x: Array, segments: int) -> tuple[Array, Array]:
    return x[:-segments].reshape(-1, FREE_AXES), x[-segments:]


@kernel
def _select(solids: Table[Solid], points: Array, indices: Array) -> int:
    count = 0
    for index in range(len(solids)):
        for point in points:
            if not is_beyond(solids[index], vec(point), _NEARBY):
                indices[count] = index
                count += 1
                break
    return count
