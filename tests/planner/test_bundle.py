import json
import re
import shutil
from importlib.resources import files

import pytest

from common.cli import run
from common.errors import InputError
from common.vehicle import load_vehicle
from planner import features, tuning
from planner.bundle import MANIFEST, SHIPPED_BUNDLE, checksum, critic_files, load_bundle
from planner.cli import app
from planner.critic import CriticWeights
from planner.planning import Planner

REFERENCE = files("common") / "vehicle.toml"
CRITIC, CRITIC_WEIGHTS = critic_files("throw")
FILES = ("grasp-offline.onnx", "gate-evolved.onnx", CRITIC, CRITIC_WEIGHTS)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SHIPPED_BUNDLE, tmp_path / "bundle")


@pytest.fixture
def refusal(folder, vehicle):
    """Return a function that expects the folder to be refused, and returns why."""

    def refuse(for_vehicle=vehicle):
        with pytest.raises(InputError, match=f"^{re.escape(str(folder))}: .*; ") as error:
            load_bundle(folder, for_vehicle)
        return str(error.value).removeprefix(f"{folder}: ")

    return refuse


def amend(folder, change):
    manifest = json.loads((folder / MANIFEST).read_text())
    change(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))


def substitute(folder, name, data):
    """Replace a file together with its checksum, as a faulty exporter would."""
    (folder / name).write_bytes(data)
    amend(folder, lambda manifest: manifest["checksums"].update({name: checksum(data)}))


def test_the_shipped_bundle_is_small_and_is_the_default(vehicle):
    planner, manifest = Planner(), load_bundle(SHIPPED_BUNDLE, vehicle).manifest
    assert planner.bundle.manifest == manifest
    assert planner.method == manifest.default_method != "heuristic"
    assert sum(path.stat().st_size for path in SHIPPED_BUNDLE.iterdir()) < 10**7


def test_a_saved_bundle_loads_as_itself(vehicle, tmp_path):
    bundle = load_bundle(SHIPPED_BUNDLE, vehicle)
    bundle.save(tmp_path / "copy")
    assert load_bundle(tmp_path / "copy", vehicle) == bundle


@pytest.mark.parametrize("name", [*FILES, MANIFEST])
@pytest.mark.parametrize("damage", ["missing", "empty", "truncated", "flipped"])
def test_a_damaged_file_is_refused_by_name(folder, refusal, name, damage):
    data = bytearray((folder / name).read_bytes())
    data[len(data) // 2] ^= 0x80
    (folder / name).write_bytes(data[: {"empty": 0, "truncated": len(data) // 3}.get(damage)])
    if damage == "missing":
        (folder / name).unlink()
    assert refusal().startswith(name)


def test_a_manifest_with_a_flipped_letter_is_refused_by_name(folder, refusal):
    path = folder / MANIFEST
    path.write_bytes(path.read_bytes().replace(b"body.mass", b"body.m\xe1ss"))
    assert refusal().startswith(MANIFEST)


@pytest.mark.parametrize(
    "change",
    [
        {"format": 2},
        {"default_method": "psychic"},
        {"skills": {"grasp": {"conditions": [[0.0], [1.0]]}}},
        {"skills": {"../juggle": {}}},
    ],
    ids=str,
)
def test_an_altered_manifest_is_refused_by_name(folder, refusal, change):
    amend(folder, lambda manifest: manifest.update(change))
    assert refusal().startswith(MANIFEST)


def test_another_network_with_a_right_checksum_fails_its_known_outputs(folder, refusal):
    substitute(folder, "grasp-evolved.onnx", (folder / "grasp-offline.onnx").read_bytes())
    assert refusal().startswith("grasp-evolved.onnx does not give its known outputs")


def test_solver_weights_that_are_not_the_critics_are_refused(folder, refusal):
    weights = CriticWeights.from_bytes((folder / CRITIC_WEIGHTS).read_bytes())
    weights.layers[-1][1][:] -= 5.0
    substitute(folder, CRITIC_WEIGHTS, weights.to_bytes())
    assert refusal().startswith(f"{CRITIC_WEIGHTS} does not give its known outputs")


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_no_model_is_refused_by_name(folder, refusal, name):
    substitute(folder, name, b"not a model")
    assert refusal().startswith(f"{name} cannot be run")


@pytest.mark.parametrize(
    ("old", "new", "key"),
    [
        ("mass = 1.45", "mass = 1.75", "body.mass"),
        ("rod = 0.16", "rod = 0.18", "arm.rod"),
        ("finger_length = 0.082", "finger_length = 0.09", "gripper.finger_length"),
    ],
)
def test_another_vehicle_is_refused_by_what_differs(refusal, edited, old, new, key):
    reason = refusal(load_vehicle(edited(REFERENCE, old, new)))
    assert reason.startswith(f"trained for another vehicle: {key} was {old.split()[-1]} and is")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("mass = 1.45", "mass = 1.53"),
        ("max_thrust = 9.0", "max_thrust = 8.2"),
        ("lag = 0.03", "lag = 0.04"),
        ("rod = 0.16", "rod = 0.162"),
        ("offset = [0.0, 0.0, 0.0]", "offset = [0.01, 0.0, 0.05]"),
    ],
)
def test_a_recalibrated_vehicle_keeps_its_bundle(edited, mission, old, new):
    planner = Planner(load_vehicle(edited(REFERENCE, old, new)))
    assert planner.method != "heuristic"
    assert planner.plan(mission, budget_ms=None).ok


@pytest.mark.parametrize(("module", "name"), [(features, "VERSION"), (tuning, "CRITIC_WEIGHT")])
def test_other_features_or_costs_are_refused(refusal, monkeypatch, module, name):
    monkeypatch.setattr(module, name, 99)
    assert refusal().startswith("trained for another planner")


def test_another_vehicle_gets_the_heuristic_unless_it_asks_for_a_model(heavy_vehicle):
    assert (Planner(heavy_vehicle).method, Planner(heavy_vehicle).bundle) == ("heuristic", None)
    with pytest.raises(InputError, match="another vehicle"):
        Planner(heavy_vehicle, "evolved")


def test_with_no_bundle_it_still_flies(monkeypatch, tmp_path, simulator, mission):
    monkeypatch.setattr("planner.planning.SHIPPED_BUNDLE", tmp_path / "absent")
    planner = Planner()
    assert planner.method == "heuristic"
    assert simulator.fly(mission, planner.plan(mission, budget_ms=None)).outcome.complete


@pytest.mark.parametrize("name", [FILES[0], MANIFEST])
def test_a_damaged_shipped_bundle_is_not_passed_over(monkeypatch, folder, name):
    monkeypatch.setattr("planner.planning.SHIPPED_BUNDLE", folder)
    (folder / name).write_bytes(b"{")
    with pytest.raises(InputError, match=name):
        Planner()


def test_the_command_refuses_a_damaged_bundle_in_one_line(folder, examples, capsys):
    (folder / FILES[0]).write_bytes(b"")
    assert run(app, ["plan", str(examples / "grasp.toml"), "--models", str(folder)]) == 2
    out, err = capsys.readouterr()
    assert not out
    assert err.splitlines()[-1].startswith(f"error: {folder}: {FILES[0]} ")
