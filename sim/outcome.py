"""The verdict on a finished episode, as docs/benchmarks.md defines it."""

import math
from enum import StrEnum
from typing import Any, NamedTuple

from planner.mission import Mission
from planner.tasks.task import Kind
from sim.episode import Episode
from sim.plant import STEP
from sim.tasks.grasp import HOLD_GAP
from sim.tasks.watch import Watch
from sim.watching import Watches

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
    MISPLACED = "not at its place"
    TOO_NEAR = "released too near the bin"
    MISSED_BIN = "missed the bin"
    BOUNCED_OUT = "bounced out of the bin"
    MISSED_VIA = "missed a via point"
    NOT_THROUGH = "did not pass the gate"
    STOPPED = "stopped, as a replan failed"
    MISSED_GOAL = "missed the goal"


class Outcome(NamedTuple):
    contact: bool = False
    lift: bool = False
    failure: Failure | None = None
    grasp_speed: float = math.nan  # the body's horizontal speed at first contact
    transfers: int = 0  # objects placed or thrown

    @property
    def complete(self) -> bool:
        return self.failure is None

    def to_json(self) -> dict[str, Any]:
        return {
            "contact": self.contact,
            "lift": self.lift,
            "complete": self.complete,
            "transfers": self.transfers,
            "failure": self.failure,
            "grasp_speed": self.grasp_speed if self.contact else None,
        }

    def __str__(self) -> str:
        verdict = "complete" if self.complete else f"failed: {self.failure}"
        if self.transfers:
            return f"{verdict} ({self.transfers} transferred)"
        if not self.contact:
            return verdict
        return f"{verdict} (contact at {self.grasp_speed:.2f} m/s{', lifted' * self.lift})"


def judge(episode: Episode, watches: Watches, mission: Mission, check_goal: bool = True) -> Outcome:
    """Contact and lift mean those of every grasp, and the speed is the first one's."""
    grasps, releases = list(watches.gripper)[::2], list(watches.gripper)[1::2]
    arrived = not check_goal or math.dist(episode.final_p_WB, mission.goal) <= GOAL_TOLERANCE
    failures = [
        Failure.COLLISION if episode.struck else None,
        Failure.FINGER_STRIKE if episode.brush_force >= MAX_BRUSH_FORCE else None,
        Failure.STOPPED if episode.inputs.hold else None,
        *map(_step_failure, [*watches.gripper, *watches.path]),
    ]
    if len(grasps) > len(releases) and episode.step * STEP - grasps[-1].last_held > HOLD_GAP:
        failures.append(Failure.DROPPED)
    return Outcome(
        contact=bool(grasps) and all(grasp.contact for grasp in grasps),
        lift=bool(grasps) and all(grasp.done for grasp in grasps),
        failure=next(filter(None, failures), None if arrived else Failure.MISSED_GOAL),
        grasp_speed=float(grasps[0].contact_speed) if grasps and grasps[0].contact else math.nan,
        transfers=sum(_step_failure(release) is None for release in releases),
    )


def _step_failure(watch: Watch) -> Failure | None:
    if watch.dropped:
        return Failure.DROPPED
    if watch.done:
        return None
    match Kind(watch.kind):
        case Kind.GRASP:
            return Failure.NOT_LIFTED if watch.contact else Failure.NO_CONTACT
        case Kind.PLACE:
            return Failure.MISPLACED
        case Kind.THROW if not watch.released_well:
            return Failure.TOO_NEAR
        case Kind.THROW:
            return Failure.BOUNCED_OUT if watch.entered else Failure.MISSED_BIN
        case Kind.VIA:
            return Failure.MISSED_VIA
        case Kind.GATE:
            return Failure.NOT_THROUGH
