"""Simulated flights, their reports, and evaluation."""

from functools import partial

from common.vehicle import load_vehicle
from planner.mission import load_mission
from planner.planning import Planner
from sim.evaluation import Stack, evaluate
from sim.report import write_report
from sim.simulator import Simulator
from sim.suites import scene
from tests.benchmarks.missions import EXAMPLES
from tests.benchmarks.wide.planning import SEED
from tests.benchmarks.wide.stopwatch import row


def flights(folder):
    planner, simulator = Planner(), Simulator()

    def fly(path):
        mission = load_mission(path)
        return simulator.fly(mission, planner.plan(mission, None), planner=planner)

    def report(path):
        write_report(fly(path), path.name, folder / "report.html")

    for name in ("grasp.toml", "moving.toml", "shuttle.toml"):
        path = EXAMPLES / name
        row(f"fly {name}", partial(fly, path), ("sim", "fly", path), 3)
        row("  with a report", partial(report, path), ("sim", "fly", path, "--report", "a.html"), 3)


def evaluation(folder):
    for count in (30, 300):
        missions = [scene("standard", index, SEED) for index in range(count)]
        command = ("sim", "evaluate", "--scenes", count, "--seed", SEED)
        row(f"evaluate {count} scenes", partial(evaluate, missions, Stack(load_vehicle())), command)
