"""Keeps a trajectory in flight aimed at an object that moves, or turns out to be elsewhere."""

import math
from bisect import bisect_right
from dataclasses import replace as with_fields

from msgspec.structs import replace

from common.errors import InputError
from common.vectors import Vec3, add_scaled
from common.vehicle import Vehicle
from planner.carts import Carts, find_carts, obstacles_with, timeless_room
from planner.itinerary import stages
from planner.mission import Mission, Object
from planner.planning import Planner
from planner.scenery import SWEEP_TIME, with_steps
from planner.solids import build_solids, first_support
from planner.steps import GraspStep
from planner.trajectory import Refused, Trajectory, joined
from planner.warm_start import WarmStart

PERIOD = 0.04  # s between looks at the object
LEAD = 0.12  # s ahead at which a new plan takes over: the controller reads about this far
WORTH_REPLANNING = 0.002  # m by which the grasp would miss

_COMMITTED = 0.3  # s before the grasp, after which only the fingers can make up an error
_SETTLED = 0.5  # s after the step before, until which that one still shapes the flight
_WITHIN_GRASP = 0.008  # m; the fingers take in this much, so a failed replan need not stop it
_CLOSE = 0.04  # m; the old trajectory is a good seed for a change this small


class Pursuit:
    """`trajectory` always begins with the mission, and a replan leaves what is past unchanged.

    It is plain data, so that it can go to a planner in another process and come back changed.
    `carts` are by default those that roll in the mission.
    """

    def __init__(
        self, vehicle: Vehicle, mission: Mission, trajectory: Trajectory, carts: Carts | None = None
    ) -> None:
        self.mission, self.trajectory, self.replans_ms = mission, trajectory, list[float]()
        self.stages = stages(mission, vehicle)
        # Both are as they were when the mission began, if their motion has been steady.
        self._carts = find_carts(mission) if carts is None else dict(carts)
        self._expected = {
            index: stage.standing[stage.step.object]
            for index, stage in enumerate(self.stages)
            if isinstance(stage.step, GraspStep)
        }

    def quarry(self, t: float) -> str | None:
        """Return the object that a replan at this time of the trajectory could still aim at."""
        events, index = self.trajectory.events, self._next_step(t)
        since = events[index - 1].t + _SETTLED if index else 0.0
        if index in self._expected and since <= t + LEAD <= events[index].t - _COMMITTED:
            return self._expected[index].name
        return None

    def target(self, index: int) -> Object:
        """Return a grasp's object where the trajectory meets it."""
        return self._expected[index].after(self.trajectory.events[index].t)

    def miss(self, t: float, position: Vec3, velocity: Vec3) -> float:
        """Return by how far the trajectory would miss `quarry(t)`, if that is here now."""
        index = self._next_step(t)
        there = add_scaled(position, self.trajectory.events[index].t - t, velocity)
        return math.dist(there, self.target(index).center)

    def update(
        self, planner: Planner, t: float, position: Vec3, velocity: Vec3, budget_ms: float | None
    ) -> bool:
        """Take in where `quarry(t)` is now, and return whether `trajectory` has changed.

        Raises Refused if the old plan would miss and there is no new one: the vehicle must stop.
        """
        if (miss := self.miss(t, position, velocity)) < WORTH_REPLANNING:
            return False
        index, begins = self._next_step(t), t + LEAD
        center, carts = add_scaled(position, -t, velocity), dict(self._carts)
        seen = replace(self._expected[index], center=center, velocity=velocity)
        if seen.name in carts and seen.name not in self._taken(index):
            carts[seen.name] = carts.pop(seen.name).under(seen)  # last, to overrule other riders
        start = self.trajectory.state_at(begins)
        warm = WarmStart(self.trajectory, begins, index, miss < _CLOSE)
        try:
            remainder = self._remainder(index, seen, carts, begins, start.position)
            check_borne(remainder, seen.name)
            rest = planner.plan(remainder, budget_ms, start, warm)
        except (Refused, InputError) as error:
            rest = Trajectory(str(error))
        self.replans_ms.append(rest.planning_ms)
        if rest.reason is not None:
            self.do_without(t, miss, rest.reason)
            return False
        whole = joined([self.trajectory.until(begins), rest])
        self.trajectory = with_fields(
            self.trajectory,
            durations=whole.durations,
            coefficients=whole.coefficients,
            events=whole.events,
            windows=rest.windows,
        )
        self._expected[index], self._carts = seen, carts
        return True

    def do_without(self, t: float, miss: float, reason: str) -> None:
        """There is no new plan. Raise Refused, unless the old one will do."""
        if not miss < _WITHIN_GRASP:
            raise Refused(
                f"{self.quarry(t)!r} has moved {miss:.3f} m, and cannot be followed: {reason}"
            )

    def carts_at(self, t: float) -> Carts:
        return self._rolled(self._carts, t)

    def room_for_stops(self, t: float, index: int | None = None) -> Mission:
        """Return what a vehicle must keep clear of, if it stops from `t` on before a step."""
        index = self._next_step(t) if index is None else index
        objects = self._standing(index, self._expected.get(index), t)
        return timeless_room(self.mission, self.carts_at(t), objects)

    def _next_step(self, t: float) -> int:
        return bisect_right(self.trajectory.events, t + LEAD, key=lambda event: event.t)

    def _taken(self, index: int) -> dict[str, float]:
        """Return when each object was first grasped, before this step."""
        grasps = reversed([entry for entry in self._expected.items() if entry[0] < index])
        return {item.name: self.trajectory.events[step].t for step, item in grasps}

    def _rolled(self, carts: Carts, t: float) -> Carts:
        """A cart is known only through its rider, so it is left where that was taken."""
        taken = self._taken(len(self.stages))
        return {name: cart.after(min(t, taken.get(name, t))) for name, cart in carts.items()}

    def _standing(self, index: int, seen: Object | None, t: float) -> tuple[Object, ...]:
        standing = self.stages[index].standing | ({seen.name: seen} if seen else {})
        return tuple(item.after(t) for item in standing.values())

    def _remainder(
        self, index: int, seen: Object, carts: Carts, begins: float, start: Vec3
    ) -> Mission:
        """Return the mission from this step on, in the world as it will be at `begins`."""
        mission, taken = self.mission, self._taken(index)
        ahead = self.trajectory.duration - min(taken.values(), default=0.0) + SWEEP_TIME
        return with_steps(
            mission,
            mission.steps[index:],
            start=start,
            obstacles=obstacles_with(mission, self._rolled(carts, begins), taken, ahead),
            objects=self._standing(index, seen, begins),
        )


def check_borne(mission: Mission, name: str) -> None:
    """An object that is seen in mid-air is in someone's hand, or on something unknown."""
    item = mission.objects[mission.object_index(name)]
    if (
        first_support(build_solids(None, [*mission.obstacles, *mission.objects]), item.underside)
        < 0
    ):
        where = ", ".join(f"{x:.2f}" for x in item.center)
        raise Refused(
            f"{name!r} is at [{where}], where it stands on nothing that the mission lists; put it "
            "back, list what bears it, or give it a velocity if that is a cart"
        )
