import fcntl
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from training.settings import QUICK

pytest.importorskip("jax", reason="the training extra is not installed")


@pytest.fixture(scope="session")
def quick(tmp_path_factory):
    """The folder of one `training run --quick`, which all of xdist's workers share."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root
    folder, printed = root / "quick", root / "quick.json"
    with (root / "quick.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not printed.exists():
            command = [Path(sys.executable).with_name("training"), "run", "--quick", "--json"]
            done = subprocess.run([*command, "--out", folder], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            printed.write_text(done.stdout)
    return folder


@pytest.fixture(scope="session")
def printed(quick):
    return json.loads(quick.with_suffix(".json").read_text())


@pytest.fixture(scope="session")
def finished(quick, vehicle):
    """The quick run, opened again. It has no workers, as nothing is left for them to do."""
    from training.run import Run

    return Run(quick, vehicle, QUICK, 0, spread=None)


@pytest.fixture(scope="session")
def assert_same_solves(quick):
    def solves(folder):
        return {path.name: path.read_bytes() for path in folder.glob("data/grasp-solves-0/*")}

    def check(folder):
        assert len(solves(quick)) == QUICK.solves // QUICK.shard
        assert solves(folder) == solves(quick)

    return check
