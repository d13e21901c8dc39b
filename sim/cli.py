"""The `sim` command."""

import zlib
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Literal

from msgspec import to_builtins
from msgspec.structs import replace

from common.cli import FAILED, Count, JsonOption, Seed, VehicleOption, new_app, print_json, run, say
from common.errors import InputError, blaming
from common.outputs import check_output
from common.vehicle import load_vehicle
from flight.tick import tick_parameters
from planner.mission import Mission, load_mission, mission_toml
from planner.options import DEFAULTS, PlannerOptions
from planner.planning import Planner, choose_bundle
from sim.backend import MUJOCO, Backend
from sim.draws import draw_for
from sim.evaluation import Evaluation, Stack, evaluate
from sim.geometry import lay_out
from sim.parallel import spread
from sim.showing import Showing
from sim.simulator import Simulator
from sim.suites import Suite, scene
from sim.supports import supports
from sim.world import hovering

EXAMPLE_MISSION = Path(str(files("sim") / "grasp.toml"))

app = new_app("sim", "Fly missions in simulation.")


@app.command
def fly(
    mission: Path = EXAMPLE_MISSION,
    *,
    seed: Seed | None = None,
    report: Path | None = None,
    video: Path | None = None,
    viewer: bool = False,
    options: PlannerOptions = DEFAULTS,
    backend: Backend = MUJOCO,
    json: JsonOption = False,
) -> int:
    """Plan a mission and fly it closed-loop. Exits with 1 unless it is completed.

    Parameters
    ----------
    mission
        A mission file; by default the example grasp.
    seed
        Draws other disturbances than the mission's own.
    report
        An .html file to write: the flight in 3D, tracking error and limits. It needs no network.
    video
        A .gif file to write, with the grasp in slow motion.
    viewer
        Shows the flight in a window, in real time.
    """
    showing = Showing(report, video, viewer)
    loaded, planner = _seeded(load_mission(mission), seed), options.planner()
    backend.check()
    with blaming(mission):
        trajectory = planner.plan(loaded, budget_ms=None)
        options.mention_fallback(planner)
        say(f"{mission.name}: {trajectory}")
        conductor = showing.conductor(loaded, planner.vehicle, trajectory)
        flight = Simulator(planner.vehicle, backend).fly(
            loaded, trajectory, conductor=conductor, planner=planner
        )
    if json:
        print_json(flight.outcome.to_json())
    else:
        print(flight.outcome)
    showing.write(flight, mission.name)
    return 0 if flight.outcome.complete else FAILED


@app.command(name="evaluate")
def evaluate_command(
    *missions: Path,
    suite: Suite | None = None,
    scenes: Count | None = None,
    seed: Seed | None = None,
    save_failures: Path | None = None,
    workers: Count | None = None,
    options: PlannerOptions = DEFAULTS,
    backend: Backend = MUJOCO,
    json: JsonOption = False,
) -> None:
    """Fly a benchmark suite or your own missions, and report rates and causes of failure.

    Parameters
    ----------
    missions
        Mission files, in place of a suite.
    suite
        The benchmark suite; standard by default.
    scenes
        How many of the suite's scenes (200), or how often to fly each mission (once), under new
        disturbances each time.
    seed
        Chooses other scenes and disturbances.
    save_failures
        A folder for each failed scene, as a mission that `sim fly` repeats on the same back end.
    workers
        Processes; by default one a core, or one in all for a GPU or Isaac Sim.
    """
    if missions and suite:
        raise InputError("both missions and --suite were given; choose one")
    backend.check()
    planner = options.planner()
    if missions:
        flights = _repeats(missions, planner, scenes or 1, seed)
    else:
        flights = [scene(suite or "standard", index, seed or 0) for index in range(scenes or 200)]
    if save_failures:
        save_failures.mkdir(parents=True, exist_ok=True)
    options.mention_fallback(planner)
    stack = Stack(planner.vehicle, planner.method, planner.bundle, backend)
    evaluation = evaluate(flights, stack, partial(spread, workers=workers or backend.workers))
    if save_failures:
        _save_failures(flights, evaluation, save_failures)
    if json:
        print_json(evaluation.to_json())
    else:
        print(evaluation)


@app.command
def export(
    mission: Path = EXAMPLE_MISSION,
    *,
    usd: Path,
    seed: Seed | None = None,
    vehicle: VehicleOption = None,
) -> None:
    """Write the vehicle, at the mission's start, and its scene for Isaac Sim to open.

    Parameters
    ----------
    mission
        A mission file; by default the example grasp.
    usd
        The .usda or .usd file to write.
    seed
        Draws other masses and friction than the mission's own.
    """
    from sim.usd.stage import Environment, build_usd

    check_output("--usd", usd, ".usd" if usd.suffix.lower() == ".usd" else ".usda")
    loaded, described = _seeded(load_mission(mission), seed), load_vehicle(vehicle)
    with blaming(mission):
        layout = lay_out(loaded, described, draw_for(described, loaded))
    plant = hovering(tick_parameters(described), loaded.start)
    usd.write_text(build_usd([Environment(layout, plant)]), encoding="utf-8")
    say(f"Wrote {usd}")


@app.command
def rig(
    mission: Path = EXAMPLE_MISSION,
    *,
    fault: list[str] | None = None,
    fault_at: float | None = None,
    stepped: bool = False,
    px4: Path | None = None,
    hitl: Path | None = None,
    servos: Path | None = None,
    mocap: Literal["vrpn", "natnet"] = "vrpn",
    logs: Path | None = None,
    seed: Seed | None = None,
    options: PlannerOptions = DEFAULTS,
    json: JsonOption = False,
) -> int:
    """Fly the flight service itself, through its real wires, from take-off to landing.

    Exits with 1 unless the mission is completed or, with a fault, the vehicle ends safe.

    Parameters
    ----------
    mission
        A mission file; by default the example grasp.
    fault
        A fault to inject, such as mocap-loss; docs/failsafes.md lists them. May be repeated.
    fault_at
        Seconds into the mission's trajectory at which it strikes, in place of the hover at start.
    stepped
        Step the service's clock with the physics, as fast as both go, in place of real time.
    px4
        A PX4 SITL binary, in place of the stand-in autopilot.
    hitl
        The serial port of a flight controller in HITL, likewise.
    servos
        A service configuration file, whose real servos then replace the emulated ones.
    mocap
        The protocol that motion capture speaks.
    logs
        A folder in which to keep the flight's log, and PX4's.
    seed
        Draws other disturbances than the mission's own.
    """
    from sim.rig.autopilot import RigError
    from sim.rig.bench import Setup
    from sim.rig.flight import fly_rig

    loaded = _seeded(load_mission(mission), seed)
    with blaming(mission):
        supports(loaded)
    models, method = options.models, options.method
    setup = Setup(options.vehicle, stepped, px4, hitl, None, mocap, logs, models, method)
    setup = setup.with_servos(servos)
    choose_bundle(load_vehicle(setup.vehicle), method, models)  # a bad one is bad input
    try:
        verdict = fly_rig(loaded, setup, fault or (), fault_at, say)
    except RigError as error:
        say(f"error: {error}")
        return FAILED
    if json:
        print_json(to_builtins(verdict))
    else:
        print(verdict)
    if missed := set(fault or ()) - set(verdict.struck):
        say(f"The flight ended before {', '.join(sorted(missed))} could strike")
    return 0 if verdict.safe and not missed and (fault or verdict.complete) else FAILED


def _seeded(mission: Mission, seed: int | None) -> Mission:
    return mission if seed is None else replace(mission, sim=replace(mission.sim, seed=seed))


def _repeats(
    paths: tuple[Path, ...], planner: Planner, times: int, seed: int | None
) -> list[Mission]:
    flights = []
    for path in paths:
        mission = load_mission(path)
        with blaming(path):  # before any flying, and while the file's name is known
            planner.plan(mission, budget_ms=None)
            supports(mission)
        first = mission.sim.seed if seed is None else seed * 10**7 % 2**62
        flights += [_seeded(mission, first + again) for again in range(times)]
    return flights


def _save_failures(missions: list[Mission], evaluation: Evaluation, folder: Path) -> None:
    for index, (mission, trial) in enumerate(zip(missions, evaluation.trials, strict=True)):
        if failure := trial.outcome.failure:
            # Named by content, so that another run's scenes are never overwritten.
            text = mission_toml(mission)
            name = f"{index}-{failure.name.lower()}-{zlib.crc32(text.encode()):08x}.toml"
            (folder / name).write_text(f"# Failed: {failure}\n{text}", encoding="utf-8")
    say(f"Saved {evaluation.failures.total()} failed scenes in {folder}")


def main() -> int:
    return run(app)
