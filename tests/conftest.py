from pathlib import Path

import pytest
from hypothesis import settings

from common.vehicle import load_vehicle
from planner.mission import load_mission
from sim.simulator import Simulator
from tests.planning import new_planner

EXAMPLES = Path(__file__).parents[1] / "examples"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def examples():
    return EXAMPLES


@pytest.fixture(scope="session")
def vehicle():
    return load_vehicle()


@pytest.fixture(scope="session")
def heavy_vehicle():
    return load_vehicle(EXAMPLES / "heavy-vehicle.toml")


@pytest.fixture(scope="session", params=["vehicle", "heavy_vehicle"])
def any_vehicle(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def mission():
    return load_mission(EXAMPLES / "grasp.toml")


@pytest.fixture(scope="session")
def planner(vehicle):
    return new_planner(vehicle)


@pytest.fixture(scope="session")
def trajectory(planner, mission):
    return planner.plan(mission, budget_ms=None)


@pytest.fixture(scope="session")
def simulator(vehicle):
    return Simulator(vehicle)


@pytest.fixture
def edited(tmp_path):
    """Return a function that copies a file, with the first `old` in it replaced by `new`."""

    def edit(original, old, new):
        text, path = original.read_text(), tmp_path / f"edited-{original.name}"
        assert old in text
        path.write_text(text.replace(old, new, 1), encoding="utf-8")
        return path

    return edit
