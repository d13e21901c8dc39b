"""Start-up, each task and method, long missions and big maps."""

from typing import get_args

from msgspec.structs import replace

from planner.bundle import Method
from planner.mission import load_mission, mission_toml
from planner.planning import Planner
from sim.suites import SUITES, scene
from tests.benchmarks.missions import EXAMPLES, among_obstacles, scanned
from tests.benchmarks.wide.stopwatch import row

SEED = 77  # of scenes that nothing was tuned on

_UNHURRIED = ("--budget-ms", 1000)


def start_up(folder):
    for program in ("planner", "sim", "flight", "arm", "training", "deploy"):
        row(f"{program} --help", command=(program, "--help"))
    row("a new Planner; one plan", Planner, ("planner", "plan", EXAMPLES / "grasp.toml"), 3)


def tasks(folder):
    planner = Planner()
    for suite in SUITES:
        _plan_scenes(f"plan 100 {suite} scenes", planner, suite, 100, folder)
    _plan_scenes("plan 1,000 standard scenes", planner, "standard", 1000, folder)
    _plan_file("plan write.toml, of via steps", planner, EXAMPLES / "write.toml")


def methods(folder):
    for method in get_args(Method):
        planner = Planner(method=method)
        _plan_scenes(f"plan 100 standard scenes, {method}", planner, "standard", 100, folder)


def long_missions(folder):
    planner, shuttle = Planner(), load_mission(EXAMPLES / "shuttle.toml")
    for count in (2, 20, 200, 2000):
        mission = replace(shuttle, steps=(shuttle.steps * 200)[:count])
        _plan_file(f"load and plan {count:,} steps", planner, saved(mission, folder / "long.toml"))


def big_maps(folder):
    planner, shuttle = Planner(), load_mission(EXAMPLES / "shuttle.toml")
    for count in (50, 500):
        path = saved(among_obstacles(shuttle, count), folder / "crowded.toml")
        _plan_file(f"load and plan 12 steps among {count} obstacles", planner, path)
    for count in (10**5, 10**6, 10**7):
        path = scanned(EXAMPLES / "shuttle.toml", count, folder)
        _plan_file(f"load and plan 12 steps in {count:,} points", planner, path)


def saved(mission, path):
    path.write_text(mission_toml(mission), encoding="utf-8")
    return path


def _plan_scenes(label, planner, suite, count, folder):
    missions = [scene(suite, index, SEED) for index in range(count)]
    paths = [saved(mission, folder / f"{index}.toml") for index, mission in enumerate(missions)]
    command = ("planner", "plan", *paths, "--method", planner.method, "--json", *_UNHURRIED)
    row(label, lambda: [planner.plan(mission) for mission in missions], command, 3)


def _plan_file(label, planner, path):
    row(label, lambda: planner.plan(load_mission(path)), ("planner", "plan", path, *_UNHURRIED), 3)
