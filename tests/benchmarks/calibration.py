"""Grasp success against each error of calibration."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from common.batches import in_batches
from common.cli import progress
from sim.draws import draw
from sim.evaluation import wilson_interval
from sim.parallel import spread
from sim.simulator import Simulator
from sim.suites import scene
from tests.planning import new_planner

SUITES = ("standard", "swoop")
_BATCH = 10  # scenes a job


def _somewhere(draws, millimetres):
    """Return an offset of this length, in a direction that belongs to the scene."""
    direction = np.random.default_rng([draws.seed, 2]).standard_normal(3)
    return tuple(1e-3 * millimetres * direction / np.linalg.norm(direction))


# Each error's unit and sizes, and how it changes an episode's draws. The stack knows of none.
ERRORS = {
    "none": ("", (0,), lambda d, _: {}),
    "mocap origin": (
        "mm",
        (5, 10, 20, 30),
        lambda d, mm: {"mocap_origin_error": _somewhere(d, mm)},
    ),
    "tool point": ("mm", (5, 10, 20, 30), lambda d, mm: {"tool_error": _somewhere(d, mm)}),
    "servo backlash": ("degrees", (5, 10, 20), lambda d, deg: {"backlash": math.radians(deg)}),
    "mocap delay": ("ms", (20, 40, 60), lambda d, ms: {"mocap_delay": d.mocap_delay + ms / 1e3}),
    "command delay": (
        "ms",
        (20, 40, 60),
        lambda d, ms: {
            "command_delay": d.command_delay + ms / 1e3,
            "servo_delay": d.servo_delay + ms / 1e3,
        },
    ),
}
CASES = [(name, size) for name, (_, sizes, _) in ERRORS.items() for size in sizes]


def completions(suite, indices):
    """Return how many of these scenes complete in each case. Every case flies the same plans."""
    planner, simulator, counts = new_planner(), Simulator(), np.zeros(len(CASES), int)
    for index in indices:
        mission = scene(suite, index)
        plan, draws = planner.plan(mission, budget_ms=None), draw(mission)
        for row, (name, size) in enumerate(CASES):
            flawed = replace(draws, **ERRORS[name][2](draws, size))
            counts[row] += simulator.fly(mission, plan, flawed, record=False).outcome.complete
    return counts


def calibration(*, scenes: int = 60, workers: int = 1):
    """Grasp success against each error of calibration, as a Markdown table."""
    batches = in_batches(range(scenes), _BATCH)
    columns = [
        sum(progress(spread(partial(completions, suite), batches, workers), len(batches), suite))
        for suite in SUITES
    ]
    print("| error | size |", " | ".join(f"`{suite}`, of {scenes}" for suite in SUITES), "|")
    print("|---" * (2 + len(SUITES)) + "|")
    for (name, size), counts in zip(CASES, np.transpose(columns), strict=True):
        cells = [name, f"{size} {ERRORS[name][0]}" if size else ""]
        for count in counts:
            low, high = wilson_interval(count, scenes)
            cells.append(f"{count} ({100 * low:.0f}-{high:.0%})")
        print("|", " | ".join(cells), "|")
