"""Seeds a replan from the trajectory that it replaces."""

from typing import NamedTuple

import numpy as np

from common.records import Array
from planner.motion import FREE_AXES
from planner.problem import Problem
from planner.trajectory import Trajectory

_SHORTEST_SEGMENT = 0.15  # s; one that has nearly been flown is merged into the next


class WarmStart(NamedTuple):
    """The step being approached is the first of the new mission."""

    previous: Trajectory
    begins: float  # s into it, where the new trajectory takes over
    step: int  # which of its events is that step
    close: bool  # the step has moved so little that the old waypoints will do

    @property
    def yaw(self) -> float:
        """The yaw at the step, which is kept so that the vehicle does not dither."""
        return float(self.previous.sample(self.previous.events[self.step].t).yaw)

    def knots(self) -> tuple[Array, Array]:
        """Return the times of the old knots up to the step's, and of those after it."""
        times, event = self.previous.durations.cumsum(), self.previous.events[self.step].t + 1e-9
        return times[(times > self.begins + _SHORTEST_SEGMENT) & (times < event)], times[
            times > event
        ]

    def seed(self, problem: Problem) -> Array:
        before, after = self.knots()
        count = problem.setup.segments - len(before)
        if len(after) != count:
            last = after[min(count, len(after)) - 1]
            after = np.linspace(before[-1], last, count + 1)[1:]
        times = np.concatenate([[self.begins], before, after])
        old = self.previous.sample(times[1:-1])
        return _variables(np.hstack([old.position, old.arm]), np.diff(times))


def resumed_seed(problem: Problem, solved: Trajectory) -> Array | None:
    """Return the variables of an earlier solution to the same window, if they still fit it."""
    if len(solved.durations) != problem.setup.segments:
        return None
    return _variables(solved.coefficients[1:, 0, :FREE_AXES], solved.durations)


def _variables(waypoints: Array, durations: Array) -> Array:
    return np.append(waypoints, np.log(durations))
