"""What the Router is given, and what it gives back."""

from typing import NamedTuple

from common.vectors import vec
from flight.reference import Reference
from planner.carts import Carts
from planner.mission import Mission, Object
from planner.pursuit import Pursuit
from planner.trajectory import StartState, Trajectory


class Scene(NamedTuple):
    """A mission's room as it is now."""

    mission: Mission
    carrying: Object | None = None  # and so not among the mission's objects
    carts: Carts | None = None  # by default, those that roll in the mission
    tracked: frozenset[str] = frozenset()  # objects that are where motion capture sees them


class Leg(NamedTuple):
    reference: Reference
    trajectory: Trajectory
    mission: Mission  # with its objects where they were taken to be
    pursuit: Pursuit | None = None  # of a manoeuvre, for replanning it

    @property
    def end(self) -> StartState:
        at = self.trajectory.sample(self.trajectory.duration)
        return StartState(vec(at.position.tolist()), yaw=float(at.yaw))
