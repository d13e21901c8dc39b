import dataclasses

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.stats import binomtest

from planner.mission import Obstacle
from planner.trajectory import Trajectory
from sim.draws import draw
from sim.evaluation import wilson_interval
from sim.outcome import Failure
from sim.simulator import Simulator
from sim.suites import scene
from tests.planning import new_planner
from tests.sim.meddling import meddling


def drawn(mission, **fixed):
    return dataclasses.replace(draw(mission), **fixed)


def test_the_example_is_grasped_and_carried_to_the_goal(simulator, mission, trajectory):
    flight = simulator.fly(mission, trajectory)
    assert (flight.outcome.contact, flight.outcome.lift, flight.outcome.failure) == (
        True,
        True,
        None,
    )
    plant, t = flight.frames["plant"], flight.frames["t"]
    assert t[-1] == pytest.approx(trajectory.duration + 1, abs=0.01)
    assert np.abs(plant["p_WB"] - trajectory.sample(t).position).max() < 0.1
    assert np.abs(plant["p_WB"] - flight.frames["estimated_p_WB"])[t > 0].max() < 0.03
    assert plant["p_WO"][-1] == pytest.approx(trajectory.sample(t[-1]).tool, abs=0.05)


def test_both_vehicles_complete_benchmark_scenes(any_vehicle):
    planner, simulator = new_planner(any_vehicle), Simulator(any_vehicle)
    missions = [scene("standard", index, stream="tuning") for index in range(12)]
    flights = [simulator.fly(m, planner.plan(m, budget_ms=None), record=False) for m in missions]
    assert sum(flight.outcome.complete for flight in flights) >= 11


def test_an_object_is_picked_off_the_floor(planner, simulator, mission):
    low = replace(
        mission, obstacles=(), objects=(replace(mission.objects[0], center=(0, 0, 0.03)),)
    )
    assert simulator.fly(low, planner.plan(low, budget_ms=None)).outcome.complete


@pytest.mark.parametrize(("mass_scale", "thrust_scale"), [(1.0, 1.0), (1.05, 0.95)])
def test_hover_thrust_carries_the_weight(simulator, mission, trajectory, mass_scale, thrust_scale):
    draws = drawn(mission, mass_scale=mass_scale, thrust_scale=thrust_scale, gust=0.0)
    session = simulator.prepare(mission, trajectory, draws, begins=5.0, record=True)
    session.run(until_tick=800)
    newtons = session.frames["command"]["thrust"][400:800].mean() * thrust_scale * 4 * 9.0
    assert newtons == pytest.approx(1.45 * mass_scale * 9.81, rel=0.003)


def test_an_open_gripper_lifts_nothing(simulator, mission, trajectory):
    def never_close(session):
        session.episode.plan.grips = 0

    flight = simulator.fly(mission, trajectory, conductor=meddling(never_close))
    assert not flight.outcome.lift
    assert flight.frames["plant"]["p_WO"][:, 2].max() < mission.objects[0].center[2] + 0.03


def test_a_frictionless_gripper_drops_a_cylinder(simulator, mission, trajectory):
    flight = simulator.fly(mission, trajectory, drawn(mission, finger_friction=0.0))
    assert flight.outcome.contact
    assert flight.outcome.failure in (Failure.NOT_LIFTED, Failure.DROPPED)
    assert flight.frames["plant"]["p_WO"][-1, 2] < 0.61


def test_letting_go_after_the_lift_is_a_drop(simulator, mission, trajectory):
    def let_go(session):
        session.episode.parameters.finger_closed = session.episode.parameters.finger_open

    conductor = meddling(let_go, at_tick=round(200 * (trajectory.duration + 1.5)))
    outcome = simulator.fly(mission, trajectory, conductor=conductor).outcome
    assert (outcome.lift, outcome.failure) == (True, Failure.DROPPED)


def test_ending_away_from_the_goal_is_a_failure(simulator, mission, trajectory):
    elsewhere = replace(mission, goal=(3.0, 0.15, 1.2))
    assert simulator.fly(elsewhere, trajectory).outcome.failure == Failure.MISSED_GOAL


def test_a_refusal_is_a_failure(simulator, mission):
    assert simulator.fly(mission, Trajectory("no")).outcome.failure == Failure.REFUSED


def test_diverged_physics_is_a_failure_and_never_a_label(simulator, mission, trajectory):
    def blow_up(session):
        session.world.data.qvel[0] = 1e30

    conductor = meddling(blow_up, at_tick=round(200 * (trajectory.duration + 1.5)))
    outcome = simulator.fly(mission, trajectory, conductor=conductor).outcome
    assert (outcome.contact, outcome.lift, outcome.failure) == (False, False, Failure.DIVERGED)


@pytest.mark.parametrize("part", [(0.0, 0.17, 0.0), (0.0, 0.1, -0.17)], ids=["body", "leg"])
def test_hitting_an_obstacle_is_a_collision(simulator, mission, trajectory, part):
    where = trajectory.sample(0.7 * trajectory.events[0].t).position + part
    post = Obstacle(center=tuple(where), size=(0.04,) * 3)
    flight = simulator.fly(replace(mission, obstacles=(*mission.obstacles, post)), trajectory)
    assert flight.outcome.failure == Failure.COLLISION


def test_driving_the_fingers_into_the_table_is_a_failure(simulator, mission, trajectory):
    def sink(session):
        session.episode.plan.coefficients[:, 0, 2] -= 0.04

    outcome = simulator.fly(mission, trajectory, conductor=meddling(sink)).outcome
    assert outcome.failure == Failure.FINGER_STRIKE


def test_pausing_an_episode_changes_nothing(simulator, mission, trajectory):
    paused = simulator.fly(mission, trajectory, conductor=meddling(lambda _: None, at_tick=333))
    assert np.array_equal(paused.frames, simulator.fly(mission, trajectory).frames)


@pytest.mark.parametrize(("successes", "trials"), [(0, 5), (37, 50), (2000, 2000)])
def test_intervals_agree_with_scipy(successes, trials):
    expected = binomtest(successes, trials).proportion_ci(method="wilson")
    assert wilson_interval(successes, trials) == pytest.approx(tuple(expected), abs=1e-12)
