"""Flight logs as labelled executions."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from common.cli import say
from common.errors import InputError, blaming
from common.lanes import WIDTH
from common.vehicle import Vehicle
from flight.log.quota import logs_in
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

Key = tuple[str, int]  # the log's name, and the grasp's number in it


class Grasp(NamedTuple):
    key: Key
    outcome: str  # as the service saw it
    label: str
    mission: Mission
    trajectory: Trajectory


def read_logs(paths: Iterable[Path]) -> Iterator[Log]:
    """A folder stands for the logs in it. Logs go by their names, so a copy is read once."""
    files = {file.name: file for p in paths for file in (logs_in(p) if p.is_dir() else [p])}
    if not files:
        raise InputError("no flight logs there; fetch them with `deploy pull-logs`")
    for file in files.values():
        try:
            _ = (log := read_log(file)).ticks
        except InputError:  # a power cut can leave an empty log among the others
            if len(files) == 1:
                raise
            say(f"Skipping {file}, which holds no flight that this Osprey can read")
        else:
            yield log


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
                    (log.path.name, number),
                    attempt["outcome"],
                    _LABEL_OF_OUTCOME.get(attempt["outcome"], EXCLUDE),
                    msgspec.convert(plan["mission"], Mission),
                    Trajectory(None, durations, coefficients),
                )


def flown_examples(vehicle: Vehicle, critic: Critic, grasps: Iterable[Grasp]) -> Examples:
    """Leave out what is excluded, and grasps for which the planner would not ask the critic."""
    formulator, features, labels = Formulator(vehicle), [], []
    for grasp in grasps:
        if grasp.label != EXCLUDE and len(grasp.mission.steps) == 1:
            with blaming(grasp.key[0]):
                problem = formulator.problem(grasp.mission, grasp.trajectory.state_at(0.0))
            as_planned = problem.setup.segments == len(grasp.trajectory.durations)
            if as_planned and problem.tasks[0].as_trained and critic.knows(problem.tasks[0]):
                features.append(features_of(problem, grasp.trajectory))
                labels.append(STAGES_OF[grasp.label])
    if not labels:
        raise InputError(
            "the logs hold no grasp to learn from; fly missions of one grasp, "
            "and see that their labels are not all `exclude`"
        )
    scenes = np.arange(len(labels))
    return Examples(np.array(features, np.float32), np.array(labels, np.float32), scenes)
