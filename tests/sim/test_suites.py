"""The scenes and the hidden draws, against the benchmark's definitions."""

import math
from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace
from scipy import stats

from planner.mission import Room, TighterLimits
from sim.airframe import blow, build_airframe
from sim.draws import draw
from sim.suites import scene
from tests.sim.distributions import assert_normal, assert_uniform


@pytest.mark.parametrize(
    ("suite", "distances", "turn_deg", "min_speed", "limits"),
    [
        ("standard", (1.5, 3), 180, 0, TighterLimits(tilt_rate=1.5, thrust_max=15)),
        ("swoop", (1.5, 3), 45, 1.5, TighterLimits()),
        ("stoop", (2, 3.5), 45, 2, TighterLimits()),
    ],
)
def test_a_suite_follows_its_definition(suite, distances, turn_deg, min_speed, limits):
    missions = [scene(suite, index) for index in range(600)]
    for mission in missions:
        (table,), (item,), (step,) = mission.obstacles, mission.objects, mission.steps
        assert mission.room == Room(min=(-5, -5, 0), max=(5, 5, 3))
        assert (table.center, table.size) == ((0, 0, 0.285), (0.6, 0.6, 0.57))
        assert (item.underside[2], item.mass) == (pytest.approx(0.57), None)
        assert (step.min_speed, mission.limits) == (min_speed, limits)
    centres = np.array([mission.objects[0].center for mission in missions])
    ends = np.array([(mission.start, mission.goal) for mission in missions]) - centres[:, None]
    start, goal = (ends[..., 0] + 1j * ends[..., 1]).T
    assert_uniform(centres[:, :2], -0.15, 0.15)
    assert_uniform(np.abs([start, goal]), *distances)
    assert_uniform(ends[..., 2], 0.4, 1.2)
    assert_uniform(np.angle(start, deg=True), -180, 180)
    assert_uniform(np.angle(goal / -start, deg=True), -turn_deg, turn_deg)
    assert_uniform([mission.obstacles[0].yaw_deg % 90 for mission in missions], 0, 90)


def test_objects_follow_their_definition():
    items = [scene("standard", index).objects[0] for index in range(900)]
    assert stats.chisquare(list(Counter(item.shape for item in items).values())).pvalue > 1e-3
    for shape, widths, heights in [
        ("cylinder", (0.035, 0.05), (0.05, 0.07)),
        ("box", (0.03, 0.042), (0.05, 0.07)),
        ("sphere", (0.045, 0.06), (0.045, 0.06)),
    ]:
        assert_uniform([item.size[0] for item in items if item.shape == shape], *widths)
        assert_uniform([item.size[2] for item in items if item.shape == shape], *heights)
    assert_uniform([item.yaw_deg % 90 for item in items if item.shape == "box"], 0, 90)


def test_scenes_repeat_and_no_two_streams_or_seeds_share_one():
    assert scene("standard", 3, seed=2) == scene("standard", 3, seed=2)
    streams = ("test", "training", "tuning")
    scenes = [scene("standard", i, s, k) for i in range(5) for s in range(5) for k in streams]
    assert len({m.start for m in scenes}) == len({m.sim.seed for m in scenes}) == len(scenes)


def test_hidden_draws_follow_their_definition(mission):
    assert draw(mission).object_masses == (0.06,)
    unweighed = replace(mission, objects=(replace(mission.objects[0], mass=None),))
    draws = [draw(unweighed, seed) for seed in range(1000)]

    def each(name):
        return np.array([getattr(one, name) for one in draws])

    for name, bounds in {
        "mass_scale": (0.95, 1.05),
        "thrust_scale": (0.95, 1.05),
        "rotor_lag": (0.02, 0.04),
        "drag": (0.1, 0.2),
        "mocap_delay": (0.005, 0.015),
        "command_delay": (0.005, 0.01),
        "finger_friction": (0.7, 1.0),
        "object_masses": (0.02, 0.12),
    }.items():
        assert_uniform(each(name), *bounds)
    assert_normal(each("center_of_mass")[:, :2], 0.003)
    assert_normal(each("object_shifts")[..., :2], 0.002)
    assert_normal(each("accelerometer_bias"), 0.05)
    assert_normal(each("gyro_bias"), 0.002)
    assert draws[0].servo_delay == 0.005


def test_a_longer_episode_meets_the_same_noise(mission):
    assert np.array_equal(draw(mission).noise(900)[:500], draw(mission).noise(500))


def test_gusts_have_their_strength_and_correlation(vehicle, mission):
    airframe, gusts = build_airframe(vehicle, draw(mission)), []
    for tick, noise in enumerate(draw(mission).noise(40_000)):
        blow(airframe, noise, tick == 0)
        gusts.append(airframe.gust.copy())
    a_second_apart = np.ravel(gusts[:-200]), np.ravel(gusts[200:])
    assert np.std(gusts) == pytest.approx(0.15, rel=0.1)
    assert np.corrcoef(a_second_apart)[0, 1] == pytest.approx(1 / math.e, abs=0.1)


def test_the_tick_receives_sensors_at_their_rate_noise_and_delay(simulator, mission, trajectory):
    draws = draw(mission)
    session = simulator.prepare(mission, trajectory, draws, begins=6.0, record=True)
    inputs = np.zeros(1000, session.episode.inputs.dtype)
    for tick in range(len(inputs)):
        session.run(until_tick=tick + 1)
        inputs[tick] = session.episode.inputs
    plant, poses = session.frames["plant"][: len(inputs)], inputs[inputs["has_pose"]]
    exposed = poses["pose_arrived"] - draws.mocap_delay
    assert exposed == pytest.approx(np.arange(len(poses)) / 120, abs=1e-9)
    true = [np.interp(exposed, inputs["now"], axis) for axis in plant["p_WB"].T]
    assert_normal(poses["p_WM"].T - true, 0.0005)
    # Differences leave the noise, as the vehicle itself moves slowly.
    for values, spread in [
        (inputs["accelerometer"], 0.3),
        (inputs["gyro"], 0.02),
        (2 * poses["q_WM"][:, 1:], math.radians(0.2)),
    ]:
        assert np.std(np.diff(values, axis=0)) / math.sqrt(2) == pytest.approx(spread, rel=0.06)
