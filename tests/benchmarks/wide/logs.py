"""Report and replay of long flight logs: a hover in gusts that ends in a grasp."""

import time

from arm.servos import ArmStatus
from flight.log.reader import read_log
from flight.log.replay import replay
from flight.log.report import write_report
from flight.log.thinning import read_thinned
from flight.log.writer import FlightLog
from planner.mission import load_mission
from planner.planning import Planner
from sim.draws import draw
from sim.simulator import Simulator
from tests.benchmarks.missions import EXAMPLES
from tests.benchmarks.wide.stopwatch import row


def logs(folder):
    for minutes in (6, 60):
        _time(minutes, _logged(folder / f"{minutes}.mcap", 60.0 * minutes))


def _time(minutes, path):
    def report():
        write_report(read_thinned(path), path.with_suffix(".html"))

    row(f"report on a log of {minutes} minutes", report, ("flight", "report", path))
    row("  replay it", lambda: replay(read_log(path)), ("flight", "replay", path))


def _logged(path, seconds):
    mission, simulator, log = load_mission(EXAMPLES / "grasp.toml"), Simulator(), FlightLog()
    session = simulator.prepare(mission, Planner().plan(mission, None), draw(mission), seconds)
    episode, arm = session.episode, ArmStatus.new()
    records = episode.parameters, episode.state, episode.inputs, episode.plan, episode.command
    log.begin(path)
    log.note("setup", 0.0, {"vehicle": simulator.vehicle})
    for tick in range(1, len(session.noise)):
        session.run(tick)
        arm.joints[:] = episode.plant.joints
        log.record("arm", episode.inputs.now, arm)
        log.tick(*records)
        while log._backlog and not log.failure:  # the writer is made for real time
            time.sleep(0.02)
    log.close()
    return path
