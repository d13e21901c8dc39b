"""Each step's physical check fails when the step does."""

import numpy as np
import pytest
from msgspec.structs import replace

from planner.mission import Obstacle, load_mission
from planner.steps import ViaStep
from sim.outcome import Failure
from sim.simulator import SETTLING_TIME
from sim.suites import scene
from tests.sim.meddling import meddling


@pytest.fixture(scope="module")
def fly(planner, simulator, examples):
    """Return a function that flies an example's plan, in a world whose last step may differ."""

    def fly_example(name, meddle=None, after_last_step=0.0, **changes):
        mission = load_mission(examples / f"{name}.toml")
        plan = planner.plan(mission, budget_ms=None)
        *others, last = mission.steps
        world = replace(mission, steps=(*others, replace(last, **changes)))
        tick = round(200 * (SETTLING_TIME + plan.events[-1].t + after_last_step))
        conductor = meddling(meddle or (lambda _: None), tick)
        return simulator.fly(world, plan, record=False, conductor=conductor).outcome

    return fly_example


def moving_the_object(*shift):
    return lambda session: session.world.move_object(0, shift)


def holding_on(session):
    session.episode.state.reference.grips = 1


def letting_go(session):
    session.episode.parameters.finger_closed = session.episode.parameters.finger_open


@pytest.mark.parametrize("name", ["transfer", "throw"])
def test_undisturbed_it_is_one_transfer(fly, name):
    outcome = fly(name)
    assert (outcome.failure, outcome.transfers) == (None, 1)


@pytest.mark.parametrize(("name", "early"), [("transfer", 0.8), ("throw", 0.3)])
def test_keeping_the_object_or_losing_it_early_is_no_transfer(fly, name, early):
    for meddle in (holding_on, letting_go):
        outcome = fly(name, meddle, -early)
        assert (outcome.lift, outcome.complete, outcome.transfers) == (True, False, 0)


def test_an_object_set_down_5_cm_away_is_misplaced(fly):
    assert fly("transfer", at=(3.5, 0.05, 0.83)).failure == Failure.MISPLACED


def test_an_object_knocked_off_its_table_is_misplaced(fly):
    outcome = fly("transfer", moving_the_object(0.0, 0.6, 0.0), 1.5)
    assert (outcome.failure, outcome.transfers) == (Failure.MISPLACED, 0)


def test_a_throw_beside_the_bin_misses(fly):
    assert fly("throw", into=(3.0, -0.35, 0.3)).failure == Failure.MISSED_BIN


def test_a_throw_from_too_near_does_not_count(fly):
    assert fly("throw", min_range=2.0).failure == Failure.TOO_NEAR


def test_an_object_that_leaves_the_bin_again_has_bounced_out(fly):
    assert fly("throw", moving_the_object(0.5, 0.0, 0.0), 1.5).failure == Failure.BOUNCED_OUT


@pytest.mark.parametrize("change", [{"roll_deg": -40}, {"center": (0.0, 2.0, 1.5)}], ids=str)
def test_the_wall_of_a_gate_is_solid(fly, change):
    assert fly("gate").complete
    assert fly("gate", **change).failure == Failure.COLLISION


def test_a_gate_that_is_never_reached_is_not_passed(fly):
    assert fly("gate", center=(4.0, 0.0, 1.5)).failure == Failure.NOT_THROUGH


def test_a_via_point_that_the_tool_passes_by_is_missed(fly):
    assert fly("write", tool=(0.0, 0.2, 1.2)).failure == Failure.MISSED_VIA


def test_via_points_count_only_in_order(planner, simulator, mission):
    steps = ViaStep(body=(-1.0, 0.5, 1.5)), ViaStep(body=(1.0, -0.5, 1.5))
    plan = planner.plan(replace(mission, steps=steps), budget_ms=None)
    assert simulator.fly(replace(mission, steps=steps), plan).outcome.complete
    backward = replace(mission, steps=steps[::-1])
    assert simulator.fly(backward, plan).outcome.failure == Failure.MISSED_VIA


def test_the_push_example_moves_what_it_touches(planner, simulator, examples):
    mission = load_mission(examples / "push.toml")
    flight = simulator.fly(mission, planner.plan(mission, budget_ms=None))
    ball, block = flight.frames["plant"]["objects"][-1, :2, :3]
    assert block[0] - mission.objects[0].center[0] > 0.15
    assert block[2] == pytest.approx(mission.objects[0].center[2], abs=0.005)
    assert ball[2] < 0.1


@pytest.mark.parametrize("suite", ["moving", "shifted"])
def test_an_object_that_moves_is_followed_with_continuous_commands(planner, simulator, suite):
    missions = [scene(suite, index, stream="tuning") for index in range(4)]
    flights = [simulator.fly(m, planner.plan(m, budget_ms=None), planner=planner) for m in missions]
    assert sum(flight.outcome.complete for flight in flights) >= 3
    for flight in flights:
        assert flight.replans_ms
        before_grasp = flight.frames[flight.frames["t"] < flight.trajectory.events[0].t - 0.1]
        assert np.abs(np.diff(before_grasp["command"]["thrust"][20:])).max() < 0.05


def test_a_shifted_object_is_missed_without_replanning(planner, simulator):
    def stop_following(session):
        session.hook.pursuit.update = lambda *_: False

    mission = scene("shifted", 0, stream="tuning")
    plan, conductor = planner.plan(mission, budget_ms=None), meddling(stop_following)
    assert not simulator.fly(mission, plan, conductor=conductor).outcome.contact


@pytest.mark.parametrize("index", range(4))
def test_a_failed_replan_ends_in_a_stop_without_collision(planner, simulator, index):
    mission = scene("shifted", index, stream="tuning")
    # The object ends up on the floor, under a shelf.
    x, y, _ = np.add(mission.goal, np.subtract(mission.goal, mission.objects[0].center) * 0.1)
    shelf = Obstacle((x, y, 0.2), (0.5, 0.5, 0.02))
    shift = tuple(np.subtract((x, y, 0.57), (*mission.objects[0].center[:2], 1.14)).tolist())
    mission = replace(
        mission, obstacles=(*mission.obstacles, shelf), sim=replace(mission.sim, shift=shift)
    )
    flight = simulator.fly(mission, planner.plan(mission, budget_ms=None), planner=planner)
    assert flight.outcome.failure == Failure.STOPPED  # a collision would come first
    assert np.linalg.norm(flight.frames["plant"]["v_WB"][-50:], axis=1).max() < 0.15


def test_an_object_is_lifted_from_a_shelf_before_the_flight_goes_down(planner, simulator, mission):
    shelf = Obstacle((0.0, 0.0, 0.8), (0.4, 0.4, 1.6))
    (item,) = mission.objects
    item = replace(item, center=(0.0, 0.0, 1.6 + item.size[2] / 2))
    high = replace(mission, goal=(3.0, 0.0, 1.0), obstacles=(shelf,), objects=(item,))
    assert simulator.fly(high, planner.plan(high, None), record=False).outcome.complete
