"""The physics back ends: how fast each is, and how far PhysX agrees with MuJoCo."""

import dataclasses
import time
from collections import Counter

import numpy as np

from common.cli import Count
from common.errors import InputError
from planner.planning import Planner
from sim.backend import MUJOCO, Backend, Name
from sim.draws import draw
from sim.excerpt import fly_many_excerpts
from sim.simulator import Simulator
from sim.suites import scene

_FEWEST_EPISODES = 16
_MISPLACEMENT = 0.015  # m, in x and in y; the benchmark's is 0.002


def backends(
    *,
    names: tuple[Name, ...] = ("mujoco", "physx", "isaacsim"),
    envs: tuple[int, ...] = (1, 16, 256),
    gpu: bool = False,
):
    """Whole `standard` episodes a second in one process: building worlds counts, planning not."""
    plans = _plans("standard", max(*envs, _FEWEST_EPISODES))
    for name in names:
        try:
            Simulator(backend=Backend(name, gpu)).fly_many(plans[:1])
        except InputError as error:
            print(f"{name}: not run: {error}")
            continue
        for count in envs:
            simulator = Simulator(backend=Backend(name, gpu, count))
            began, cpu = time.perf_counter(), time.process_time()
            flights = simulator.fly_many(plans[: max(count, _FEWEST_EPISODES)])
            wall, cpu = time.perf_counter() - began, time.process_time() - cpu
            print(
                f"{name}, {count} environments: {len(flights) / wall:.2f} episodes a second, "
                f"{len(flights) / cpu:.2f} a CPU second; "
                f"{sum(flight.outcome.complete for flight in flights)} of {len(flights)} complete",
                flush=True,
            )


def agreement(*, gates: Count = 16, grasps: Count = 400):
    """The same plans and draws in both engines: paths through gates, and grasps that often fail."""
    simulators = [Simulator(backend=backend) for backend in (MUJOCO, Backend("physx"))]
    plans, errors = _plans("gate", gates), []
    for first, second in zip(
        *(each.fly_many(plans, record=True) for each in simulators), strict=True
    ):
        apart = first.frames["plant"]["p_WB"] - second.frames["plant"]["p_WB"]
        errors.append(1e3 * np.sqrt(np.mean(np.sum(apart**2, axis=1))))
    print(f"{gates} gates: paths {np.median(errors):.2f} mm rms apart, at worst {max(errors):.2f}")
    rng, scenes = np.random.default_rng(0), []
    for mission, plan in _plans("swoop", grasps):
        shift = (*rng.normal(0, _MISPLACEMENT, 2), 0.0)
        scenes.append((mission, [plan], dataclasses.replace(draw(mission), object_shifts=(shift,))))
    both = zip(*(fly_many_excerpts(each, scenes) for each in simulators), strict=True)
    counts = Counter((first.complete, second.complete) for (first,), (second,) in both)
    print(
        f"{grasps} swoops at a misplaced object: {counts[True, True]} succeed in both, "
        f"{counts[False, False]} in neither, {counts[True, False]} in MuJoCo alone, "
        f"{counts[False, True]} in PhysX alone"
    )


def _plans(suite, count):
    planner, missions = Planner(), [scene(suite, index, stream="tuning") for index in range(count)]
    return [(mission, planner.plan(mission, budget_ms=None)) for mission in missions]
