import json
from contextlib import closing
from itertools import islice
from pathlib import Path

import pytest

from arm.emulator import EmulatedServos
from arm.servos import Servos
from arm.settings import NOMINAL_CALIBRATION, ServoSettings
from common.cli import run
from common.pacing import ticks
from common.vehicle import load_vehicle
from planner.bundle import SHIPPED_BUNDLE
from sim.cli import app
from sim.rig.servos import RealServos


def test_the_example_is_flown_from_the_floor_to_the_floor(capsys, tmp_path):
    arguments = ["rig", "--stepped", "--json", "--mocap", "natnet", "--logs", str(tmp_path)]
    assert run(app, arguments) == 0
    verdict = json.loads(capsys.readouterr().out)
    expected = {"complete": True, "transfers": 0, "crashed": False, "final_state": "preflight"}
    assert verdict.items() >= expected.items()
    assert len(list(tmp_path.glob("*.mcap"))) == 1


def test_in_real_time_the_service_hears_every_wire(capsys):
    """It ends in a refusal, so a hiccup of the machine can change only the reason that is given."""

    def refusal():
        assert run(app, ["rig", "--json", "--fault", "parameter-as-bit"]) == 0
        verdict = json.loads(capsys.readouterr().out)
        assert not verdict["took_off"]
        return verdict["reason"]

    assert any("COM_RC_OVERRIDE is 1" in refusal() for _ in range(5))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--fault mocap-los", "mocap-loss"),
        ("--fault-at 1", "needs a --fault that strikes in flight"),
        ("--fault autopilot-reboot --fault-at 1", "needs a --fault that strikes in flight"),
        ("--fault mocap-loss --fault-at nan", "expected seconds"),
        ("--px4 a --hitl b", "choose one"),
        ("--hitl a --stepped", "drop --stepped"),
        ("--hitl a --fault pilot-takeover", "by hand"),
        ("--px4 missing", "is not a program"),
        ("--hitl missing", "check the cable"),
        ("--servos missing.toml", "check the path"),
    ],
)
def test_bad_input_gets_one_line(arguments, words, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(app, ["rig", *arguments.split()]) == 2
    error = capsys.readouterr().err.splitlines()[-1]
    assert error.startswith("error: ")
    assert words in error
    assert not list(Path().iterdir())


def test_the_simulated_arm_copies_real_servos():
    vehicle = load_vehicle()
    with closing(EmulatedServos(vehicle)) as bus, bus.running():
        real = RealServos(ServoSettings(port=bus.port), NOMINAL_CALIBRATION)
        driver = Servos(ServoSettings(port=real.port), NOMINAL_CALIBRATION, vehicle)
        with closing(real), closing(driver):
            real.sense((0.0, 0.0, 0.0), 0.0)
            driver.start()
            wanted = pytest.approx((0.1, 0.2, 0.3, 0.1), abs=0.002)
            for now in islice(ticks(0.005), 4000):
                driver.poll(now)
                driver.command(now, (0.1, 0.2, 0.3), 0.1)
                if real.goals == wanted:
                    break
            assert real.goals == wanted


def test_a_bundle_for_another_vehicle_is_refused_before_anything_starts(examples, capsys):
    heavy = str(examples / "heavy-vehicle.toml")
    assert run(app, ["rig", "--vehicle", heavy, "--models", str(SHIPPED_BUNDLE)]) == 2
    assert "trained for another vehicle" in capsys.readouterr().err
