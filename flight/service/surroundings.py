"""The room that the vehicle is in: what a mission says of it, and what has happened since."""

from msgspec.structs import replace

from common.vectors import ZERO, dot, sub
from flight.legs import Scene
from flight.service.cockpit import Cockpit
from flight.service.messages import MANOEUVRE_NOTICE
from flight.service.sightings import UNSEEN
from flight.supervisor import Event
from planner.carts import Carts, obstacles_with, timeless_room
from planner.mission import Mission, Object
from planner.scenery import with_steps
from planner.trajectory import Refused

_SEEN_LATELY = 1.0  # s before a job began; an object may be hidden by the vehicle after that


class Surroundings:
    def __init__(
        self, cockpit: Cockpit, mission: Mission, carts: Carts, carrying: Object | None
    ) -> None:
        self.mission, self.carts = mission, carts
        self.carrying = carrying  # what is in the gripper, if that is closed
        self.taken: set[str] = set()  # objects that no longer stand where they began
        self._cockpit, self._sightings = cockpit, cockpit.sightings
        self._since = cockpit.now - _SEEN_LATELY

    def is_tracked(self, name: str) -> bool:
        return self._sightings.last_seen(name) >= self._since

    def locate(self, item: Object, at: float) -> Object:
        """Return an object to be flown at, as it will be then. Refuse one that may be anywhere."""
        seen = self._seen(item, at)
        hidden = self._cockpit.now - self._sightings.last_seen(item.name) > UNSEEN
        if hidden and any(seen.velocity):
            raise Refused(
                f"{item.name!r} moves, and mocap does not see it; "
                "give it a rigid body of that name, in view of the cameras"
            )
        return seen

    def is_cart_due(self) -> bool:
        """Whether the first moving object, if any, has rolled up to where the mission has it."""
        item = next((item for item in self.mission.objects if any(item.velocity)), None)
        if item is None:
            return True
        seen = self._seen(item, self._cockpit.now + MANOEUVRE_NOTICE)
        ahead = dot(sub(seen.center, item.center), item.velocity)
        return dot(seen.velocity, item.velocity) > 0.0 and ahead >= 0.0

    def at_rest(self) -> Scene:
        """Return the scene for a leg that has no steps."""
        carrying = self.carrying if self._cockpit.sample.gripping else None
        # What was let go as snagged may still lie between the fingers, and would bar every way.
        in_hand = carrying or self._cockpit.cause == Event.SNAGGED
        held, now = self.carrying.name if self.carrying and in_hand else None, self._cockpit.now
        objects = [self._seen(item, now) for item in self.mission.objects if item.name != held]
        self.carts |= self._carts_under([item for item in objects if self.is_tracked(item.name)])
        return Scene(timeless_room(self.mission, self.carts, objects), carrying)

    def for_manoeuvre(self, rehearsal: bool) -> Scene:
        """Return the scene as it will be when a manoeuvre that is planned now begins.

        A rehearsal has what moves where the mission says, for it may not have set off yet.
        """
        if self._cockpit.sample.gripping:  # so the mission has no steps
            return self.at_rest()
        mission, begins, objects = self.mission, self._cockpit.now + MANOEUVRE_NOTICE, []
        for item in mission.objects:
            if any(item.velocity):
                seen = self.locate(item, begins)
                objects.append(item if rehearsal else seen)
            else:  # if it is sliding, the flight will follow it
                objects.append(replace(self._seen(item, self._cockpit.now), velocity=ZERO))
        carts = self._carts_under(objects)
        obstacles = obstacles_with(mission, self.carts | carts, self.taken)
        seen_now = with_steps(mission, mission.steps, obstacles=obstacles, objects=tuple(objects))
        tracked = frozenset(item.name for item in objects if self.is_tracked(item.name))
        return Scene(seen_now, None, carts, tracked)

    def _seen(self, item: Object, at: float) -> Object:
        return self._sightings.locate(item, at) if self.is_tracked(item.name) else item

    def _carts_under(self, objects: list[Object]) -> Carts:
        riders = self.carts.keys() - self.taken
        return {
            item.name: self.carts[item.name].under(item) for item in objects if item.name in riders
        }
