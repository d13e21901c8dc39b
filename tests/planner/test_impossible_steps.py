"""A step that is wrong, or cannot be done, is refused by its number and with the reason."""

import re

import numpy as np
import pytest
from msgspec.structs import replace

from common.errors import InputError
from planner.mission import Mission, Object, Obstacle, load_mission
from planner.steps import ViaStep
from tests.planner import oracle

GRASP_BALL = '[[step]]\ndo = "grasp"\nobject = "ball"'
AT, INTO, SLOT = "at = [3.5, 0.0, 0.83]", "into = [3.0, 0.0, 0.3]", "size = [0.6, 0.32]"
THIRD, LAST = "tool = [-0.2, 0.22, 0.85]", "tool_velocity = [1.0, 0.0, 0.0]"


def why_not(planner, mission):
    try:
        return planner.plan(mission, budget_ms=None).reason or "it was planned"
    except InputError as error:
        return str(error)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("transfer", AT, "", r"step\[2].at is missing"),
        ("transfer", AT, "at = [3.5, 0.0]", r"step\[2].at .* 3 numbers"),
        ("transfer", AT, "at = [3500, 0, 830]", r"step\[2].at .* outside the room"),
        ("transfer", AT, f"{AT}\nspeed = 1", r"unknown key 'step\[2].speed'"),
        ("transfer", '"place"', '"plaice"', r"step\[2].do .* did you mean 'place'"),
        ("transfer", 'do = "place"', "", r"step\[2].do is missing"),
        ("transfer", f'"place"\n{AT}', '"grasp"\nobject = "block"', r"step\[2] .* full gripper"),
        ("throw", GRASP_BALL, "", r"step\[1] has nothing to throw"),
        ("throw", "min_range = 0.8", f"\n{GRASP_BALL}", r"step\[3].object 'ball' is in a bin"),
        ("throw", "opening = 0.25", "opening = 0", r"step\[2].opening .* above 0"),
        ("throw", "min_range = 0.8", "min_range = -1", r"step\[2].min_range .* at least 0"),
        ("gate", "roll_deg = 40", "roll_deg = 100", r"step\[1].roll_deg .* 90"),
        ("gate", SLOT, "size = [0.6, 0.32, 0.1]", r"step\[1].size .* 2 numbers"),
        ("push", THIRD, "", r"step\[3] needs either tool or body"),
        ("push", THIRD, f"{THIRD}\nbody = [0, 0, 1]", r"step\[3] needs either tool or body"),
        ("push", THIRD, 'body = [0, 0, 1]\nhold = ["x"]', r"step\[3] .* need tool"),
        ("push", THIRD, f'{THIRD}\nhold = ["w"]', r"step\[3].hold.* x"),
        ("push", THIRD, f"{THIRD}\nthrust_axis = [0, 0, 0]", r"step\[3].thrust_axis .* upward"),
        ("push", THIRD, f"{THIRD}\nyaw_deg = nan", r"step\[3].yaw_deg .* finite"),
        ("push", "[0.05, -0.15, 0.61]", "[0.05, -0.15, 0.9]", r"step\[1].hold keeps z"),
        ("push", LAST, f'{LAST}\nhold = ["z"]', r"step\[4].hold .* there is none"),
        ("moving", "[0.0, 0.4, 0.0]", "[0.0, 0.4, 0.1]", r"object\[1].velocity must be level"),
    ],
)
def test_a_bad_step_in_a_file_gets_its_number_and_key(examples, edited, name, old, new, message):
    path = edited(examples / f"{name}.toml", old, new)
    with pytest.raises(InputError, match=f"^{re.escape(str(path))}: {message}"):
        load_mission(path)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("transfer", AT, "at = [3.5, 0.0, 1.2]", r"step\[2].at leaves the object on nothing"),
        ("transfer", AT, "at = [2.2, 0.0, 0.03]", r"step\[2] .*obstacle\[3]"),
        ("throw", "opening = 0.25", "opening = 0.06", r"step\[2].opening .* too small"),
        ("throw", INTO, "into = [3.0, 0.0, 2.9]", r"step\[2] \(throw\): "),
        ("throw", "min_range = 0.8", "min_range = 3", r"step\[2] \(throw\): .* min_range from 3 m"),
        ("throw", "min_range = 0.8", "min_range = 9", r"step\[2] \(throw\): .* min_range from 9 m"),
        ("gate", SLOT, "size = [0.6, 0.2]", r"step\[1].size .* needs over"),
        ("gate", SLOT, "size = [0.4, 0.32]", r"step\[1].size .* needs over"),
        ("gate", SLOT, f"{SLOT}\nyaw_deg = 180", r"step\[1].yaw_deg .* far side"),
        ("gate", "[0.0, 0.0, 1.5]", "[0.0, 0.0, 0.1]", r"step\[1] \(gate\): "),
        ("push", THIRD, "tool = [0.0, 0.0, 0.3]", r"step\[3] .* out of reach.*obstacle\[1]"),
        ("push", THIRD, "body = [0.0, 0.0, 2.95]", r"step\[3] \(via\).* too close to .*room"),
        ("push", LAST, "tool_velocity = [6, 0, 0]", r"step\[4].tool_velocity .* speed limit"),
        ("push", LAST, f"{LAST}\nthrust_axis = [1, 0, 0.1]", r"step\[4] \(via\): "),
        ("moving", "[[obstacle]]", "limits = { speed = 0.8 }\n[[obstacle]]", "moving things"),
    ],
)
def test_an_impossible_step_is_refused_by_number(
    planner, examples, edited, name, old, new, message
):
    mission = load_mission(edited(examples / f"{name}.toml", old, new))
    assert re.match(message, why_not(planner, mission))


@pytest.mark.parametrize("number", [1, 4, 9, 16])
def test_the_number_is_right_among_steps_that_are_planned_together(planner, examples, number):
    mission = load_mission(examples / "write.toml")
    steps = [ViaStep(tool=(0.0, 0.5 * index - 4, 1.2)) for index in range(16)]
    speck = Obstacle(steps[number - 1].tool, (0.05, 0.05, 0.3))
    blocked = replace(mission, steps=tuple(steps), obstacles=(speck,))
    assert why_not(planner, blocked).startswith(f"step[{number}] ")


@pytest.mark.parametrize(
    ("key", "point", "height", "demand"),
    [("thrust_axis", "body", 1.5, (1.0, 0.0, 0.02)), ("tool_velocity", "tool", 0.28, (0, 0, -2.5))],
)
def test_a_step_with_no_way_on_is_blamed_and_not_the_next(
    planner, mission, key, point, height, demand
):
    """Each is at the edge of what can be flown, so some are planned and the faults vary."""
    reasons = []
    for z in np.linspace(height - 0.02, height + 0.02, 24).tolist():
        hard = ViaStep(**{point: (0.0, 0.0, z), key: demand})
        steps = ViaStep(body=(-1.0, 0.0, 1.5)), hard, ViaStep(body=(2.0, 1.0, 1.5))
        empty = Mission(mission.start, mission.goal, mission.room, steps=steps)
        reasons.append(why_not(planner, empty))
    assert not [reason for reason in reasons if re.match(r"step\[3] \(via\): (?!clear)", reason)]
    assert any(reason.startswith(f"step[2] (via): no way on from its {key}") for reason in reasons)


def test_an_object_that_was_touched_is_not_flown_through_later(planner, mission):
    crate = Object("crate", (0.0, 0.0, 0.1), (0.2, 0.2, 0.2))
    steps = ViaStep(tool=(0, 0, 0.24)), ViaStep(body=(2, 0, 0.3)), ViaStep(body=(-1, 0, 0.3))
    low = replace(mission, goal=(-2, 0, 0.35), obstacles=(), objects=(crate,), steps=steps)
    plan = planner.plan(low, budget_ms=None)
    later = plan.sample(np.arange(plan.events[1].t, plan.duration, 1e-3))
    assert oracle.distance(crate, later.tool).min() > 0


def test_nothing_is_thrown_through_a_wall(planner, examples):
    mission = load_mission(examples / "throw.toml")
    lid = Obstacle((3.0, 0.0, 0.45), (0.7, 0.7, 0.02))
    covered = replace(mission, obstacles=(*mission.obstacles, lid))
    assert why_not(planner, covered).startswith("step[2]")


@pytest.mark.parametrize("walled", range(4))
def test_what_is_walled_off_is_named_whichever_step_is_being_planned(planner, mission, walled):
    points = [(-3.0, -3.0, 1.5), (0.0, -3.0, 1.5), (3.0, -3.0, 1.5), (3.0, 3.0, 1.5)]
    sides = [(sign * axis, 1.4 - 1.36 * axis) for axis in np.eye(3) for sign in (-0.7, 0.7)]
    cage = tuple(Obstacle(tuple(points[walled] + offset), tuple(size)) for offset, size in sides)
    steps = tuple(ViaStep(body=point) for point in points[:3])
    reason = why_not(planner, replace(mission, steps=steps, goal=points[3], obstacles=cage))
    named = (
        f"step[{walled + 1}] (via): walled off" if walled < 3 else "walled off: no way to the goal"
    )
    assert reason.startswith(named)
