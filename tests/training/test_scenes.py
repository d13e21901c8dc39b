import pytest
from msgspec.structs import replace

from planner.planning import Planner
from sim.suites import scene
from training.scenes import suite_scenes


@pytest.mark.parametrize("suite", ["standard", "stoop", "throw", "gate"])
def test_the_reference_vehicle_gets_the_benchmarks_own_steps(vehicle, suite):
    own = [scene(suite, index, stream="tuning").steps for index in range(20)]
    assert [mission.steps for mission in suite_scenes(vehicle, suite, 20, "tuning")] == own


def test_a_larger_vehicle_gets_gates_that_it_can_pass(heavy_vehicle):
    planner = Planner(heavy_vehicle)
    missions = suite_scenes(heavy_vehicle, "gate", 5, "tuning")
    assert sum(planner.plan(mission, None).ok for mission in missions) >= 4


def test_a_narrow_gripper_gets_objects_that_fit(vehicle):
    narrow = replace(vehicle, gripper=replace(vehicle.gripper, opening=0.05))
    missions = suite_scenes(narrow, "standard", 20, "tuning")
    assert len(missions) == 20
    assert max(mission.objects[0].width for mission in missions) < 0.05
