"""Whole missions: what each seed gives, how well a figure is written, and the narrowest gate."""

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

EXAMPLES = Path(__file__).parents[2] / "examples"
_SLOT_HEIGHTS = np.arange(0.32, 0.2, -0.01).round(2).tolist()


def missions(*, scenes: Count = 500, gates: Count = 100):
    """Cost and iterations by seed, error along a written figure, the narrowest gate."""
    planner = Planner()
    simulator = Simulator(planner.vehicle)
    _seeds(planner.vehicle, scenes)
    _writing(planner, simulator)
    _narrowest_gate(planner, simulator, gates)


def _seeds(vehicle, count):
    for suite in ("gate", "throw"):
        missions = [scene(suite, index) for index in range(count)]
        for method in ("heuristic", "offline", "evolved"):
            planner = Planner(vehicle, method)
            plans = [plan for mission in missions if (plan := planner.plan(mission, None)).ok]
            cost, iterations = np.mean([(plan.cost, plan.iterations) for plan in plans], axis=0)
            print(
                f"{suite}, {method}: {len(plans)} of {count} planned, mean cost {cost:.3f}, "
                f"{iterations:.1f} iterations, median "
                f"{np.median([plan.planning_ms for plan in plans]):.2f} ms",
                flush=True,
            )


def _clear_of_stations(mission, points):
    stations = np.array([mission.start, mission.goal, *(t.center for t in mission.obstacles)])
    return np.linalg.norm(points[:, None, :2] - stations[:, :2], axis=2).min(axis=1) > 0.7


def among_obstacles(mission, count):
    """Scatter 10 cm cubes through the whole room, the way between the tables included."""
    centers = np.random.default_rng(0).uniform(mission.room.min, mission.room.max, (2 * count, 3))
    centers = centers[_clear_of_stations(mission, centers)][:count]
    cubes = (Obstacle(tuple(center), (0.1, 0.1, 0.1)) for center in centers.tolist())
    return replace(mission, obstacles=(*mission.obstacles, *cubes))


def scanned(path, count, folder):
    """Copy the mission, with a noisy scan of its room's six faces and of 20 pillars."""
    mission, rng, half = load_mission(path), np.random.default_rng(0), count // 2
    corners = np.array([mission.room.min, mission.room.max])
    faces, axis = rng.uniform(*corners, (half, 3)), rng.integers(3, size=half)
    faces[np.arange(half), axis] = corners[rng.integers(2, size=half), axis]
    feet = rng.uniform((-4, -4, 0), (4, 4, 0), (100, 3))
    feet = np.vstack([(0.0, 0.0, 0.0), feet[_clear_of_stations(mission, feet)][:19]])
    angle, height = rng.uniform(0, (2 * np.pi, 3), (half, 2)).T
    pillars = rng.choice(feet, half) + np.c_[0.15 * np.cos(angle), 0.15 * np.sin(angle), height]
    points = rng.normal(np.vstack([faces, pillars]), 0.005).astype(np.float32)
    PointCloud.from_xyz_points(points).save(folder / "room.pcd")
    (folder / path.name).write_text(f'{path.read_text()}\n[[cloud]]\nfile = "room.pcd"\n')
    return folder / path.name


def _writing(planner, simulator, flights=10):
    mission = load_mission(EXAMPLES / "write.toml")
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
