"""Learning from a flight of the real service, on a rig vehicle that is not as its file says."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pytest

from common.cli import run
from common.vehicle import REFERENCE_VEHICLE, load_vehicle
from planner.bundle import CRITIC, PRIOR_OF, SHIPPED_BUNDLE, load_bundle
from planner.mission import load_mission
from sim.draws import draw
from sim.rig.bench import Setup
from sim.rig.flight import fly_rig
from training.cli import app

PLANTED = {
    "mass_scale": 1.0,
    "thrust_scale": 0.88,
    "rotor_lag": 0.045,
    "drag": 0.4,
    "command_delay": 0.015,
    "mocap_delay": 0.02,
}


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    with patch("sim.rig.bench.draw", lambda mission: replace(draw(mission), **PLANTED)):
        mission = load_mission(Path(__file__).parents[1] / "sim/rig/swoop.toml")
        fly_rig(mission, Setup(stepped=True, logs=folder))
    return folder


def training(*words):
    return run(app, list(map(str, words)))


def labelled(logs, path, label):
    assert training("label", logs, "--out", path) == 0
    header, *rows = path.read_text().splitlines()
    assert rows
    path.write_text("\n".join([header, *(f"{row.rpartition(',')[0]},{label}" for row in rows)]))
    return path


def test_corrections_outlast_another_listing(logs, tmp_path):
    table = labelled(logs, tmp_path / "labels.csv", "dropped")
    before = table.read_text().splitlines()
    assert training("label", logs, "--out", table) == 0
    assert table.read_text().splitlines() == before


@pytest.mark.parametrize(
    ("label", "cause"), [("exclude", "no grasp to learn from"), ("droped", "mean 'dropped'")]
)
def test_labels_that_leave_nothing_to_learn_are_refused(logs, tmp_path, capsys, label, cause):
    table = labelled(logs, tmp_path / "labels.csv", label)
    assert training("fine-tune", logs, "--labels", table, "--out", tmp_path / "new") == 2
    assert cause in capsys.readouterr().err


def test_the_critic_learns_a_corrected_label(logs, tmp_path, capsys, vehicle):
    table, out = labelled(logs, tmp_path / "labels.csv", "touched"), tmp_path / "new"
    sizes = "--simulated", 104, "--steps", 60, "--scenes", 1, "--workers", 1
    assert training("fine-tune", logs, "--labels", table, "--out", out, *sizes, "--json") == 0
    result = json.loads(capsys.readouterr().out)
    assert result["loss"]["new"] < result["loss"]["old"]
    assert result["old"].keys() == result["new"].keys()
    old, new = load_bundle(SHIPPED_BUNDLE, vehicle), load_bundle(out, vehicle)
    assert new.files[CRITIC] != old.files[CRITIC]
    assert all(new.files[prior] == old.files[prior] for prior in PRIOR_OF.values())


def test_the_fit_recovers_what_was_planted(logs, tmp_path, capsys, vehicle):
    path = shutil.copy(REFERENCE_VEHICLE, tmp_path / "vehicle.toml")
    assert training("fit-vehicle", logs, "--vehicle", path, "--write", "--json") == 0
    fitted = json.loads(capsys.readouterr().out)
    truth = {
        "rotors.max_thrust": PLANTED["thrust_scale"] * vehicle.rotors.max_thrust,
        "rotors.lag": PLANTED["rotor_lag"],
        "body.drag": PLANTED["drag"],
        "autopilot.delay": PLANTED["command_delay"],
        "mocap.delay": PLANTED["mocap_delay"],
    }
    assert {key: fitted[key]["value"] for key in truth} == pytest.approx(truth, rel=0.1)
    assert load_vehicle(path).rotors.max_thrust == pytest.approx(
        truth["rotors.max_thrust"], rel=0.02
    )
