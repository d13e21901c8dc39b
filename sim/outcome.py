"""The verdict on a finished episode, as docs/benchmarks.md defines it."""

import math
from enum import StrEnum
from typing import Any, NamedTuple

from planner.mission import Mission
from sim.episode import Episode
from sim.plant import STEP
from sim.tasks.grasp import HOLD_GAP

GOAL_TOLERANCE = 0.1  # m
MAX_BRUSH_FORCE = 5.0  # N


class Failure(StrEnum):
    REFUSED = "no plan"
    DIVERGED = "physics diverged"
    COLLISION = "collision"
    FINGER_STRIKE = "finger struck the support"
    NO_CONTACT = "no contact"
    NOT_LIFTED = "not lifted"
    DROPPED = "dropped"
    MISSED_GOAL = "missed the goal"


class Outcome(NamedTuple):
    contact: bool = False
    lift: bool = False
    failure: Failure | None = None
    grasp_speed: float = math.nan  # the body's horizontal speed at first contact

    @property
    def complete(self) -> bool:
        return self.failure is None

    def to_json(self) -> dict[str, Any]:
        return {
            "contact": self.contact,
            "lift": self.lift,
            "complete": self.complete,
            "transfers": 0,  # no kind of step places an object yet
            "failure": self.failure,
            "grasp_speed": self.grasp_speed if self.contact else None,
        }

    def __str__(self) -> str:
        verdict = "complete" if self.complete else f"failed: {self.failure}"
        if not self.contact:
            return verdict
        return f"{verdict} (contact at {self.grasp_speed:.2f} m/s{', lifted' * self.lift})"


def judge(episode: Episode, mission: Mission, check_goal: bool = True) -> Outcome:
    watch, grasps = episode.grasp, bool(mission.steps)
    away = math.dist(episode.plant.p_WB, mission.goal) if check_goal else 0.0
    failures = {
        Failure.COLLISION: episode.struck,
        Failure.FINGER_STRIKE: episode.brush_force >= MAX_BRUSH_FORCE,
        Failure.NO_CONTACT: grasps and not watch.contact,
        Failure.NOT_LIFTED: grasps and not watch.lift,
        Failure.DROPPED: grasps and episode.step * STEP - watch.last_held > HOLD_GAP,
        Failure.MISSED_GOAL: not away <= GOAL_TOLERANCE,
    }
    return Outcome(
        contact=bool(watch.contact),
        lift=bool(watch.lift),
        failure=next((failure for failure, happened in failures.items() if happened), None),
        grasp_speed=float(watch.contact_speed) if watch.contact else math.nan,
    )
