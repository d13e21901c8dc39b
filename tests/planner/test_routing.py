import numpy as np
import pytest
from msgspec.structs import replace

from planner.mission import Obstacle
from planner.planning import Planner
from planner.polyline import along, length_of
from planner.routing import route
from planner.solids import build_solids
from sim.suites import scene
from tests.planner import oracle
from tests.planning import planned_json

RADIUS = 0.28


def wall(x, door_y, door_width=1.0):
    """Return a wall across the room, with a doorway 2 m high."""
    sides = (Obstacle((x, door_y + s * (5 + door_width / 2), 1.5), (0.1, 10, 3)) for s in (1, -1))
    return *sides, Obstacle((x, door_y, 2.5), (0.1, door_width, 1.0))


def test_an_open_line_needs_no_route_and_a_closed_wall_has_none(mission):
    for obstacles in (mission.obstacles, wall(0.0, 2.0, door_width=0.3)):
        solids = build_solids(mission.room, obstacles)
        assert route(solids, mission.start, mission.goal, RADIUS) is None


@pytest.mark.parametrize("door_y", [1.5, -4.2])
def test_a_route_is_short_and_keeps_clear(mission, door_y):
    obstacles = wall(0.0, door_y)
    path = route(build_solids(mission.room, obstacles), mission.start, mission.goal, RADIUS)
    assert path[[0, -1]] == pytest.approx(np.array([mission.start, mission.goal]))
    assert length_of(path) < 1.15 * 2 * np.hypot(3, door_y)
    points = along(path, np.linspace(0, 1, 300))
    assert min(oracle.distance(thing, points).min() for thing in obstacles) > RADIUS - 0.03


@pytest.mark.parametrize("method", ["heuristic", None])
@pytest.mark.parametrize(
    "doors", [{-1.5: 2.5}, {1.5: -2.5}, {-1.5: 3.0, 1.5: -3.0}], ids=["before", "after", "both"]
)
def test_a_grasp_is_reached_through_doorways(vehicle, simulator, mission, doors, method):
    walls = [part for door in doors.items() for part in wall(*door)]
    mission = replace(mission, obstacles=(*mission.obstacles, *walls))
    plan = Planner(vehicle, method).plan(mission, budget_ms=None)
    oracle.assert_flyable(plan.to_json(), mission, vehicle)
    assert simulator.fly(mission, plan, record=False).outcome.complete


def test_a_dead_end_is_backed_out_of(planner, vehicle, mission):
    sides = (Obstacle((-3.0, y, 1.5), (2.0, 0.1, 3.0)) for y in (-0.8, 0.8))
    pocket = (*sides, Obstacle((-2.0, 0.0, 1.5), (0.1, 1.7, 3.0)))
    errand = replace(mission, obstacles=pocket, objects=(), steps=())
    oracle.assert_flyable(planned_json(planner, errand), errand, vehicle)


def test_among_many_obstacles_none_is_overlooked(planner, vehicle, mission):
    centers = np.random.default_rng(0).uniform((-5, -5, 0), (5, 5, 3), (150, 3))
    ends = np.array([mission.start, mission.goal, mission.objects[0].center])
    free = np.linalg.norm(centers[:, None, :2] - ends[:, :2], axis=2).min(axis=1) > 0.8
    specks = (Obstacle(tuple(center), (0.1, 0.1, 0.1)) for center in centers[free].tolist())
    crowded = replace(mission, obstacles=(*mission.obstacles, *specks))
    oracle.assert_flyable(planned_json(planner, crowded), crowded, vehicle)


@pytest.mark.parametrize("suite", ["clutter", "place", "throw", "gate", "moving"])
def test_plans_for_the_mission_suites_keep_every_limit(planner, vehicle, suite):
    for index in range(8):
        mission = scene(suite, index, stream="tuning")
        oracle.assert_flyable(planned_json(planner, mission), mission, vehicle)
