import os
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import pytest

# Its own network keeps the cluster private, and its own process tree leaves nothing running.
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "--pid",
    "--mount-proc",
    "--fork",
    "--kill-child",
]


@pytest.mark.skipif(not find_spec("ray"), reason="the cluster extra is not installed")
def test_a_cluster_that_loses_a_worker_gives_the_same_shards(tmp_path, assert_same_solves):
    tools = shutil.which("unshare") and shutil.which("ip")
    if not tools or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("there is no way to make a loopback-only network namespace")
    script, killed = Path(__file__).with_name("local_cluster.py"), tmp_path / "killed"
    with tempfile.TemporaryDirectory() as short:  # Ray's socket paths would outgrow `tmp_path`
        done = subprocess.run(
            [*ISOLATED, sys.executable, script, tmp_path / "run", killed],
            env=os.environ | {"RAY_TMPDIR": short},
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert done.returncode == 0, done.stderr
    assert killed.exists()
    assert_same_solves(tmp_path / "run")
