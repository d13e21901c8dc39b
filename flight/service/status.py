"""What `flight status` shows."""

import os

from flight.client import Message
from flight.px4.status import Mode
from flight.service.cockpit import words
from flight.service.crew import Crew
from flight.service.sortie import Sortie


def describe(crew: Crew, sortie: Sortie | None) -> Message:
    """Unknown numbers are NaN here, and null in JSON."""
    cockpit, planner = crew.cockpit, crew.planner
    sample, report, px4 = cockpit.sample, cockpit.report, cockpit.report.px4.status
    failures = [item.name for item in crew.preflight.checks() if not item.ok]
    return {
        "t": cockpit.now,
        "phase": words(cockpit.phase),
        "cause": words(cockpit.cause),
        # The report is older than the sample, and the safe mistake is to say armed.
        "armed": bool(px4.armed) or words(cockpit.phase) != "preflight",
        "ready": not failures,
        "failing": failures,
        "job": sortie.name if sortie else None,
        "stage": sortie.stage if sortie else None,
        "plan": crew.plan,
        "position": sample.p_WB.tolist() if sample.pose_age < 1.0 else None,
        "velocity": sample.v_WB.tolist() if sample.pose_age < 1.0 else None,
        "px4_mode": Mode(px4.mode).name.lower() if px4.connected else None,
        "battery": float(px4.battery),
        "voltage": float(px4.voltage),
        "grip": cockpit.grip.name.lower(),
        "bundle": planner.bundle,
        "planner_restarts": planner.deaths,
        "log": report.log or None,
        "log_error": report.log_failure or None,
        "missed_deadlines": crew.stopwatch.missed,
        "real_time": report.privileges._asdict(),
        "pids": {
            "control": report.loop_pid,
            "standby": os.getppid(),
            "operator": os.getpid(),
            "planner": planner.pid,
            "log": report.log_pid,
        },
    }
