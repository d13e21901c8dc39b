import json
import signal
import subprocess
import sys

import numpy as np
import pytest

from common.cli import run
from common.errors import InputError
from planner.bundle import load_bundle
from planner.planning import Planner
from sim.backend import MUJOCO, Backend
from sim.suites import GRASP_SUITES
from tests.planner import oracle
from tests.planning import planned_json
from training import store
from training.cli import app
from training.executions import execute_scenes
from training.finish import for_skill
from training.packing import CONTENDERS
from training.run import Run
from training.settings import QUICK
from training.study.landscape import frechet
from training.study.report import STUDIES
from training.workshop import Workshop

KILLED_IN_THE_FOURTH_SHARD = """
import os, signal, sys
from pathlib import Path
from common.vehicle import load_vehicle
from training.run import Run
from training.settings import QUICK

synced = []
def die_before_renaming(file):
    if not os.path.isdir(file):
        synced.append(file)
    if len(synced) == 4:
        os.truncate(f"/proc/self/fd/{file}", 100)
        os.kill(os.getpid(), signal.SIGKILL)

run = Run(Path(sys.argv[1]), load_vehicle(), QUICK, 0, map)
os.fsync = die_before_renaming
run.solves()
"""


def stamps(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.glob(pattern)}


def test_the_quick_run_ends_in_an_evaluated_bundle(quick, printed, vehicle):
    manifest = load_bundle(printed["bundle"], vehicle).manifest
    assert (manifest.default_method, manifest.evaluation) == (
        printed["method"],
        printed["evaluation"],
    )
    assert manifest.default_method == "evolved", "so few scenes cannot vouch for a critic"
    for method in CONTENDERS:
        scenes = {suite: result["scenes"] for suite, result in manifest.evaluation[method].items()}
        assert scenes == dict.fromkeys([*GRASP_SUITES, "throw", "gate"], QUICK.evaluation_scenes)
    assert (
        sum(QUICK.executions) / 2 < manifest.training["grasp_executions"] <= sum(QUICK.executions)
    )
    curves = (quick / "curves.html").read_text(encoding="utf-8")
    assert all(path.stem in curves for path in quick.glob("networks/*.npz"))


def test_the_networks_learn(finished):
    for model in (finished.offline, finished.critic):
        (_, first, _), *_, (_, last, _) = model["curve"]
        assert last < 0.8 * first


@pytest.mark.parametrize("skill", ["grasp", "throw"])
def test_the_critic_is_shown_successes_and_failures(finished, skill):
    labels = for_skill(finished, skill).all_examples.labels
    assert 0.1 < labels[:, -1].mean() < 0.95
    assert (np.diff(labels) <= 0).all()


@pytest.mark.parametrize("method", ["offline", *CONTENDERS])
def test_even_barely_trained_models_give_safe_plans(printed, vehicle, mission, method):
    planner = Planner(vehicle, method, printed["bundle"])
    oracle.assert_flyable(planned_json(planner, mission), mission, vehicle)


@pytest.mark.parametrize("stage", ["offline", "evolve", "critic", "align"])
def test_a_finished_stage_is_not_done_again(quick, capsys, stage):
    before = stamps(quick, "**/*.npz")
    assert run(app, [stage, "--quick", "--out", str(quick)]) == 0
    assert "is ready" in capsys.readouterr().err
    assert stamps(quick, "**/*.npz") == before


def test_a_killed_run_loses_no_shard_and_resumes_to_the_same_data(
    tmp_path, vehicle, assert_same_solves
):
    killed = subprocess.run([sys.executable, "-c", KILLED_IN_THE_FOURTH_SHARD, tmp_path])
    assert killed.returncode == -signal.SIGKILL
    kept = stamps(tmp_path, "data/*/*.npz")
    assert len(kept) == 3
    Run(tmp_path, vehicle, QUICK, 0, map).solves()
    assert kept.items() <= stamps(tmp_path, "data/*/*.npz").items()
    assert_same_solves(tmp_path)


def test_a_network_that_is_fitted_again_is_the_same(quick, finished, tmp_path, vehicle):
    (tmp_path / "run.json").symlink_to(quick / "run.json")
    (tmp_path / "data").symlink_to(quick / "data")
    np.testing.assert_equal(Run(tmp_path, vehicle, QUICK, 0, None).offline, finished.offline)


@pytest.mark.parametrize(
    ("options", "changed"),
    [(["--quick", "--seed", "1"], "seed"), ([], "sizes"), (["--quick", "--vehicle"], "vehicle")],
)
def test_resuming_with_other_options_is_refused(
    tmp_path, vehicle, examples, capsys, options, changed
):
    Run(tmp_path, vehicle, QUICK, 0, None)
    before, heavy = stamps(tmp_path, "**/*"), [str(examples / "heavy-vehicle.toml")]
    arguments = ["run", "--out", str(tmp_path), *options, *heavy * (changed == "vehicle")]
    assert run(app, arguments) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {tmp_path}: this run was begun with another ")
    assert f" {changed}" in line
    assert stamps(tmp_path, "**/*") == before


@pytest.mark.parametrize(
    ("name", "text"),
    [("thesis.tex", "mine"), ("run.json", "{}"), ("run.json", "[1]"), ("run.json", "mine")],
)
def test_someone_elses_folder_is_refused_and_left_alone(tmp_path, capsys, name, text):
    (tmp_path / name).write_text(text)
    assert run(app, ["run", "--quick", "--out", str(tmp_path)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {tmp_path}: ")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: text}


def test_no_two_stages_or_rounds_share_a_scene(quick):
    shards = [store.load(path) for path in quick.glob("data/*/*.npz")]
    scenes = [set(shard["mission"]) for shard in shards if shard]
    assert len(set().union(*scenes)) == sum(map(len, scenes)) > QUICK.solves


def test_the_study_reports_every_experiment(quick, capsys):
    assert run(app, ["study", "--quick", "--out", str(quick), "--workers", "1", "--json"]) == 0
    findings, page = json.loads(capsys.readouterr().out), (quick / "study.html").read_text("utf-8")
    assert len({finding["title"] for finding in findings}) == len(STUDIES)
    for finding in findings:
        assert {len(row) for row in finding["rows"]} == {len(finding["header"])}
    assert page.count("The results here") == len(STUDIES)


def test_the_frechet_distance_ignores_pace_but_not_order():
    path = np.linspace((0, 0, 0), (1, 0, 0), 201)
    assert frechet(path, path**2 + (0, 0.3, 0)) == pytest.approx(0.3, abs=1e-3)
    assert frechet(path, path[::-1]) == pytest.approx(1.0)


def test_a_run_keeps_to_its_back_end(tmp_path, vehicle):
    Run(tmp_path, vehicle, QUICK, 0, None, backend=Backend("physx"))
    Run(tmp_path, vehicle, QUICK, 0, None, backend=Backend("physx", envs=4))
    with pytest.raises(InputError, match="another backend"):
        Run(tmp_path, vehicle, QUICK, 0, None)


def test_physx_labels_the_same_plans_much_as_mujoco_does(tmp_path, vehicle):
    pytest.importorskip("ovphysx", reason="the physx extra is not installed: make physx")
    brief = Run(tmp_path, vehicle, QUICK, 0, None, backend=Backend("physx")).brief()
    brief = brief._replace(prior=Planner().bundle.files["grasp-evolved.onnx"])
    assert Workshop(brief).simulator.backend.name == "physx"
    ours, theirs = (execute_scenes(b, range(5)) for b in (brief, brief._replace(backend=MUJOCO)))
    assert np.array_equal(ours["coefficients"], theirs["coefficients"])
    assert np.mean(ours["outcome"] == theirs["outcome"]) > 0.8
