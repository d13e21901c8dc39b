import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from common.cli import run
from flight.tick import tick_parameters
from sim.cli import app
from sim.draws import draw
from sim.geometry import lay_out
from sim.physx import isaac, standalone
from sim.physx.engine import new_tensors
from sim.physx.wiring import select
from sim.plant import STEP
from sim.usd.stage import Environment
from sim.world import hovering

STAND_IN = Path(__file__).with_name("stand_in")


@pytest.fixture
def refusal(capfd):
    """Return a function that runs the command, and returns the one line with which it refuses."""

    def command(*arguments):
        assert run(app, list(map(str, arguments))) == 2
        printed = capfd.readouterr()
        assert (printed.out, printed.err.count("\n")) == ("", 1)
        return printed.err

    return command


def test_isaac_sims_adapter_flies_a_stand_in_as_ovphysx_flies_itself(physx, capfd):
    arguments = ["evaluate", "--suite", "shifted", "--scenes", "2", "--json", "--backend"]
    assert run(app, [*arguments, "physx"]) == 0
    direct = json.loads(capfd.readouterr().out)
    environment = os.environ | {isaac.PYTHON_VARIABLE: sys.executable, "PYTHONPATH": str(STAND_IN)}
    command = [Path(sys.executable).with_name("sim"), *arguments, "isaacsim"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    adapted = json.loads(done.stdout)
    assert direct["complete"] == adapted["complete"] == 2
    assert direct["mean_grasp_speed"] == adapted["mean_grasp_speed"]


def test_fly_takes_the_back_end_and_reports_on_it(physx, capfd, tmp_path):
    report = tmp_path / "report.html"
    assert run(app, ["fly", "--backend", "physx", "--report", str(report), "--json"]) == 0
    ours = json.loads(capfd.readouterr().out)["grasp_speed"]
    assert run(app, ["fly", "--json"]) == 0
    assert 0 < abs(ours - json.loads(capfd.readouterr().out)["grasp_speed"]) < 0.05
    assert "Complete" in report.read_text()


def test_the_exported_stage_stands_as_the_mission_begins(
    physx, heavy_vehicle, mission, examples, tmp_path
):
    path = tmp_path / "grasp.usd"
    vehicle = ["--vehicle", str(examples / "heavy-vehicle.toml")]
    assert run(app, ["export", str(examples / "grasp.toml"), "--usd", str(path), *vehicle]) == 0
    draws, plant = draw(mission), hovering(tick_parameters(heavy_vehicle), mission.start)
    selection, _ = select([Environment(lay_out(mission, heavy_vehicle, draws), plant)])
    tensors = new_tensors(selection, 64)
    with standalone.start(False).load(path.read_text(), selection, tensors) as stage:
        stage.step()
        assert sorted(tensors.joints[0]) == pytest.approx(
            sorted([*plant.joints, *plant.e, *plant.fingers]), abs=3e-3
        )
        tensors.goals[:] = tensors.joints
        weight = 9.81 * heavy_vehicle.body.mass * draws.mass_scale
        tensors.wrenches[0] = 0, 0, weight, 0, 0, 0, *mission.start
        for _ in range(round(0.1 / STEP)):
            stage.step()
    can = np.add(mission.objects[0].center, draws.object_shifts[0])
    assert tensors.poses[:, :3] == pytest.approx(np.array([mission.start, can]), abs=5e-3)
    assert tensors.velocities[0, 2] == pytest.approx(-2 * 9.81 * STEP, abs=0.005)  # it fell twice
    count, first = tensors.spans[-1]
    assert tensors.forces[first : first + count].sum() == pytest.approx(9.81 * 0.06, rel=0.02)


def test_export_needs_no_extra(examples, tmp_path):
    assert run(app, ["export", str(examples / "gate.toml"), "--usd", str(tmp_path / "a.usda")]) == 0
    assert (tmp_path / "a.usda").read_text().startswith("#usda 1.0")


def test_export_refuses_another_kind_of_file(refusal, tmp_path):
    assert "ends in .usda" in refusal("export", "--usd", tmp_path / "mission.toml")


@pytest.mark.parametrize("command", ["fly", "evaluate"])
def test_a_missing_extra_gets_one_line(refusal, monkeypatch, command):
    monkeypatch.setattr(standalone, "start", standalone.start.__wrapped__)
    monkeypatch.setattr(standalone, "find_spec", lambda _: None)
    assert "make physx" in refusal(command, "--backend", "physx")


@pytest.mark.parametrize("python", ["", "/no/such/python", sys.executable])
def test_a_missing_isaac_sim_gets_one_line(refusal, monkeypatch, python):
    monkeypatch.setenv(isaac.PYTHON_VARIABLE, python)
    assert "pip install --group isaacsim" in refusal("fly", "--backend", "isaacsim")


def test_an_isaac_sim_that_stops_gets_one_line(refusal, monkeypatch):
    monkeypatch.setenv(isaac.PYTHON_VARIABLE, "false")
    assert "Isaac Sim stopped" in refusal("fly", "--backend", "isaacsim")


def test_a_gpu_is_never_quietly_replaced_by_the_cpu(refusal, physx):
    assert "--backend physx" in refusal("fly", "--gpu")
    if not standalone.has_gpu():
        assert "no NVIDIA GPU" in refusal("fly", "--backend", "physx", "--gpu")
