"""Every feature, through the Python API and the command line, on small and large inputs."""

import tempfile
from pathlib import Path
from typing import Literal

from tests.benchmarks.wide import flying, learning, logs, planning, pushing
from tests.benchmarks.wide.stopwatch import HEADER

PARTS = {
    "start-up": planning.start_up,
    "tasks": planning.tasks,
    "methods": planning.methods,
    "long-missions": planning.long_missions,
    "big-maps": planning.big_maps,
    "flights": flying.flights,
    "evaluation": flying.evaluation,
    "training": learning.training,
    "logs": logs.logs,
    "push": pushing.push,
}


def wide(*parts: Literal[tuple(PARTS)]):
    """Every feature, or the parts named, through the Python API and the command line."""
    print(HEADER)
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[part](Path(folder))
