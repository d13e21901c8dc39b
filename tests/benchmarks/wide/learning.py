"""Each stage of training for grasps: at the size of --quick, and at ten times that."""

from functools import partial

from common.vehicle import load_vehicle
from sim.parallel import spread
from tests.benchmarks.wide.planning import SEED
from tests.benchmarks.wide.stopwatch import row
from training.settings import QUICK

_STAGES = {"offline": "offline", "evolve": "evolved", "critic": "critic", "align": "aligned"}


def training(folder):
    from training.run import Run

    small = Run(folder / "small", load_vehicle(), QUICK, SEED, spread)
    large = Run(folder / "large", load_vehicle(), QUICK.scaled(10), SEED, spread)
    for stage, model in _STAGES.items():
        command = ("training", stage, "--quick", "--seed", SEED, "--out", folder / "command")
        row(f"training {stage} --quick", partial(getattr, small, model), command)
        row("  ten times the work", partial(getattr, large, model))
