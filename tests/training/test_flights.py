"""Learning from a flight of the real service, on a rig vehicle that is not as its file says."""

import json
import shutil
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from common.cli import run
from common.errors import InputError
from common.rewriting import update_settings
from common.vehicle import REFERENCE_VEHICLE, Vehicle, load_vehicle
from planner.bundle import SHIPPED_BUNDLE, Bundle, critic_files, load_bundle
from planner.mission import Replay, load_mission
from sim.draws import draw, draw_for
from tests.training.odd_vehicle import PLANTED, fly_odd, planted_in
from training import comparison
from training.cli import app
from training.corrections import LabelTable
from training.flights import grasps_in, read_logs


@pytest.fixture(scope="module")
def logs(tmp_path_factory, mission):
    folder = tmp_path_factory.mktemp("logs")
    fly_odd(mission, folder)
    (folder / "cut-off.mcap").touch()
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
    assert result["suites"]["swoop"]["scenes"] == 1
    old, new = load_bundle(SHIPPED_BUNDLE, vehicle), load_bundle(out, vehicle)
    changed = {name for name in old.files if new.files[name] != old.files[name]}
    assert changed == set(critic_files("grasp"))
    assert new.manifest.training["verdict"] == result["verdict"]


def test_a_bundle_that_was_judged_worse_is_not_begun_from(logs, tmp_path, capsys, vehicle):
    shipped, worse, out = load_bundle(SHIPPED_BUNDLE, vehicle), tmp_path / "worse", tmp_path / "new"
    Bundle(replace(shipped.manifest, training={"verdict": "worse"}), shipped.files).save(worse)
    assert training("fine-tune", logs, "--models", worse, "--out", out) == 2
    assert "flew worse" in capsys.readouterr().err
    assert not out.exists()


@pytest.mark.parametrize("change", [{"body.mass": 2.0}, {"arm.rod": 0.18}])
def test_the_logs_of_another_vehicle_are_refused(logs, tmp_path, capsys, change):
    path = shutil.copy(REFERENCE_VEHICLE, tmp_path / "vehicle.toml")
    update_settings(path, Vehicle, change)
    before = path.read_text()
    for command, option in (("fit-vehicle", "--write"), ("fine-tune", f"--out={tmp_path}/new")):
        assert training(command, logs, "--vehicle", path, option) == 2
        assert f"another vehicle: its {next(iter(change))}" in capsys.readouterr().err
    assert path.read_text() == before


def test_logs_from_before_a_fit_and_a_recalibration_are_accepted(logs, tmp_path):
    path = shutil.copy(REFERENCE_VEHICLE, tmp_path / "vehicle.toml")
    changes = {"rotors.max_thrust": 14.0, "arm.rod": 0.163, "mocap.offset": [0.0, 0.0, 0.05]}
    update_settings(path, Vehicle, PLANTED | changes)
    assert len(list(read_logs([logs], load_vehicle(path)))) == 1


def test_labelling_names_a_log_that_is_cut_off_and_fails_if_none_can_be_read(
    logs, tmp_path, capsys
):
    for name in ("a.mcap", "b.mcap"):
        (tmp_path / name).touch()
    words = "label", tmp_path, "--out", tmp_path / "labels.csv"
    assert training(*words) == 2
    assert "none of the 2 logs" in capsys.readouterr().err
    (tmp_path / "a.mcap").write_bytes(min(logs.glob("*.mcap")).read_bytes()[:-99])
    assert training(*words) == 0
    assert "a.mcap is cut off" in capsys.readouterr().err


def test_labelling_says_which_grasps_fine_tuning_ignores(logs, tmp_path, capsys, monkeypatch):
    one = next(grasps_in(read_logs([logs])))
    longer = SimpleNamespace(steps=one.mission.steps * 2)
    grasps = [one, one._replace(key=("long.mcap", 1), mission=longer)]
    monkeypatch.setattr("training.flight_commands.grasps_in", lambda _: grasps)
    assert training("label", logs, "--out", tmp_path / "labels.csv") == 0
    last = capsys.readouterr().err.splitlines()[-1]
    assert "ignores 1 of them" in last
    assert last.endswith("those in long.mcap")


@pytest.mark.parametrize(
    "text",
    [
        "log,grasp,outcome,label\na.mcap,1,held,dropped",
        "\ufeffMonday\n\nLabel;Log;Grasp;Note\r\n Dropped ;a.mcap;1,0;slipped, I think\r\n;;;\r\n",
        'log\tgrasp\tlabel\n"a.mcap"\t01\tdropped\n',
    ],
)
def test_a_table_is_read_as_spreadsheets_save_it(tmp_path, text):
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
    assert LabelTable(tmp_path / "labels.csv").labels == {("a.mcap", 1): "dropped"}


def test_a_grasp_with_two_labels_is_refused(tmp_path):
    (tmp_path / "labels.csv").write_text("log,grasp,label\na,1,missed\na,1,complete\n")
    with pytest.raises(InputError, match="line 3: this grasp is also labelled 'missed'"):
        LabelTable(tmp_path / "labels.csv")


def test_a_correction_for_a_grasp_that_never_was_is_refused(logs, tmp_path, capsys):
    table = labelled(logs, tmp_path / "labels.csv", "dropped")
    table.write_text(table.read_text().replace(",1,", ",7,"))
    assert training("fine-tune", logs, "--labels", table, "--out", tmp_path / "new") == 2
    assert "has no grasp 7" in capsys.readouterr().err


@pytest.mark.parametrize(("lost", "code", "words"), [(5, 0, "no clear"), (6, 1, "is worse")])
def test_a_comparison_fails_only_on_a_clear_loss(monkeypatch, capsys, lost, code, words):
    outcomes = iter([[True] * 9, [False] * lost + [True] * (9 - lost)])
    monkeypatch.setattr(comparison, "evaluate", lambda *_: Mock(completed=next(outcomes)))
    assert training("compare", SHIPPED_BUNDLE, SHIPPED_BUNDLE, "--scenes", 3) == code
    assert words in capsys.readouterr().out


def test_the_simulated_world_follows_the_vehicle_file(vehicle, mission):
    assert draw_for(vehicle, mission) == draw(mission)
    slow = replace(vehicle, rotors=replace(vehicle.rotors, lag=0.06))
    assert draw_for(slow, mission).rotor_lag == pytest.approx(draw(mission).rotor_lag + 0.03)


def fitted(logs, folder, capsys):
    """Return what the fit prints, and what the vehicle file holds after it."""
    path = shutil.copy(REFERENCE_VEHICLE, folder / "vehicle.toml")
    assert training("fit-vehicle", logs, "--vehicle", path, "--write", "--json") == 0
    return json.loads(capsys.readouterr().out), planted_in(load_vehicle(path))


def test_one_grasp_fits_within_its_errors_and_changes_only_what_it_determines(
    logs, tmp_path, capsys, vehicle
):
    estimates, written = fitted(logs, tmp_path, capsys)
    for key, truth in PLANTED.items():
        estimate = estimates[key]
        assert estimate["value"] == pytest.approx(truth, abs=4 * estimate["error"])
        expected = estimate["value"] if estimate["trusted"] else planted_in(vehicle)[key]
        assert written[key] == pytest.approx(expected, rel=0.01)
    assert estimates["rotors.max_thrust"]["trusted"]
    assert not estimates["autopilot.delay"]["trusted"]


@pytest.mark.slow
def test_four_flights_recover_what_was_planted_within_a_tenth(examples, tmp_path, capsys):
    mission = load_mission(examples / "identify.toml")
    for seed in range(4):
        assert fly_odd(replace(mission, sim=Replay(seed=seed)), tmp_path).complete
    assert fitted(tmp_path, tmp_path, capsys)[1] == pytest.approx(PLANTED, rel=0.1)
