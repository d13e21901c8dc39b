"""The suites beyond a plain grasp, against the benchmark's definitions."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation

from planner.mission import Room, TighterLimits
from sim.suites import scene
from tests.planner import oracle
from tests.sim.distributions import assert_uniform


def scenes(suite):
    return [scene(suite, index) for index in range(300)]


def assert_radial(offsets, *distances):
    level = np.array(offsets) @ (1, 1j, 0)
    assert_uniform(np.angle(level, deg=True), -180, 180)
    if len(distances) == 1:
        assert np.abs(level) == pytest.approx(distances[0])
    else:
        assert_uniform(np.abs(level), *distances)


def assert_about(points, centers):
    offsets = np.subtract(points, centers)
    assert_uniform(offsets[:, 2], 0.4, 1.2)
    away = np.hypot(*offsets[:, :2].T)
    assert 1.5 <= away.min() < 1.6
    assert 2.9 < away.max() <= 3


@pytest.mark.parametrize("suite", ["clutter", "place", "throw", "moving", "shifted"])
def test_it_is_the_standard_scene_with_the_vehicles_own_limits(suite):
    missions = scenes(suite)
    for mission in missions:
        table, (item,), grasp = mission.obstacles[0], mission.objects, mission.steps[0]
        assert mission.room == Room(min=(-5, -5, 0), max=(5, 5, 3))
        assert (table.center, table.size) == ((0, 0, 0.285), (0.6, 0.6, 0.57))
        assert (item.underside[2], item.mass) == (pytest.approx(0.57), None)
        assert (grasp.do, grasp.min_speed, mission.limits) == ("grasp", 0, TighterLimits())
    centers = np.array([mission.objects[0].center for mission in missions])
    assert_uniform(centers[:, :2], -0.15, 0.15)
    assert_about([mission.start for mission in missions], centers)
    if len(missions[0].steps) == 1:
        assert_about([mission.goal for mission in missions], centers)


def test_clutter_has_its_pillars():
    missions = scenes("clutter")
    for mission in missions:
        centers = np.array([pillar.center for pillar in mission.obstacles[1:]])[:, :2]
        kept_free = np.array([mission.start, mission.goal, mission.objects[0].center])[:, :2]
        assert min(pdist(centers).min(), cdist(centers, kept_free).min()) >= 1
    counts = np.bincount([len(mission.obstacles) - 1 for mission in missions])
    assert (np.flatnonzero(counts) == range(4, 11)).all()
    assert stats.chisquare(counts[4:]).pvalue > 1e-3
    pillars = [pillar for mission in missions for pillar in mission.obstacles[1:]]
    assert {(p.shape, p.center[2], p.size[2]) for p in pillars} == {("cylinder", 1.5, 3)}
    assert_uniform([pillar.size[0] for pillar in pillars], 0.2, 0.5)
    assert 3.4 < np.abs([pillar.center[:2] for pillar in pillars]).max() <= 3.5


def test_place_has_its_second_table():
    missions = scenes("place")
    for mission in missions:
        (_, table), (_, step), (item,) = mission.obstacles, mission.steps, mission.objects
        underside = np.array([step.at]) - (0, 0, item.size[2] / 2)
        assert oracle.distance(table, underside) == pytest.approx(0)
        assert (table.size[:2], table.center[2]) == ((0.6, 0.6), table.size[2] / 2)
    assert_radial([mission.obstacles[1].center for mission in missions], 3)
    assert_uniform([mission.obstacles[1].size[2] for mission in missions], 0.4, 0.9)
    assert_about([m.goal for m in missions], [m.steps[1].at for m in missions])


def test_throw_has_its_bin():
    missions = scenes("throw")
    throws = [mission.steps[1] for mission in missions]
    assert {(t.opening, t.depth, t.into[2], t.min_range) for t in throws} == {(0.25, 0.3, 0.3, 0.8)}
    assert_radial([throw.into for throw in throws], 3)
    assert_about([mission.goal for mission in missions], [throw.into for throw in throws])


def test_gate_has_its_slot_and_nothing_else():
    missions, ends = scenes("gate"), []
    for mission in missions:
        (gate,) = mission.steps
        assert (gate.size, gate.center[2]) == ((0.6, 0.32), 1.5)
        assert (mission.obstacles, mission.objects, mission.limits) == ((), (), TighterLimits())
        offsets = np.subtract([mission.start, mission.goal], gate.center)
        ends.append(oracle.gate_frame(gate).inv().apply(offsets))
    ends, rolls = np.array(ends), np.array([mission.steps[0].roll_deg for mission in missions])
    assert_uniform(ends[..., 0] * (-1, 1), 2, 3)
    assert_uniform(np.sum(ends[..., 1:] ** 2, axis=2), 0, 1)  # evenly over the disc
    assert_uniform(np.abs(rolls), 30, 45)
    assert stats.binomtest(int((rolls > 0).sum()), len(rolls)).pvalue > 1e-3


def test_moving_has_its_cart(planner, simulator):
    missions = scenes("moving")
    assert_radial([mission.objects[0].velocity for mission in missions], 0.1, 0.5)
    mission, (item,) = missions[0], missions[0].objects
    frames = simulator.fly(mission, planner.plan(mission, None), planner=planner).frames[:300]
    expected = item.center + frames["t"][:, None] * item.velocity
    assert frames["plant"]["p_WO"] == pytest.approx(expected, abs=0.01)


def test_shifted_moves_the_object_along_the_table_a_second_before_the_grasp(planner, simulator):
    missions = scenes("shifted")
    for mission in missions:
        (table,), (item,), shift = mission.obstacles, mission.objects, mission.sim.shift
        assert (math.hypot(*shift), shift[2]) == (pytest.approx(0.2), 0)
        turn = Rotation.from_euler("z", -table.yaw_deg, degrees=True)
        assert np.abs(turn.apply(np.add(item.center, shift))[:2]).max() < 0.3
    plan = planner.plan(missions[0], budget_ms=None)
    frames = simulator.fly(missions[0], plan, planner=planner).frames
    jumps = np.linalg.norm(np.diff(frames["plant"]["p_WO"], axis=0), axis=1)
    assert jumps.max() == pytest.approx(0.2, abs=0.002)
    assert 0.95 < plan.events[0].t - frames["t"][jumps.argmax()] < 1.01
