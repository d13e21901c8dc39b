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
from planner.fingerprint import check_fingerprint, fingerprint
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

# What tells vehicles apart. A fit may move thrust, lag, drag and delays far, and a
# recalibration the legs' bearings and the tool point.
_BUILD = (
    "body.mass",
    "body.radius",
    "rotors.position",
    "arm.base_radius",
    "arm.platform_radius",
    "arm.upper_arm",
    "arm.rod",
    "gripper.finger_deg",
    "gripper.finger_length",
    "gripper.opening",
)

Key = tuple[str, int]  # the log's name, and the grasp's number in it


class Grasp(NamedTuple):
    key: Key
    outcome: str  # as the service saw it
    label: str
    mission: Mission
    trajectory: Trajectory

    @property
    def is_whole_mission(self) -> bool:
        return len(self.mission.steps) == 1


def read_logs(paths: Iterable[Path], vehicle: Vehicle | None = None) -> Iterator[Log]:
    """A folder stands for the logs in it. Logs go by their names, so a copy is read once.

    Given a vehicle, refuse a log that another one flew.
    """
    files = {file.name: file for p in paths for file in (logs_in(p) if p.is_dir() else [p])}
    if not files:
        raise InputError("no flight logs there; fetch them with `deploy pull-logs`")
    skipped = 0
    for file in files.values():
        try:
            _ = (log := read_log(file)).ticks
        except InputError:  # a power cut can leave an empty log among the others
            if len(files) == 1:
                raise
            say(f"Skipping {file}, which holds no flight that this Osprey can read")
            skipped += 1
            continue
        if vehicle:
            _require_flown_by(vehicle, log)
        if not log.finished:
            say(f"{file} is cut off or damaged; using only what comes before that")
        yield log
    if skipped == len(files):
        raise InputError(f"none of the {skipped} logs can be read; fetch them again, or fly more")


def _require_flown_by(vehicle: Vehicle, log: Log) -> None:
    """Allow what a bundle allows for a recalibration."""
    flown, given = fingerprint(log.last("setup").get("vehicle", {})), fingerprint(vehicle)
    for key in filter(flown.__contains__, _BUILD):
        try:
            check_fingerprint({key: flown[key]}, vehicle)
        except InputError:
            then, now = (", ".join(f"{x:g}" for x in values[key]) for values in (flown, given))
            raise InputError(
                f"{log.path} was flown by another vehicle: its {key} is {then}, not {now}; "
                "leave that log out, or name its vehicle's file with --vehicle"
            ) from None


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
        if grasp.label != EXCLUDE and grasp.is_whole_mission:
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
