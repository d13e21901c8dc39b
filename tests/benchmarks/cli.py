"""Each benchmark is a command. With none named, all run but the rig's and PhysX's long ones."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from common.cli import new_app
from common.vectors import add
from common.vehicle import load_vehicle
from flight.legs import Scene
from flight.routes import Router
from planner.bundle import Method
from planner.mission import load_mission
from planner.planning import Planner
from planner.trajectory import StartState
from sim.suites import Stream, Suite, scene
from tests.benchmarks import deployment, loops, peers, rig
from tests.benchmarks.backends import agreement, backends
from tests.benchmarks.calibration import calibration
from tests.benchmarks.missions import missions
from tests.benchmarks.wide import wide
from tests.benchmarks.wires import wires
from tests.planning import new_planner

app = new_app("python -m tests.benchmarks", "Time Osprey on one core, and its peers.")
app.command(agreement)
app.command(backends)
app.command(calibration)
app.command(missions)
app.command(wide)
app.command(wires)
app.command(rig.app)
app.command(deployment.app)

_EXAMPLE = Path(__file__).parents[2] / "examples" / "grasp.toml"


@app.default
def everything():
    timings = planning, replanning, cost, tick, cold, compare
    for benchmark in (*timings, missions, wires, calibration, wide):
        benchmark()


@app.command
def planning(*, scenes: int = 2000, suite: Suite = "standard", method: Method | None = None):
    """From a loaded mission to a checked trajectory, within the default budget."""
    planner, missions = Planner(method=method), [scene(suite, index) for index in range(scenes)]
    plans = [planner.plan(mission) for mission in missions]
    planned = f"{sum(plan.ok for plan in plans)} of {scenes} {suite} scenes planned"
    _print(f"planning_ms, {planned}", [plan.planning_ms for plan in plans])


@app.command
def replanning(*, repeats: int = 50):
    """The service's replan, with its checked stops, when the first object is 5 cm off."""
    router = Router(load_vehicle())
    for path in (_EXAMPLE, _EXAMPLE.with_name("shuttle.toml")):
        mission, times = load_mission(path), []
        item = mission.objects[0]
        seen = replace(item, center=add(item.center, (0.05, 0.0, 0.0)))
        for _ in range(repeats):
            pursuit = router.manoeuvre(Scene(mission), StartState(mission.start)).pursuit
            began = time.perf_counter()
            assert router.replan(pursuit, 0.2, seen, None, None)
            times.append(1e3 * (time.perf_counter() - began))
        _print(f"replanning {path.name}, {len(mission.steps)} steps, ms", times)


@app.command
def cost(*, scenes: int = 200):
    """One evaluation of the cost, spline fit included."""
    planner = new_planner()
    times = np.array([loops.evaluation_us(planner, scene("standard", i)) for i in range(scenes)])
    _print("cost evaluation at the seed, us", times[:, 0])
    _print("cost evaluation at the solution, us", times[:, 1])


@app.command
def tick(*, scenes: int = 20):
    """One flight tick, on the inputs of simulated flights."""
    planner = new_planner()
    times = [loops.tick_us(planner, scene("standard", index)) for index in range(scenes)]
    _print("tick, us", np.concatenate(times))


@app.command
def cold():
    """The first run of each command, which compiles its kernels."""
    with tempfile.TemporaryDirectory() as cache:
        plan = _seconds("planner", "plan", NUMBA_CACHE_DIR=cache)
        fly = _seconds("sim", "fly", NUMBA_CACHE_DIR=cache)
    print(f"with an empty cache: planner plan {plan:.1f} s, then sim fly {fly:.1f} s")


@app.command(name="peers")
def compare(*, scenes: int = 100, stream: Stream = "test"):
    """The solver against SciPy's L-BFGS-B and CasADi with IPOPT."""
    print(*peers.report(peers.compare(scenes, stream)), sep="\n")


def _seconds(program, command, **environment):
    arguments = [Path(sys.executable).with_name(program), command, _EXAMPLE]
    began = time.perf_counter()
    subprocess.run(arguments, env=os.environ | environment, check=True, capture_output=True)
    return time.perf_counter() - began


def _print(label, values):
    p50, p90, p99, most = np.percentile(values, [50, 90, 99, 100])
    print(f"{label}: p50 {p50:.2f}, p90 {p90:.2f}, p99 {p99:.2f}, max {most:.2f}", flush=True)
