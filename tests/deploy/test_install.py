import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from deploy.installer import SYSTEM_FILES, system_files, write_runner
from deploy.layout import UNIT, Layout
from deploy.shelf import Shelf


@pytest.fixture
def root(tmp_path):
    layout = Layout(tmp_path)
    for path, text in system_files(layout).items():
        path.parent.mkdir(parents=True)
        path.write_bytes(text)
    layout.current.mkdir(parents=True)
    (layout.current / "run").touch(0o755)
    return tmp_path


def output(program, *words, **options):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    done = subprocess.run([program, *words], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_systemd_accepts_the_unit(root):
    unit = root / SYSTEM_FILES[UNIT]
    assert UNIT not in output("systemd-analyze", "verify", "--recursive-errors=no", unit)


def test_systemd_would_make_the_user(root):
    assert "user 'osprey'" in output("systemd-sysusers", "--dry-run", f"--root={root}")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_runs_a_release_as_the_services_user():
    with TemporaryDirectory() as scratch:
        (release := Path(scratch)).chmod(0o755)
        (python := release / "python").write_text(
            '#!/bin/sh\nid -un; id -G; umask; echo "$NUMBA_CACHE_DIR" "$@"\n'
        )
        python.chmod(0o755)
        write_runner(release, python, Path("/the cache"), "nobody")
        user, groups, umask, words = output(release / "run", "deploy.onboard").splitlines()
    assert (user, umask, words) == ("nobody", "0002", "/the cache -P -m deploy.onboard")
    assert "0" not in groups.split()


def test_a_template_gives_way_to_a_configuration_and_a_calibration_never_does(bare, capfd):
    install, config = ("install", "--source", bare.prebuilt()), bare.layout.config
    before = set(bare.root.rglob("*"))
    assert bare.deploy(*install, "--dry-run").code == 0
    assert "Would write" in capfd.readouterr().err
    assert set(bare.root.rglob("*")) == before

    assert bare.deploy(*install).code == 0
    assert "Installed, but not started" in capfd.readouterr().err

    config.with_name("arm.toml").write_text("# calibrated on the vehicle")
    (bare.folder / "arm.toml").write_text("# an older one")
    (mine := bare.folder / "mine.toml").write_text("retries = 7\n" + config.read_text())
    shutil.copy(config.with_name("vehicle.toml"), bare.folder)
    assert bare.deploy(*install, "--config", mine).code == 0
    assert "retries = 7" in config.read_text()
    assert config.with_name("arm.toml").read_text() == "# calibrated on the vehicle"


def test_a_trial_that_nobody_holds_is_forgotten_as_after_a_power_cut(tmp_path):
    shelf = Shelf(tmp_path)
    shelf.choose("proven")
    with shelf.on_trial("new"):
        assert shelf.to_fly() == "new"
    assert shelf.to_fly() == "proven"


def test_tidying_removes_only_pushed_bundles_that_are_out_of_use(tmp_path):
    shelf, pushed = Shelf(tmp_path), ["old-00000a", "previous-00000b", "current-00000c"]
    for name in (*pushed, "copied-by-hand", "incoming"):
        (tmp_path / name).mkdir()
    for name in pushed:
        shelf.choose(name)
    with shelf.reserved():
        kept = {path.name for path in tmp_path.iterdir() if path.is_dir()}
    assert kept == {*pushed[1:], "copied-by-hand"}
