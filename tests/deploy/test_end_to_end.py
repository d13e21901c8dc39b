"""A real install: it builds the wheel, fetches the others, makes an environment and compiles."""

import json
import os
import subprocess
import sys

import pytest

from common.cli import run
from planner.bundle import SHIPPED_BUNDLE, read_manifest
from tests.deploy.companion import CLONE, MISSION, Companion

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def installed():
    with Companion() as companion:
        config = companion.connect_rig()
        assert companion.deploy("install", "--config", config, "--offline").code == 0
        yield companion


def flies_in_simulation(companion):
    """From outside the clone, with a method that needs the shipped models."""
    release = companion.layout.current.readlink()
    done = subprocess.run(
        [release / "bin/sim", "fly", "--method", "critic-cost", "--json"],
        cwd=companion.folder,
        env={"NUMBA_CACHE_DIR": str(companion.layout.cache / release.name)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["complete"]


def test_install_push_fly_pull_fine_tune_push_and_roll_back(installed, tmp_path, capfd):
    pytest.importorskip("jax", reason="the training extra is not installed")
    from training.cli import app

    logs, tuned = tmp_path / "logs", tmp_path / "tuned"
    assert installed.running().is_relative_to(installed.layout.releases)
    assert installed.push(SHIPPED_BUNDLE).code == 0
    first = installed.running()
    assert first.parent == installed.layout.bundles.resolve()

    assert installed.finish(installed.take_off("run", mission=MISSION))["complete"]
    assert installed.deploy("pull-logs", "--out", logs, "--delete", "--json").json["deleted"] == 1
    # The install compiled all that a start, a push and a flight need.
    assert "Compiling" not in (installed.root / "journal").read_text() + capfd.readouterr().err

    sizes = "--simulated=104", "--steps=60", "--scenes=2", "--workers=1"
    assert run(app, ["fine-tune", str(logs), f"--out={tuned}", *sizes]) == 0
    assert installed.push(tuned).code == 0
    assert installed.running().name.startswith(read_manifest(tuned).name)
    assert installed.deploy("rollback").code == 0
    assert installed.running() == first


def test_the_same_clone_is_the_same_release(installed, capfd):
    assert installed.deploy("install").code == 0
    assert "Everything is up to date" in capfd.readouterr().err


def test_the_wheel_flies_in_simulation(installed):
    assert flies_in_simulation(installed)


def test_an_install_from_a_git_url_flies_in_simulation(installed):
    if not (CLONE / ".git").exists():
        pytest.skip("needs a git clone")
    release, url = installed.layout.current.readlink(), f"git+{CLONE.as_uri()}"
    (site,) = release.glob("lib/python*/site-packages")
    packages = [path.parent.name for path in CLONE.glob("*/__init__.py")]
    sources = {path: path.stat() for name in packages for path in (site / name).rglob("*.py")}
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", release / "bin/python"]
    subprocess.run([*pip, "install", "--force-reinstall", "--no-deps", url], check=True)
    (origin,) = site.glob("osprey-*.dist-info/direct_url.json")
    assert "vcs_info" in json.loads(origin.read_text())
    # A new date alone would make Numba compile again. New content still does.
    for path in filter(os.path.exists, sources):
        os.utime(path, ns=(sources[path].st_atime_ns, sources[path].st_mtime_ns))
    assert flies_in_simulation(installed)
