"""The report on one logged flight."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from arm.settings import SERVO_NAMES
from common.records import Array
from flight.log.attempts import attempts
from flight.log.drawing import scene
from flight.log.layout import LEVELS
from flight.log.motion import Motion
from flight.log.reader import Log
from flight.log.thinning import thinned
from flight.log.tracking import body_error, phases_of, wanted_positions
from flight.log.ulog import FRD, AlignedULog
from flight.report.page import Figures, Plot, Section, Table, Verdict, write_page
from flight.report.plots import BLUE, GREY, INK, ORANGE, RED, Line, Timeline, time_plot

_SCENE_EVERY = 2  # of the plotted ticks
_COLOURS = (BLUE, ORANGE, RED, INK)
_RATES = ("roll", "pitch", "yaw")


def write_report(log: Log, path: Path, ulog: AlignedULog | None = None) -> None:
    """Write one HTML file that needs no network."""
    report = _Report(thinned(log), ulog)
    write_page(path, log.path.name, list(report.sections()), report.verdict())


class _Report:
    def __init__(self, log: Log, ulog: AlignedULog | None) -> None:
        self.log, self.ulog, self.start = log, ulog, log.ticks.t[0]
        self.motion, self.attempts = Motion(log), attempts(log)
        marks = [("grasp", row["t"] - self.start) for row in self.attempts if "speed" in row]
        self.timeline = Timeline(self.motion.t - self.start, phases_of(log), marks)
        self.wanted, self.error = wanted_positions(log), 1e3 * body_error(log)

    def verdict(self) -> Verdict | None:
        held = sum(row.get("outcome") == "held" for row in self.attempts)
        if not self.log.finished:
            return Verdict("The log was cut off or damaged", good=False)
        return Verdict(f"Held {held} of {len(self.attempts)}", held > 0) if self.attempts else None

    def sections(self) -> Iterator[Section]:
        yield Section("Summary", [self._figures(), *self._attempts()])
        located = np.flatnonzero(self.motion.samples["located"])[::_SCENE_EVERY]
        if len(located) > 1 and "vehicle" in self.log.last("setup"):
            motion = Motion(self.log, located)
            drawn = scene(self.log, motion, self.wanted[located], self.timeline.marks)
            yield Section("Flight, as estimated", [drawn])
        yield Section("Events", [self._events()])
        yield Section("Body", list(self._body()))
        yield Section("Arm", list(self._arm()))
        yield Section("Health", list(self._health()))
        if self.ulog:
            yield Section("PX4's log", list(self._px4(self.ulog)))
        for title, table in (
            ("Setup", self.log.last("setup") | {"versions": self.log.versions}),
            ("PX4 parameters", self.log.last("px4_parameters")),
        ):
            yield Section(title, [Table(("Key", "Value"), list(_flattened(table)))])

    def _figures(self) -> Figures:
        began = datetime.fromtimestamp(self.log.origin + self.start, UTC)
        figures = {
            "Began": f"{began:%Y-%m-%d %H:%M:%S} UTC",
            "Length": f"{self.log.ticks.t[-1] - self.start:.1f} s",
            "Ticks not logged": str(self.log.missing_ticks),
        }
        if not np.isnan(self.error).all():
            figures["Largest body error"] = f"{np.nanmax(self.error):.0f} mm"
        return Figures(figures)

    def _attempts(self) -> Iterator[Table]:
        rows = []
        for row in self.attempts:
            cells = [str(row.get(key) or "") for key in ("attempt", "object", "method", "outcome")]
            measured = ["", ""]
            if "speed" in row:
                offset = ", ".join(f"{1e3 * row[f'tool_offset_{axis}']:.1f}" for axis in "xyz")
                measured = [f"{row['speed']:.2f} m/s", f"{offset} mm"]
            rows.append(cells + measured)
        if rows:
            header = "Attempt", "Object", "Method", "Outcome", "Speed", "Tool from object: x, y, z"
            yield Table(header, rows)

    def _events(self) -> Table:
        log, (t, _, samples), events = self.log, self.log.ticks, []
        for row in [0, *np.flatnonzero(np.diff(samples["phase"])) + 1]:
            cause = log.name_of("Event", samples["cause"][row]).replace("_", " ")
            phase = log.name_of("Phase", samples["phase"][row])
            events.append((t[row], "phase", f"{phase} ({cause})" if cause else phase))
        levels = {number: name for name, number in LEVELS.items()}
        events += [
            (at, levels.get(m["level"], ""), m["message"]) for at, m in log.notes["messages"]
        ]
        said = self.ulog.messages if self.ulog else []
        events += [(at, "PX4", text) for at, text in said if t[0] <= at <= t[-1]]
        rows = [(f"{at - self.start:.3f} s", kind, text) for at, kind, text in sorted(events)]
        return Table(("Time", "Kind", "What"), rows)

    def _body(self) -> Iterator[Plot]:
        samples = self.motion.samples
        yield self._plot("Position", "m", *_pairs("xyz", self.motion.p_WB, self.wanted))
        yield self._plot("Distance from the reference", "mm", Line("body", self.error))
        yield self._plot("Speed", "m/s", Line("body", np.linalg.norm(samples["v_WB"], axis=1)))
        yield self._plot("Thrust", "of full", Line("commanded", samples["command"]["thrust"]))
        for axis, name in enumerate(_RATES):
            gyro = Line("gyro", samples["inputs"]["gyro"][:, axis])
            commanded = Line("commanded", samples["command"]["rates"][:, axis], GREY, dashed=True)
            yield self._plot(f"{name.title()} rate", "rad/s", gyro, commanded)

    def _arm(self) -> Iterator[Plot]:
        motion, sent = self.motion, self.motion.samples["command"]
        goals = np.degrees(np.column_stack([sent["joints"], sent["finger"]]))
        yield self._plot(
            "Joints", "degrees", *_pairs(SERVO_NAMES, np.degrees(motion.angles), goals)
        )
        yield self._plot(
            "Effort", "of the limit", *map(Line, SERVO_NAMES, motion.efforts.T, _COLOURS)
        )

    def _health(self) -> Iterator[Plot]:
        samples = self.motion.samples
        age = np.where(samples["located"], samples["pose_age"], np.nan)
        delay = Line("estimated delay", 1e3 * samples["mocap_delay"], ORANGE)
        yield self._plot("Motion capture", "ms", Line("since a good pose", 1e3 * age), delay)
        left = 100 * (1 - samples["inputs"]["autopilot"]["battery_used"])
        yield self._plot("Battery", "%", Line("left", left))
        yield self._plot("Thrust scale", "of nominal", Line("estimated", samples["thrust_scale"]))

    def _px4(self, ulog: AlignedULog) -> Iterator[Plot]:
        t, sent = self.motion.t, self.motion.samples["command"]["rates"]
        for axis, name in enumerate(_RATES):
            yield self._plot(
                f"{name.title()} rate in PX4",
                "rad/s",
                Line("measured", ulog.rate(t, axis)),
                Line("received", FRD[axis] * ulog.at(t, "vehicle_rates_setpoint", name), ORANGE),
                Line("sent", sent[:, axis], GREY, dashed=True),
            )
        motors = [ulog.at(t, "actuator_motors", f"control[{motor}]") for motor in range(4)]
        yield self._plot("Motors", "of full", *map(Line, "1234", motors, _COLOURS))
        yield self._plot("Voltage", "V", Line("battery", ulog.at(t, "battery_status", "voltage_v")))

    def _plot(self, title: str, unit: str, *lines: Line) -> Plot:
        return time_plot(title, unit, self.timeline, lines)


def _pairs(names: Any, measured: Array, wanted: Array) -> Iterator[Line]:
    for name, values, goals, colour in zip(names, measured.T, wanted.T, _COLOURS, strict=False):
        yield Line(name, values, colour)
        yield Line(f"{name} wanted", goals, colour, dashed=True)


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value)
