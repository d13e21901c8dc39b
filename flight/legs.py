"""What the Router is given, and what it gives back."""

from typing import NamedTuple

from common.vectors import vec
from flight.reference import Reference
from planner.mission import Mission, Object
from planner.trajectory import StartState, Trajectory


class Scene(NamedTuple):
    """A mission's room as it is now."""

    mission: Mission
    carrying: Object | None = None  # and so not among the mission's objects


class Leg(NamedTuple):
    reference: Reference
    trajectory: Trajectory
    mission: Mission  # with its objects where they were taken to be

    @property
    def end(self) -> StartState:
        at = self.trajectory.sample(self.trajectory.duration)
        return StartState(vec(at.position.tolist()), yaw=float(at.yaw))
