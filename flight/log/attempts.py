"""A log's grasp attempts as a table, one row each."""

import csv
import json
from pathlib import Path
from typing import Any

import numpy as np

from flight.log.motion import Motion
from flight.log.reader import Log
from flight.signals import TICK_PERIOD

_NEAR = 2 * TICK_PERIOD
_FIRST_COLUMNS = ("log", "attempt", "object", "outcome")
_FORMULA_SIGNS = ("=", "+", "-", "@", "\t", "\r")


def attempts(log: Log) -> list[dict[str, Any]]:
    """Return what the service noted, with the tool's offset and the speed at the planned grasp."""
    rows = []
    for _, noted in log.notes["attempt"]:
        row: dict[str, Any] = {"log": log.path.name}
        for key, value in (noted | _measured(log, noted)).items():
            is_vector = isinstance(value, list) and len(value) == 3
            row |= (
                {f"{key}_{a}": value[i] for i, a in enumerate("xyz")} if is_vector else {key: value}
            )
        rows.append(row)
    return rows


def ticks_near(log: Log, instant: float) -> slice:
    """Return the rows from which a grasp at that instant is measured."""
    return slice(*log.ticks.t.searchsorted([instant - _NEAR, instant + _NEAR]))


def write_csv(rows: list[dict[str, Any]], path: Path) -> None:
    columns = dict.fromkeys([*_FIRST_COLUMNS, *(key for row in rows for key in row)])
    with path.open("w", newline="", encoding="utf-8", errors="replace") as stream:
        writer = csv.DictWriter(stream, columns)
        writer.writeheader()
        writer.writerows({key: _cell(value) for key, value in row.items()} for row in rows)


def _measured(log: Log, noted: dict[str, Any]) -> dict[str, Any]:
    instant, target = noted.get("t"), noted.get("object_position")
    if instant is None or target is None:
        return {}
    near = ticks_near(log, instant)
    if near.start == near.stop:
        return {}
    motion = Motion(log, near)
    if np.isnan(motion.tool).any() or noted.get("serial") not in (None, *motion.samples["serial"]):
        return {}  # there was no estimate, or another plan was being flown
    tool = np.array([np.interp(instant, motion.t, axis) for axis in motion.tool.T])
    speed = np.interp(instant, motion.t, np.hypot(*motion.samples["v_WB"][:, :2].T))
    return {"tool_offset": np.round(tool - target, 5).tolist(), "speed": round(float(speed), 3)}


def _cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(_FORMULA_SIGNS):
        return f"'{value}"  # or a spreadsheet would run it
    return json.dumps(value) if isinstance(value, list | dict) else value
