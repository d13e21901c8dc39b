import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numba.core import event
from numba.core.errors import NumbaError

import common
from common.kernel import kernel
from planner.trajectory import StartState
from sim.suites import scene

SOURCES = {
    "arm/__init__.py": "",
    "arm/constant.py": "GAIN = 2\n",
    "arm/callee.py": """
from arm import (
    constant,
)
from common.kernel import inlined

@inlined
def scaled(x):
    return constant.GAIN * x
""",
    "arm/caller.py": """
from arm.callee import scaled
from common.kernel import kernel

@kernel
def answer(x):
    return scaled(x) + 1
""",
    "arm/unrelated.py": "",
}


class Project:
    """A copy of the decorators with a kernel of its own, run in fresh processes."""

    def __init__(self, root):
        self.root, self.cache = root, root / "cache"
        shutil.copytree(Path(common.__file__).parent, root / "common")
        (root / "arm").mkdir()
        for name, text in SOURCES.items():
            (root / name).write_text(text)

    def edit(self, name, old, new):
        (self.root / name).write_text(SOURCES[name].replace(old, new))

    def run(self, first=""):
        """Return the kernel's answer, and whether it had to be compiled."""
        done = subprocess.run(
            [sys.executable, "-Bc", f"{first}\nfrom arm.caller import answer; print(answer(10))"],
            cwd=self.root,
            env=os.environ | {"NUMBA_CACHE_DIR": str(self.cache)},
            capture_output=True,
            text=True,
            check=True,
        )
        return int(done.stdout), "Compiling the arm kernels" in done.stderr


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def test_a_kernel_recompiles_exactly_when_something_it_imports_is_edited(project):
    assert project.run() == (21, True)
    project.edit("arm/unrelated.py", "", "CHANGED = True")
    assert project.run() == (21, False)
    project.edit("arm/callee.py", "* x", "+ x")
    assert project.run() == (13, True)
    project.edit("arm/constant.py", "2", "3")
    assert project.run() == (14, True)


def test_an_edit_while_a_process_runs_does_not_file_old_code_as_new(project):
    edit = "import arm.callee; open('arm/constant.py', 'w').write('GAIN = 3')"
    assert project.run(first=edit) == (21, True)
    assert project.run() == (31, True)


def test_an_unwritable_cache_leaves_no_stale_code_elsewhere(project):
    project.cache.write_text("a file, where a folder should be")
    assert project.run() == (21, True)
    project.edit("arm/constant.py", "2", "3")
    assert project.run() == (31, True)


def test_a_kernel_that_allocates_fails_to_compile():
    @kernel
    def allocate(size):
        return np.zeros(size)[0]

    with pytest.raises((NumbaError, RuntimeError), match=r"NRT|zeros"):
        allocate(3)


def test_kernels_do_not_assume_away_nan():
    @kernel
    def is_within(x):
        return abs(x - x) < 1.0

    assert [is_within(x) for x in (1.0, np.nan, np.inf)] == [True, False, False]


def test_kernels_round_as_written_so_that_every_compilation_agrees():
    @kernel
    def mixed(a, b, c):
        return a * b + c / 3.0

    for a, b, c in np.random.default_rng(0).normal(size=(100, 3)):
        assert mixed(a, b, c) == a * b + c / 3.0


def test_warm_kernels_do_not_recompile(planner, simulator, mission, trajectory):
    simulator.fly(mission, trajectory)
    with event.install_recorder("numba:compile") as compilations:
        other = scene("swoop", 0, stream="tuning")
        simulator.fly(other, planner.plan(other, budget_ms=None), record=False)
        planner.plan(mission, budget_ms=1e6, start=StartState((-3, 0, 1), (1, 0, 0), yaw=1))
    assert not compilations.buffer
