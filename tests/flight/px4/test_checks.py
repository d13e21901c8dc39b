import pytest

from common.rotations import inverse
from flight.px4 import messages
from flight.px4.checks import check_px4
from flight.px4.parameters import PARAMETER_FILE, REQUIRED


def test_a_well_set_up_px4_passes(pair):
    assert pair.failures() == {}


def test_nothing_passes_before_px4_is_heard_and_read(cold):
    assert cold.failures() == {"PX4 link": "no heartbeat"}
    cold.run(0.1)
    assert cold.failures() == {"PX4 link": "still reading parameters"}


def test_the_parameter_file_is_in_qgroundcontrols_format():
    rows = [line.split("\t") for line in PARAMETER_FILE.read_text().splitlines() if line[0] != "#"]
    for system, component, name, value, kind in rows:
        assert (system, component, len(name) <= 16) == ("1", "1", True)
        assert kind == ("9" if "." in value else "6")
    assert (REQUIRED["COM_OF_LOSS_T"], REQUIRED["COM_OBL_RC_ACT"]) == (0.3, 4)
    assert REQUIRED["COM_RC_OVERRIDE"] & 2


@pytest.mark.parametrize(
    ("name", "value", "item", "detail"),
    [
        ("COM_OF_LOSS_T", 1.0, "PX4 parameters", "COM_OF_LOSS_T is 1.0, not 0.3"),
        ("COM_OBL_RC_ACT", 1082130432, "PX4 parameters", "COM_OBL_RC_ACT is 1082130432, not 4"),
        ("COM_RC_OVERRIDE", 2, "PX4 parameters", "COM_RC_OVERRIDE is 2, not 3"),
        ("COM_RC_OVERRIDE", 1, "PX4 parameters", "COM_RC_OVERRIDE is 1, not 3"),
        ("MPC_XY_CRUISE", 5.0, "PX4 parameters", "MPC_XY_CRUISE is 5.0, not 0.01"),
        ("MC_ROLLRATE_K", 2.0, "PX4 tuning", "MC_ROLLRATE_P x K is 0.3, not 0.15"),
        ("MPC_THR_HOVER", 0.7, "PX4 tuning", "MPC_THR_HOVER is 0.70, not 0.40"),
        ("RC_MAP_KILL_SW", 0, "RC", "no kill switch"),
    ],
)
def test_a_wrong_parameter_is_named(cold, name, value, item, detail):
    cold.px4.parameters[name] = value
    cold.run(1.5)
    assert list(cold.failures()) == [item]
    assert detail in cold.failures()[item]


def test_a_parameter_that_is_mended_passes_without_a_restart(cold):
    cold.px4.parameters["COM_OF_LOSS_T"] = 1.0
    cold.run(1.5)
    cold.px4.parameters["COM_OF_LOSS_T"] = 0.2
    cold.run(6.0)
    assert cold.failures() == {}


def test_the_newer_form_of_stick_override_will_do(cold):
    del cold.px4.parameters["COM_RC_OVERRIDE"]
    cold.run(1.5)
    assert "MAN_OVERRIDE_SPD" in cold.failures()["PX4 parameters"]
    cold.px4.parameters["MAN_OVERRIDE_SPD"] = 1.0
    cold.run(6.0)
    assert cold.failures() == {}


def test_a_dead_radio_is_noticed_while_px4s_health_report_lags(pair):
    stale = pair.px4._sensors()
    pair.px4._reports[messages.SYS_STATUS], pair.px4.rc_live = lambda: stale, False
    pair.run(0.7)
    assert pair.failures() == {"RC": "no RC signal"}


def test_a_dead_radio_an_engaged_kill_switch_and_a_flat_battery_fail(pair):
    pair.px4.rc_live, pair.px4.battery = False, 0.3
    pair.run(0.6)
    assert pair.failures() == {"RC": "no RC signal", "battery": "30%, 15.1 V"}
    pair.px4.rc_live = True
    pair.px4.commander.switch_kill(True)
    pair.run(0.3)
    assert pair.failures()["RC"] == "the kill switch is engaged"


def test_a_pose_that_matches_only_by_chance_fails(cold):
    cold.p, cold.q, cold.posing = (0.0, 0.0, 0.0), (1.0, 0.0, 0.0, 0.0), False
    cold.run(1.5)
    assert cold.failures() == {"PX4 pose": "EKF2 is not fusing motion capture"}


def test_a_pose_that_differs_or_is_missing_fails(pair):
    pair.q = inverse(pair.q)
    assert pair.failures() == {"PX4 pose": "0.00 m and 80.2 degrees from mocap"}
    pair.p = pair.q = None
    assert list(pair.failures()) == ["PX4 pose"]


def test_a_noisy_cable_fails(pair):
    pair.theirs.tamper = lambda data: data[:-1] + b"?" + data
    pair.run(2.0)
    assert "corrupt frames" in pair.failures()["PX4 streams"]


def test_an_old_px4_fails(pair):
    old = pair.link.snapshot(pair.now)._replace(version=(1, 13, 3))
    failed = [str(c) for c in check_px4(old, pair.vehicle, pair.p, pair.q) if not c.ok]
    assert failed == ["PX4 link: PX4 1.13.3; flash PX4 1.14 or newer"]
