"""Flights with a real PX4."""

import os
import shutil
from pathlib import Path

import pytest
from msgspec.structs import replace

from common.errors import InputError
from common.vehicle import load_vehicle
from planner.mission import load_mission
from sim.rig.bench import Setup
from sim.rig.flight import fly_rig
from sim.rig.sitl import Px4Sitl

MISSION = load_mission(Path(__file__).with_name("hop.toml"))


@pytest.fixture
def setup(tmp_path):
    if not (binary := os.environ.get("OSPREY_PX4")):
        pytest.skip("set OSPREY_PX4 to a PX4 SITL binary")
    return Setup(stepped=True, px4=Path(binary), logs=tmp_path)


def test_the_grasp_is_completed_after_a_reboot(setup):
    verdict = fly_rig(MISSION, setup, ["autopilot-reboot"])
    assert verdict.complete, verdict
    assert list(setup.logs.glob("px4/log/*/*.ulg"))


def test_px4_lands_where_it_is_and_not_on_the_table_at_the_origin(setup):
    verdict = fly_rig(replace(MISSION, start=(-1.0, 0.0, 1.5)), setup, ["double-kill"])
    assert verdict.safe, verdict
    assert verdict.modes == ["offboard", "land"]


def test_px4_still_lands_if_the_transmitter_is_lost_with_the_service(setup):
    verdict = fly_rig(MISSION, setup, ["rc-loss", "double-kill"])
    assert verdict.safe, verdict
    assert verdict.modes == ["offboard", "land"]


@pytest.mark.parametrize(
    ("fault", "reason"), [("rc-loss", "rc lost"), ("companion-stall", "loop failed")]
)
def test_px4_stays_in_offboard_while_the_service_lands(setup, fault, reason):
    verdict = fly_rig(MISSION, setup, [fault], 0.7)
    assert verdict.safe, verdict
    assert (verdict.reason, verdict.modes) == (reason, ["offboard"])


def test_the_sticks_override_offboard(setup):
    verdict = fly_rig(MISSION, setup, ["pilot-takeover"])
    assert verdict.safe, verdict
    assert verdict.modes == ["offboard", "position"]


def test_a_program_that_is_not_px4_is_explained(tmp_path):
    with pytest.raises(InputError, match="did not start as PX4 SITL"):
        Px4Sitl(Path(shutil.which("false")), load_vehicle(), tmp_path, seed=0)
