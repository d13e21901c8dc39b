import math
from dataclasses import replace

import numpy as np
import pytest

from sim.draws import draw
from sim.suites import scene


@pytest.fixture(scope="module")
def fly(planner, simulator):
    mission = scene("standard", 0)
    plan = planner.plan(mission, budget_ms=None)
    return lambda **errors: simulator.fly(mission, plan, replace(draw(mission), **errors))


def hovering(flight, field):
    """Return a field's mean in the hover at the goal."""
    return flight.frames["plant"][field][-50:].mean(axis=0)


def test_markers_that_sit_higher_than_believed_make_the_vehicle_fly_lower(fly):
    shift = hovering(fly(mocap_origin_error=(0, 0, 0.01)), "p_WB") - hovering(fly(), "p_WB")
    assert shift == pytest.approx([0, 0, -0.01], abs=0.001)


def test_the_arm_sags_through_half_of_its_backlash(fly):
    sag = hovering(fly(backlash=math.radians(4)), "joints") - hovering(fly(), "joints")
    assert np.degrees(sag) == pytest.approx([2, 2, 2], abs=0.5)


def test_a_gripper_far_from_where_it_is_believed_to_be_misses(fly):
    assert fly().outcome.complete
    assert not fly(tool_error=(0.0, 0.06, 0.0)).outcome.lift
