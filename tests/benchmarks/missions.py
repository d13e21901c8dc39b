"""Whole missions: how planning scales, how well a figure is written, and the narrowest gate."""

import tempfile
import time
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from pypcd4 import PointCloud
from scipy.spatial.transform import Rotation

from common.cli import Count
from common.errors import InputError
from planner.mission import Obstacle, load_mission
from planner.planning import Planner
from sim.draws import draw
from sim.evaluation import wilson_interval
from sim.simulator import Simulator
from sim.suites import scene

_EXAMPLES = Path(__file__).parents[2] / "examples"
_REPEATS = 3
_SLOT_HEIGHTS = np.arange(0.32, 0.2, -0.01).round(2).tolist()


def missions(*, gates: Count = 60):
    """Planning time by steps and obstacles, error along a written figure, the narrowest gate."""
    planner = Planner()
    simulator, shuttle = Simulator(planner.vehicle), load_mission(_EXAMPLES / "shuttle.toml")
    print(f"method {planner.method}; CPU time, so that other load does not count")
    for count in (2, 20, 200):
        _time(planner, f"{count} steps", replace(shuttle, steps=(shuttle.steps * 17)[:count]))
    _time(planner, "500 obstacles", _among_obstacles(shuttle))
    scanned, seconds = _scanned(_EXAMPLES / "shuttle.toml")
    boxes = len(scanned.obstacles) - len(shuttle.obstacles)
    _time(planner, f"a million points (loaded as {boxes} boxes in {seconds:.1f} s)", scanned)
    _writing(planner, simulator)
    _narrowest_gate(planner, simulator, gates)


def _time(planner, label, mission):
    times = []
    for _ in range(_REPEATS):
        began = time.thread_time()
        plan = planner.plan(mission, budget_ms=None)
        times.append(1e3 * (time.thread_time() - began))
    ms, steps = np.median(times), len(mission.steps)
    result = f"{ms:.1f} ms, {ms / steps:.2f} ms a step" if plan.ok else plan
    print(f"planning {label}: {result}", flush=True)


def _clear_of_stations(mission, points):
    stations = np.array([mission.start, mission.goal, *(t.center for t in mission.obstacles)])
    return np.linalg.norm(points[:, None, :2] - stations[:, :2], axis=2).min(axis=1) > 0.7


def _among_obstacles(mission):
    """Scatter 10 cm cubes through the whole room, the way between the tables included."""
    centers = np.random.default_rng(0).uniform(mission.room.min, mission.room.max, (1000, 3))
    centers = centers[_clear_of_stations(mission, centers)][:500]
    cubes = (Obstacle(tuple(center), (0.1, 0.1, 0.1)) for center in centers.tolist())
    return replace(mission, obstacles=(*mission.obstacles, *cubes))


def _scanned(path):
    """Load the mission with a noisy scan of its room's six faces and of 20 pillars."""
    mission, rng, half = load_mission(path), np.random.default_rng(0), 500_000
    corners = np.array([mission.room.min, mission.room.max])
    faces, axis = rng.uniform(*corners, (half, 3)), rng.integers(3, size=half)
    faces[np.arange(half), axis] = corners[rng.integers(2, size=half), axis]
    feet = rng.uniform((-4, -4, 0), (4, 4, 0), (100, 3))
    feet = np.vstack([(0.0, 0.0, 0.0), feet[_clear_of_stations(mission, feet)][:19]])
    angle, height = rng.uniform(0, (2 * np.pi, 3), (half, 2)).T
    pillars = rng.choice(feet, half) + np.c_[0.15 * np.cos(angle), 0.15 * np.sin(angle), height]
    points = rng.normal(np.vstack([faces, pillars]), 0.005).astype(np.float32)
    with tempfile.TemporaryDirectory() as folder:
        PointCloud.from_xyz_points(points).save(Path(folder, "room.pcd"))
        copy = Path(folder, path.name)
        copy.write_text(f'{path.read_text()}\n[[cloud]]\nfile = "room.pcd"\n')
        began = time.thread_time()
        return load_mission(copy), time.thread_time() - began


def _writing(planner, simulator, flights=10):
    mission = load_mission(_EXAMPLES / "write.toml")
    plan, errors = planner.plan(mission, budget_ms=None), []
    times = [event.t for event in plan.events]
    misses = np.linalg.norm(plan.sample(times).tool - [step.tool for step in mission.steps], axis=1)
    for seed in range(flights):
        frames = simulator.fly(mission, plan, draw(mission, seed)).frames
        frames = frames[(times[0] <= frames["t"]) & (frames["t"] <= times[-1])]
        plant = frames["plant"]
        attitude = Rotation.from_quat(plant["q_WB"], scalar_first=True)
        tool = plant["p_WB"] + attitude.apply(plant["e"] - (0, 0, plan.tool_drop))
        errors.append(np.sqrt(np.mean(np.sum((tool - plan.sample(frames["t"]).tool) ** 2, axis=1))))
    print(
        f"write.toml: planned tool error at most {1e3 * misses.max():.2f} mm; flown, "
        f"{1e3 * np.mean(errors):.1f} mm rms ({1e3 * max(errors):.1f} in the worst of {flights})"
    )


def _narrowest_gate(planner, simulator, count):
    """Lower the gate suite's slot a centimetre at a time, until under 95% pass untouched."""
    narrowest = None
    for height in _SLOT_HEIGHTS:
        passed = sum(_passes(planner, simulator, index, height) for index in range(count))
        low, high = wilson_interval(passed, count)
        print(
            f"gate {height:.2f} m high: {passed} of {count} ({low:.1%} to {high:.1%})", flush=True
        )
        if passed < 0.95 * count:
            break
        narrowest = height
    print(f"narrowest slot that gives 95%: {f'{narrowest:.2f} m' if narrowest else 'none'}")


def _passes(planner, simulator, index, height):
    mission = scene("gate", index)
    (gate,) = mission.steps
    mission = replace(mission, steps=(replace(gate, size=(gate.size[0], height)),))
    try:
        plan = planner.plan(mission, budget_ms=None)
    except InputError:  # lower than the vehicle
        return False
    return simulator.fly(mission, plan, record=False).outcome.complete
