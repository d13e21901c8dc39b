import os
import sys

# Before NumPy loads: on problems this small, BLAS threads only slow the peers down.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

from common.cli import run
from tests.benchmarks.cli import app

sys.exit(run(app))
