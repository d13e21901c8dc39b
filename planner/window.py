"""A mission is planned in windows, so that the work grows in proportion to its length.

Each runs from the end of the last, through one step, to a hover where the next step happens, and
only its part up to just after the step is kept. The flight never stops, yet each kept part has a
way on. Via steps that lie close together share a window. A long leg is crossed in cruising windows,
which have no step: each aims at a hover some way ahead, and its first half is kept.
"""

from dataclasses import replace
from typing import NamedTuple

from common.vectors import Vec3
from planner.itinerary import Stage
from planner.problem import Bounds, Problem
from planner.routing import Route
from planner.scenery import Scenery
from planner.solids import Thing
from planner.trajectory import Trajectory


class Course(NamedTuple):
    """What all the windows of one mission share."""

    stages: list[Stage]
    scenery: Scenery
    limits: Bounds


class Window(NamedTuple):
    problem: Problem
    steps: range  # of the mission, whose tasks end the problem's table
    kept: int  # how many of them are final
    is_last: bool
    things: list[Thing]  # what each solid after the room stands for
    routes: tuple[Route, Route]  # to its first step, and on from its last
    began: float  # s into the mission
    ends_short: bool  # its hover lies along a long leg, and not where the next step happens
    marks: tuple[Vec3, ...] = ()  # if it cruises: its own hover, then those of the cruises to come

    def kept_part(self, trajectory: Trajectory) -> Trajectory:
        """Return what will be flown of a trajectory for this window, with its own steps' events."""
        if carried_over := len(trajectory.events) - len(self.steps):
            trajectory = replace(trajectory, events=trajectory.events[carried_over:])
        if self.is_last:
            return trajectory
        setup = self.problem.setup
        settled = sum(trajectory.durations[: setup.kept_knot].tolist()) + setup.kept_after
        return trajectory.until(min(trajectory.duration, settled))
