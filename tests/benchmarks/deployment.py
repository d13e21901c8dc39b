"""The service's start, and learning from flights: `python -m tests.benchmarks deployment`."""

import os
import shutil
import time
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from msgspec.structs import replace

from common.cli import new_app, run
from common.rewriting import update_settings
from common.vehicle import REFERENCE_VEHICLE, Vehicle, load_vehicle
from planner.bundle import SHIPPED_BUNDLE, load_bundle
from planner.mission import Replay, load_mission
from planner.planning import Planner
from sim.evaluation import Stack, evaluate
from sim.parallel import spread
from sim.simulator import Simulator
from sim.suites import GRASP_SUITES, scene
from tests.deploy import systemctl
from tests.deploy.companion import CLONE, Companion
from tests.training.odd_vehicle import PLANTED, draw_odd, fly_odd, planted_in
from training import cli
from training.executions import Execution, examples_of

app = new_app("deployment", "Measure the service's start, and what is learnt from flights.")


@app.command
def ready(*, runs: int = 5):
    """From the unit's command to READY=1, with the kernels in the cache."""
    with Companion() as companion:
        companion.install_prebuilt()
        for _ in range(runs):
            systemctl.stop(companion.root)
            began = time.perf_counter()
            companion.host.run([str(companion.layout.systemctl), "restart"])
            waited = time.perf_counter() - began
            busy = sum(map(_processor_time, companion.client.status()["pids"].values()))
            print(f"ready after {waited:.2f} s with ssh, and {busy:.2f} s of processor time")


@app.command
def learning(*, flights: int = 8, scenes: int = 200, workers: int = 1):
    """Fly an odd vehicle on the rig, fit its file and fine-tune on the logs, and fly it again.

    Parameters
    ----------
    flights
        Of each grasp suite on the rig, before and after.
    scenes
        Of each grasp suite in the batch simulator.
    """
    pool = partial(spread, workers=workers)
    with TemporaryDirectory() as scratch:
        logs, tuned, fitted = (Path(scratch, name) for name in ("logs", "tuned", "vehicle.toml"))
        shutil.copy(REFERENCE_VEHICLE, fitted)
        survey, grasps = load_mission(CLONE / "examples/identify.toml"), _scenes(range(flights))
        surveys = [replace(survey, sim=Replay(seed=100 + number)) for number in range(4)]
        list(pool(partial(fly_odd, logs=logs), surveys))
        _training("fit-vehicle", logs, "--vehicle", fitted, "--write")
        for key, value in planted_in(load_vehicle(fitted)).items():
            print(f"{key}: {value:g} for {PLANTED[key]:g}, {value / PLANTED[key] - 1:+.1%}")
        _count("on the rig, before", pool(partial(fly_odd, logs=logs), grasps))
        _training("fine-tune", logs, "--vehicle", fitted, "--out", tuned, "--workers", workers)
        after = partial(fly_odd, logs=None, vehicle=fitted, models=tuned)
        _count("on the rig, after", pool(after, grasps))
        for name, path, models in (
            ("before", None, SHIPPED_BUNDLE),
            ("with the fitted file", fitted, SHIPPED_BUNDLE),
            ("and the fine-tuned critic", fitted, tuned),
        ):
            vehicle = load_vehicle(path)
            _score(name, load_bundle(models, vehicle), vehicle, draw_odd, scenes, pool)


@app.command
def unmodelled(*, rounds: int = 4, flights: int = 30, scenes: int = 100, workers: int = 1):
    """Fine-tune, round after round, for a gripper that sits 15 mm above where its file says.

    Parameters
    ----------
    flights
        Of each grasp suite in a round. They are the batch simulator's, as the rig takes too long.
    """
    from training.fine_tuning import fine_tune, simulated_examples

    with TemporaryDirectory() as scratch:
        path = Path(shutil.copy(REFERENCE_VEHICLE, scratch))
        update_settings(path, Vehicle, PLANTED)
        vehicle = load_vehicle(path)
    pool, drawer = partial(spread, workers=workers), partial(draw_odd, tool_error=(0.0, 0.0, 0.015))
    bundle = shipped = load_bundle(SHIPPED_BUNDLE, vehicle)
    simulator, flown = Simulator(vehicle), []
    simulated = simulated_examples(shipped, vehicle, 4000, 0, pool)
    _score("before", bundle, vehicle, drawer, scenes, pool)
    for number in range(rounds):
        planner = Planner(vehicle, models=bundle)
        for mission in _scenes(range(number * flights, (number + 1) * flights)):
            plan = planner.plan(mission, None)
            held = simulator.fly(
                mission, plan, drawer(vehicle, mission), record=False
            ).outcome.complete
            flown += [Execution(mission, plan, (held,) * 3)] * plan.ok  # as a log labels it
        bundle = fine_tune(shipped, examples_of(vehicle, flown), simulated, 1500, 0)
        _score(f"after {len(flown)} flights", bundle, vehicle, drawer, scenes, pool)


def _processor_time(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().split()[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _scenes(indices, stream="training"):
    return [scene(suite, index, 1, stream) for suite in GRASP_SUITES for index in indices]


def _training(*words):
    with redirect_stdout(StringIO()) as printed:
        run(cli.app, list(map(str, words)))
    print(printed.getvalue(), end="", flush=True)


def _count(name, verdicts):
    complete = [verdict.complete for verdict in verdicts]
    print(f"{name}: {sum(complete)} of {len(complete)} complete", flush=True)


def _score(name, bundle, vehicle, drawer, scenes, pool):
    missions, stack = _scenes(range(scenes), "test"), Stack(vehicle, bundle=bundle)
    complete = np.array(evaluate(missions, stack, pool, drawer).completed)
    by_suite = dict(zip(GRASP_SUITES, complete.reshape(-1, scenes).sum(1).tolist(), strict=True))
    print(f"{name}: {complete.sum()} of {len(complete)} complete; {by_suite}", flush=True)
