from pathlib import Path

import numpy as np
import pytest

from planner.mission import load_mission, mission_toml
from planner.planning import Planner
from tests.planner import oracle

FOLDER = Path(__file__).parents[2] / "examples"
NAMES = sorted(path.stem for path in FOLDER.glob("*.toml") if "vehicle" not in path.stem)


@pytest.fixture(scope="module")
def default_planner(vehicle):
    return Planner(vehicle)


@pytest.fixture(scope="module", params=NAMES)
def example(request):
    return load_mission(FOLDER / f"{request.param}.toml")


@pytest.fixture(scope="module")
def plan(default_planner, example):
    return default_planner.plan(example, budget_ms=None)


def test_it_keeps_every_limit_and_is_continuous_across_steps(example, plan, vehicle):
    oracle.assert_flyable(plan.to_json(), example, vehicle)


def test_it_does_not_stop_between_steps(plan):
    t = np.arange(0.3, plan.duration - 0.3, 0.01)
    between = np.abs(t[:, None] - [event.t for event in plan.events]).min(axis=1) > 0.4
    at = plan.sample(t[between])
    assert np.all(at.speed + np.linalg.norm(at.acceleration, axis=1) > 0.1)


def test_it_flies(example, plan, default_planner, simulator):
    outcome = simulator.fly(example, plan, record=False, planner=default_planner).outcome
    assert outcome.failure is None
    assert outcome.transfers == sum(step.do in ("place", "throw") for step in example.steps)


def test_it_can_be_written_and_read_again(example, tmp_path):
    (tmp_path / "again.toml").write_text(mission_toml(example), encoding="utf-8")
    assert load_mission(tmp_path / "again.toml") == example
