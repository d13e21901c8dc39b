"""Keeps a trajectory in flight aimed at an object that moves, or turns out to be elsewhere."""

import math
from bisect import bisect_right
from dataclasses import replace as with_fields

from msgspec.structs import replace

from common.errors import InputError
from common.vectors import Vec3, add_scaled, sub
from planner.itinerary import stages
from planner.mission import Mission, Object
from planner.planning import Planner
from planner.scenery import with_steps
from planner.solids import build_solids, first_support
from planner.steps import GraspStep
from planner.trajectory import Refused, Trajectory, joined
from planner.warm_start import WarmStart

PERIOD = 0.04  # s between looks at the object
LEAD = 0.12  # s ahead at which a new plan takes over: the controller reads about this far

_COMMITTED = 0.3  # s before the grasp, after which only the fingers can make up an error
_SETTLED = 0.5  # s after the step before, until which that one still shapes the flight
_WORTH_REPLANNING = 0.002  # m by which the grasp would miss
_WITHIN_GRASP = 0.008  # m; the fingers take in this much, so a failed replan need not stop it
_CLOSE = 0.04  # m; the old trajectory is a good seed for a change this small


class Pursuit:
    """`trajectory` always begins with the mission, and a replan leaves what is past unchanged."""

    def __init__(self, planner: Planner, mission: Mission, trajectory: Trajectory) -> None:
        self.trajectory, self.replans_ms = trajectory, list[float]()
        self._planner, self._mission = planner, mission
        self._stages = stages(mission, planner.vehicle)
        # By step: where the plan expects its object when the mission begins, and its velocity.
        self._expected = {i: stage.item for i, stage in enumerate(self._stages)}

    def quarry(self, t: float) -> str | None:
        """Return the object that a replan at this time of the trajectory could still aim at."""
        events, index = self.trajectory.events, self._next_step(t)
        step, since = self._stages[index].step, events[index - 1].t + _SETTLED if index else 0.0
        if isinstance(step, GraspStep) and since <= t + LEAD <= events[index].t - _COMMITTED:
            return step.object
        return None

    def update(self, t: float, position: Vec3, velocity: Vec3, budget_ms: float | None) -> bool:
        """Take in where `quarry(t)` is now, and return whether `trajectory` has changed.

        Raises Refused if the old plan would miss and there is no new one: the vehicle must stop.
        """
        index, begins = self._next_step(t), t + LEAD
        expected, at = self._expected[index], self.trajectory.events[index].t
        assert expected is not None
        seen = replace(expected, center=add_scaled(position, -t, velocity), velocity=velocity)
        miss = math.dist(seen.after(at).center, expected.after(at).center)
        if miss < _WORTH_REPLANNING:
            return False
        start = self.trajectory.state_at(begins)
        warm = WarmStart(self.trajectory, begins, index, miss < _CLOSE)
        try:
            remainder = self._remainder(index, seen, begins, start.position)
            rest = self._planner.plan(remainder, budget_ms, start, warm)
        except InputError as error:
            rest = Trajectory(str(error))
        self.replans_ms.append(rest.planning_ms)
        if not rest.ok:
            if miss < _WITHIN_GRASP:
                return False
            raise Refused(
                f"{seen.name!r} has moved {miss:.3f} m, and cannot be followed: {rest.reason}"
            )
        whole = joined([self.trajectory.until(begins), rest])
        self.trajectory = with_fields(
            self.trajectory,
            durations=whole.durations,
            coefficients=whole.coefficients,
            events=whole.events,
        )
        self._expected[index] = seen
        return True

    def _next_step(self, t: float) -> int:
        return bisect_right(self.trajectory.events, t + LEAD, key=lambda event: event.t)

    def _remainder(self, index: int, seen: Object, begins: float, start: Vec3) -> Mission:
        """Return the mission from this step on, in the world as it will be at `begins`."""
        mission, standing = self._mission, self._stages[index].standing
        obstacles = list(mission.obstacles)
        for item in mission.objects:
            if any(item.velocity):
                cart = first_support(build_solids(None, mission.obstacles), item.underside) - 1
                now = (seen if item.name == seen.name else item).after(begins).center
                if cart >= 0:
                    center = add_scaled(mission.obstacles[cart].center, 1.0, sub(now, item.center))
                    obstacles[cart] = replace(obstacles[cart], center=center)
        return with_steps(
            mission,
            mission.steps[index:],
            start=start,
            obstacles=tuple(obstacles),
            objects=tuple(item.after(begins) for item in (standing | {seen.name: seen}).values()),
        )
