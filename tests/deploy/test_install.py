import shutil
import subprocess

import pytest

from deploy.installer import SYSTEM_FILES, system_files
from deploy.layout import UNIT, Layout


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
