"""Every fault, flown. Those that do not hide one another share a flight, which saves minutes."""

import re
from pathlib import Path

import pytest

from planner.mission import load_mission
from sim.rig.bench import Setup
from sim.rig.faults import FAULTS
from sim.rig.flight import fly_rig

HERE = Path(__file__).parent

RIDDEN_OUT = [
    ("offboard-refused", "mocap-dropout", "thrust-ignored", "thrust-mismatch", "not-landed"),
    ("autopilot-reboot", "mocap-jump", "attitude-with-rates", "planner-crash", "mocap-touchdown"),
    ("link-garbage", "clock-jump", "battery-sag", "disk-full"),
]
# With what the refusal must name.
REFUSED = [
    {
        "link-saturated": "HIGHRES_IMU at 6",
        "link-slow": "PX4 round trip",
        "pose-as-mocap": "EKF2 is not fusing",
        "parameter-as-float": "COM_OBL_RC_ACT is 1082130432",
        "parameter-as-bit": "COM_RC_OVERRIDE is 1,",
    },
    {"frame-rotated": "degrees from mocap"},
    {"pose-inverted": "degrees from mocap"},
    {"mode-ignored": "PX4 did not enter Offboard: it accepted, but nothing changed"},
    {"kill-switch": "killed"},
]
# The service's phase in response, and the modes that PX4 goes through.
LANDED_EARLY = {
    "mocap-loss": ("descend", ["offboard"]),
    "servo-silent": ("abort", ["offboard"]),
    "servo-overload": ("abort", ["offboard"]),
    "low-battery": ("abort", ["offboard"]),
    "link-loss": ("failsafe", ["offboard", "land"]),
    "companion-stall": ("abort", ["offboard"]),
    "pilot-takeover": ("pilot", ["offboard", "position"]),
}
OTHERS = ("rc-loss", "service-kill", "double-kill", "geofence", "object-missing", "object-snagged")


def fly(*faults, mission="hop.toml", at=None):
    verdict = fly_rig(load_mission(HERE / mission), Setup(stepped=True), faults, at)
    assert verdict.safe, verdict
    assert sorted(verdict.struck) == sorted(faults)
    return verdict


def test_every_fault_has_a_test_here_and_a_row_in_the_docs():
    tested = [name for group in (*RIDDEN_OUT, *REFUSED, LANDED_EARLY, OTHERS) for name in group]
    page = (HERE.parents[2] / "docs" / "failsafes.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([\w-]+)` \|", page.partition("## Outcomes")[0], re.MULTILINE)
    assert sorted(tested) == sorted(rows) == sorted(FAULTS)


@pytest.mark.parametrize("faults", RIDDEN_OUT, ids="+".join)
def test_the_mission_is_completed_in_spite_of(faults):
    # The hop's sharp pull-out would saturate sagging rotors, which feels like a snag.
    verdict = fly(*faults, mission="swoop.toml" if "battery-sag" in faults else "hop.toml")
    assert verdict.complete, verdict
    assert (verdict.modes, verdict.final_state) == (["offboard"], "preflight")
    assert any("log" in check for check in verdict.failed_checks) == ("disk-full" in faults)


@pytest.mark.parametrize("faults", REFUSED, ids="+".join)
def test_the_vehicle_stays_on_the_floor_and_the_reason_is_named(faults):
    verdict = fly(*faults)
    assert not verdict.took_off
    for words in faults.values():
        assert words in verdict.reason


@pytest.mark.parametrize("fault", LANDED_EARLY)
def test_the_response_is_prompt_and_ends_on_the_floor(fault):
    verdict, (phase, modes) = fly(fault), LANDED_EARLY[fault]
    assert phase in verdict.phases
    assert verdict.modes == modes  # so Offboard was never taken back
    assert verdict.response_time <= 0.5  # on the simulated clock
    assert verdict.climb < 0.15
    assert not verdict.complete


def test_without_the_transmitter_it_is_the_service_that_lands():
    verdict = fly("rc-loss")
    assert (verdict.reason, verdict.modes) == ("rc lost", ["offboard"])


def test_a_vehicle_dragged_to_the_fence_lands():
    assert "abort" in fly("geofence").phases


def test_a_missing_object_is_tried_for_three_times():
    verdict = fly("object-missing")
    assert (verdict.attempts, verdict.complete) == (3, False)


def test_a_snagged_object_is_let_go():
    verdict = fly("object-snagged")
    assert verdict.contact
    assert not verdict.complete


def test_a_fault_can_strike_in_the_middle_of_a_swoop():
    verdict = fly("servo-overload", mission="swoop.toml", at=0.9)
    assert verdict.phases[verdict.phases.index("abort") - 1] == "execute"
    assert verdict.response_time <= 0.5


def test_the_standby_pulls_out_of_a_dive_and_plans_a_landing():
    verdict = fly("service-kill", mission="swoop.toml", at=0.7)
    assert (verdict.reason, verdict.modes) == ("loop failed", ["offboard"])
    assert "land" in verdict.phases


def test_without_loop_or_standby_the_arm_is_still_stowed_for_px4_to_land():
    assert fly("double-kill", mission="swoop.toml", at=2.3).modes == ["offboard", "land"]
