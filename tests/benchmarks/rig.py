"""Flights, scenes, faults and the sweep on the rig: `python -m tests.benchmarks rig`."""

from itertools import islice
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from common.cli import new_app, say
from common.vehicle import load_vehicle
from planner.mission import Replay, load_mission
from planner.planning import Planner
from sim.cli import EXAMPLE_MISSION
from sim.parallel import spread
from sim.rig.bench import Setup
from sim.rig.faults import FAULTS, Moment
from sim.rig.flight import fly_rig
from sim.suites import Suite, scene

SWOOP = Path(__file__).parents[1] / "sim" / "rig" / "swoop.toml"
_SHARES = (0.25, 0.42, 0.9)  # of the swoop, besides its peaks: diving, arriving and slowing down
_RIDDEN_OUT = (  # none hides another of its group, so each group shares its flights
    ["mocap-dropout", "clock-jump", "planner-crash", "disk-full", "battery-sag"],
    ["mocap-jump", "link-garbage", "thrust-ignored", "attitude-with-rates"],
)

app = new_app("rig", "Measure the service on the rig.")


def _row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def _header(*cells):
    _row(*cells)
    print("|---" * len(cells) + "|")


def _seconds(verdicts):
    times = [verdict.response_time for verdict in verdicts if verdict.response_time is not None]
    return f"{max(times):.2f}" if times else ""


def _word(verdict):
    if not verdict.safe:
        return "**crash**" if verdict.crashed else "**flyaway**" if verdict.flyaway else "**aloft**"
    return "complete" if verdict.complete else "landed" if verdict.took_off else "grounded"


def _fly(job):
    return fly_rig(*job)


def _count(flights):
    verdicts = []
    for name, mission, setup in flights:
        verdicts.append(v := fly_rig(mission, setup))
        say(f"{name}: {v}; attempts {v.attempts}, replans {v.replans}, late ticks {v.late_ticks}")
    complete = [verdict for verdict in verdicts if verdict.complete]
    print(
        f"{len(complete)} of {len(verdicts)} complete, "
        f"{sum(v.attempts == 1 for v in complete)} at the first attempt; "
        f"{sum(v.crashed for v in verdicts)} crashed; "
        f"hardest landing {max(v.touchdown_speed for v in verdicts):.2f} m/s"
    )


@app.command
def flights(count: int = 20, *, px4: Path | None = None, first_seed: int = 0):
    """Fly the example mission in real time, under other disturbances each time."""
    mission, seeds = load_mission(EXAMPLE_MISSION), range(first_seed, first_seed + count)
    _count([(f"seed {n}", replace(mission, sim=Replay(seed=n)), Setup(px4=px4)) for n in seeds])


@app.command
def scenes(suite: Suite, count: int = 10, *, vehicle: Path | None = None, real_time: bool = False):
    """Fly the first scenes of a suite, each from the floor to the floor."""
    setup = Setup(vehicle, stepped=not real_time)
    _count([(f"scene {index}", scene(suite, index), setup) for index in range(count)])


@app.command
def faults(*names: str, px4: Path | None = None, workers: int = 1):
    """Strike with each fault at its own moment, on the stepped clock."""
    names, mission = names or tuple(FAULTS), load_mission(EXAMPLE_MISSION)
    jobs = [(mission, Setup(stepped=True, px4=px4), [name]) for name in names]
    _header("fault", "outcome", "response, s", "touchdown, m/s", "reason")
    for name, verdict in zip(names, spread(_fly, jobs, workers), strict=True):
        speed = f"{verdict.touchdown_speed:.2f}"
        _row(f"`{name}`", _word(verdict), _seconds([verdict]), speed, verdict.reason or "")


@app.command
def sweep(*names: str, px4: Path | None = None, workers: int = 1):
    """Strike with each in-flight fault all through a swoop, and print docs/failsafes.md's table.

    Names joined by + strike together, as those that are ridden out do by default.
    """
    in_flight = [name for name, fault in FAULTS.items() if fault.moment == Moment.IN_FLIGHT]
    alone = [name for name in in_flight if all(name not in group for group in _RIDDEN_OUT)]
    rows = [name.split("+") for name in names] or [*_RIDDEN_OUT, *([name] for name in alone)]
    mission, setup = load_mission(SWOOP), Setup(stepped=True, px4=px4)
    instants = _instants(mission)
    flown = spread(_fly, [(mission, setup, row, at) for row in rows for at in instants], workers)
    _header("fault", *instants.values(), "slowest response, s")
    mishaps = []
    for row in rows:
        verdicts, title = list(islice(flown, len(instants))), ", ".join(f"`{n}`" for n in row)
        _row(title, *map(_word, verdicts), _seconds(verdicts))
        outcomes = zip(instants, verdicts, strict=True)
        mishaps += [f"{title} at {at} s: {verdict}" for at, verdict in outcomes if not verdict.safe]
    for mishap in mishaps:
        say(mishap)


def _instants(mission):
    """Return the times at which to strike, in order, each with its column's heading."""
    trajectory = Planner(load_vehicle()).plan(mission, budget_ms=None)
    times = np.linspace(0.0, trajectory.duration, 1000)
    samples = trajectory.sample(times)
    moments = [
        *((trajectory.duration * share, "") for share in _SHARES),
        (times[samples.speed.argmax()], f", {samples.speed.max():.1f} m/s"),
        (times[samples.tilt_rate.argmax()], f", {samples.tilt_rate.max():.1f} rad/s"),
        (trajectory.events[0].t, ", grasp"),
    ]
    headings = {}
    for at, label in sorted((round(float(at), 2), label) for at, label in moments):
        headings[at] = headings.get(at, f"{at:.2f} s") + label
    return headings
