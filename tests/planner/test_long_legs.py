import numpy as np
import pytest
from msgspec.structs import replace

from common.errors import InputError
from planner.mission import Mission, Obstacle, Room, load_mission
from planner.pursuit import Pursuit
from planner.steps import ViaStep
from tests.planner import oracle

HALL = Room(min=(-400.0, -8.0, 0.0), max=(400.0, 8.0, 4.0))


def flight(length, **changes):
    return Mission((0.0, 0.0, 1.5), (length, 0.0, 1.5), HALL, **changes)


def planned(planner, mission):
    plan = planner.plan(mission, budget_ms=None)
    oracle.assert_flyable(plan.to_json(), mission, planner.vehicle)
    return plan


def test_ten_times_the_leg_takes_about_ten_times_the_windows_and_none_is_larger(planner):
    short, long = (planner.plan(flight(length), None).windows.values() for length in (30.0, 300.0))
    assert len(long) <= 13 * len(short)
    assert max(len(window.durations) for window in long) <= 10


def test_a_long_leg_is_flown_at_full_speed_throughout(planner, vehicle):
    plan = planned(planner, flight(60.0))
    assert (
        plan.sample(np.arange(2, plan.duration - 2, 0.05)).speed.min() > 0.9 * vehicle.limits.speed
    )


@pytest.mark.parametrize("name", ["grasp", "transfer", "throw", "gate", "push"])
def test_steps_are_done_between_long_legs(planner, examples, name):
    mission = load_mission(examples / f"{name}.toml")
    far = replace(mission, room=HALL, start=(-31.0, 2.0, 1.5), goal=(40.0, -3.0, 2.0))
    assert [event.kind for event in planned(planner, far).events] == [s.do for s in far.steps]


def test_a_long_leg_winds_round_what_is_in_its_way(planner):
    walls = (Obstacle((7.0 * n, (-1.0) ** n, 2.0), (0.3, 3.0, 4.0)) for n in range(1, 5))
    planned(planner, flight(35.0, obstacles=tuple(walls)))


@pytest.mark.parametrize(("pitch", "length"), [(3, 20), (4, 30), (5, 60)])
def test_a_slalom_that_is_too_tight_for_full_speed_is_flown_slower(planner, pitch, length):
    places = enumerate(range(pitch, length - 1, pitch), start=1)
    walls = tuple(Obstacle((x, (-1.0) ** n, 1.5), (0.3, 2.0, 3.0)) for n, x in places)
    corridor = Room(min=(-3.0, -2.0, 0.0), max=(70.0, 2.0, 3.0))
    planned(planner, Mission((0.0, 0.0, 1.3), (length, 0.0, 1.3), corridor, obstacles=walls))


def test_a_leg_is_long_by_its_route_and_not_by_its_ends(planner):
    partition = Obstacle((-194.0, 1.5, 2.0), (412.0, 0.1, 4.0))
    plan = planned(planner, replace(flight(0.0, obstacles=(partition,)), goal=(0.0, 3.0, 1.5)))
    assert len(plan.windows) > 1


def test_held_axes_are_kept_all_along_a_long_leg(planner):
    steps = ViaStep(tool=(2.0, 0.0, 1.2), hold=("y", "z")), ViaStep(tool=(32.0, 0.0, 1.2))
    plan = planned(planner, flight(34.0, steps=steps))
    line = plan.sample(np.linspace(plan.events[0].t, plan.events[1].t, 999)).tool
    assert line[:, 1:] == pytest.approx(np.tile((0.0, 1.2), (999, 1)), abs=0.0035)


def test_an_object_is_pursued_from_afar(planner, vehicle, mission):
    far = replace(mission, room=HALL, start=(-30.0, 0.0, 1.5), goal=(20.0, 0.0, 1.5))
    pursuit, (x, y, z) = Pursuit(vehicle, far, planned(planner, far)), far.objects[0].center
    for t, shift in ((1.0, 0.01), (4.0, 0.02), (6.0, 0.03)):
        assert pursuit.update(planner, t, (x, y + shift, z), (0.0, 0.0, 0.0), None)
    moved = replace(far, objects=(replace(far.objects[0], center=(x, y + 0.03, z)),))
    oracle.assert_flyable(pursuit.trajectory.to_json(), moved, vehicle)


def test_a_wall_far_along_a_leg_is_blamed_on_the_step_beyond_it(planner):
    steps = ViaStep(body=(2.0, 0.0, 1.5)), ViaStep(body=(40.0, 0.0, 1.5))
    cut_off = flight(42.0, steps=steps, obstacles=(Obstacle((20.0, 0.0, 2.0), (0.2, 20.0, 5.0)),))
    assert planner.plan(cut_off, None).reason.startswith("step[2] (via): walled off")


def test_a_far_goal_with_no_room_is_bad_input(planner):
    with pytest.raises(InputError, match="goal puts the vehicle's"):
        planner.plan(flight(30.0, obstacles=(Obstacle((30.0, 0.0, 1.5), (1.0, 1.0, 1.0)),)), None)
