"""Flight logs as labelled executions, and the table in which a user corrects the labels."""

import csv
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from common.errors import InputError, blaming
from common.lanes import WIDTH
from common.rewriting import replace_text
from common.settings import choices
from common.vehicle import Vehicle
from flight.log.reader import Log, read_log
from planner.critic import Critic, features_of
from planner.formulate import Formulator
from planner.mission import Mission
from planner.motion import POWERS
from planner.trajectory import Trajectory
from training.executions import Examples

EXCLUDE = "exclude"
STAGES_OF = {  # contact, lift, complete
    "complete": (1, 1, 1),
    "dropped": (1, 1, 0),
    "touched": (1, 0, 0),
    "missed": (0, 0, 0),
}

# A snag or an abort says nothing about the plan.
_LABEL_OF_OUTCOME = {"held": "complete", "missed": "missed"}
_COLUMNS = ("log", "grasp", "outcome", "label")

Key = tuple[str, str]  # the log's name, and the grasp's number in it


class Grasp(NamedTuple):
    key: Key
    outcome: str  # as the service saw it
    mission: Mission
    trajectory: Trajectory

    def label(self, corrections: dict[Key, str]) -> str:
        return corrections.get(self.key, _LABEL_OF_OUTCOME.get(self.outcome, EXCLUDE))


def read_logs(paths: Iterable[Path]) -> Iterator[Log]:
    """A folder stands for the logs in it. A log given twice is read once."""
    files = [file for p in paths for file in (sorted(p.glob("*.mcap")) if p.is_dir() else [p])]
    if not files:
        raise InputError("no flight logs there; fetch them with `deploy pull-logs`")
    return map(read_log, dict.fromkeys(file.resolve() for file in files))


def grasps_in(logs: Iterable[Log]) -> Iterator[Grasp]:
    for log in logs:
        plans = {plan["serial"]: plan for _, plan in log.notes["plan"]}
        for number, (_, attempt) in enumerate(log.notes["attempt"], start=1):
            if plan := plans.get(attempt["serial"]):
                durations = np.array(plan["trajectory"]["durations"])
                logged = np.array(plan["trajectory"]["coefficients"]).transpose(0, 2, 1)
                coefficients = np.zeros((len(durations), POWERS, WIDTH))
                coefficients[..., : logged.shape[-1]] = logged
                yield Grasp(
                    (log.path.name, str(number)),
                    attempt["outcome"],
                    msgspec.convert(plan["mission"], Mission),
                    Trajectory(None, durations, coefficients),
                )


def read_labels(path: Path) -> dict[Key, str]:
    rows, valid = _read_rows(path), [*STAGES_OF, EXCLUDE]
    for line, row in enumerate(rows, start=2):
        if (label := row["label"]) not in valid:
            raise InputError(f"{path}, line {line}: label is {label!r}; {choices(label, valid)}")
    return {(row["log"], row["grasp"]): row["label"] for row in rows}


def extend_labels(path: Path, grasps: Iterable[Grasp]) -> int:
    """Add a row for each grasp that has none, and return how many. Other rows stay as they are."""
    rows = _read_rows(path) if path.exists() else []
    known = {(row["log"], row["grasp"]) for row in rows}
    new = [
        (*grasp.key, grasp.outcome, grasp.label({})) for grasp in grasps if grasp.key not in known
    ]
    table = io.StringIO()
    writer = csv.DictWriter(table, list(rows[0] if rows else _COLUMNS), lineterminator="\n")
    writer.writeheader()
    writer.writerows([*rows, *(dict(zip(_COLUMNS, row, strict=True)) for row in new)])
    replace_text(path, table.getvalue())
    return len(new)


def flown_examples(
    vehicle: Vehicle, critic: Critic, grasps: Iterable[Grasp], corrections: dict[Key, str]
) -> Examples:
    """Leave out what is excluded, and grasps for which the planner would not ask the critic."""
    formulator, features, labels = Formulator(vehicle), [], []
    for grasp in grasps:
        if (label := grasp.label(corrections)) != EXCLUDE and len(grasp.mission.steps) == 1:
            with blaming(grasp.key[0]):
                problem = formulator.problem(grasp.mission, grasp.trajectory.state_at(0.0))
            as_planned = problem.setup.segments == len(grasp.trajectory.durations)
            if as_planned and critic.knows(problem.tasks[0]):
                features.append(features_of(problem, grasp.trajectory))
                labels.append(STAGES_OF[label])
    if not labels:
        raise InputError(
            "the logs hold no grasp to learn from; fly missions of one grasp, "
            "and see that their labels are not all `exclude`"
        )
    scenes = np.arange(len(labels))
    return Examples(np.array(features, np.float32), np.array(labels, np.float32), scenes)


def _read_rows(path: Path) -> list[dict[str, str]]:
    try:
        reader = csv.DictReader(io.StringIO(path.read_text(encoding="utf-8-sig")), restval="")
        rows = list(reader)
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{path}: not a table; save it as CSV in UTF-8") from None
    if not set(_COLUMNS) <= set(reader.fieldnames or ()) or any(None in row for row in rows):
        raise InputError(f"{path}: expected the columns {', '.join(_COLUMNS)}, between commas")
    return rows
