import shutil
import subprocess

import pytest

from deploy.installer import SYSTEM_FILES, system_files
from deploy.layout import UNIT, Layout
from planner.bundle import SHIPPED_BUNDLE, read_manifest


@pytest.fixture
def root(tmp_path):
    layout = Layout(tmp_path)
    for path, text in system_files(layout, "pilot").items():
        path.parent.mkdir(parents=True)
        path.write_text(text)
    (layout.current / "bin").mkdir(parents=True)
    (layout.current / "bin/python").touch(0o755)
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


def test_a_bare_computer_is_taken_to_a_running_service(bare, capfd):
    """Slow: it builds the wheel, installs it with no index, and compiles."""
    config, layout = bare.connect_rig(), bare.layout
    install = "install", "--config", config, "--offline"

    before = set(bare.root.rglob("*"))
    assert bare.deploy(*install, "--dry-run").code == 0
    assert "Would install" in capfd.readouterr().err
    assert set(bare.root.rglob("*")) == before

    assert bare.deploy(*install).code == 0
    assert bare.running() == read_manifest(SHIPPED_BUNDLE).name
    assert "Compiling" not in (bare.root / "journal").read_text()

    pids, edited = bare.client.status()["pids"], layout.config.read_text() + "# mine\n"
    layout.config.write_text(edited)
    assert bare.deploy("install").code == 0
    assert "Everything is up to date" in capfd.readouterr().err
    assert (bare.client.status()["pids"], layout.config.read_text()) == (pids, edited)

    elsewhere = {"cwd": bare.folder, "env": {"NUMBA_CACHE_DIR": str(layout.cache)}}
    assert '"complete": true' in output(layout.current / "bin/sim", "fly", "--json", **elsewhere)
