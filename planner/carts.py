"""Obstacles that roll: those under an object to which the mission gives a velocity."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from common.rotations import turned
from common.vectors import ZERO, Vec3, add, add_scaled, norm, sub, unit
from planner.mission import Mission, Object, Obstacle
from planner.scenery import with_steps
from planner.solids import build_solids, first_support


class Cart(NamedTuple):
    number: int  # among the mission's obstacles, from 0
    obstacle: Obstacle
    rider: Object  # where it stands on the obstacle, or would if it had not been taken
    rolls: Vec3  # its velocity when it last had one, which it may take up again

    def under(self, seen: Object) -> "Cart":
        """Return it where it must be, for its rider to be seen so."""
        x, y, _ = sub(seen.center, self.rider.center)
        obstacle = replace(self.obstacle, center=add(self.obstacle.center, (x, y, 0.0)))
        return Cart(
            self.number, obstacle, seen, seen.velocity if any(seen.velocity) else self.rolls
        )

    def after(self, seconds: float) -> "Cart":
        return self.under(self.rider.after(seconds))

    def lane(self, length: float) -> Obstacle:
        """Return all that it and its rider pass through as it rolls this far."""
        cart, ahead = self.obstacle, unit(self.rolls)
        yaw = math.radians(cart.yaw_deg)
        cos, sin, _ = map(abs, turned(ahead, math.cos(yaw), -math.sin(yaw)))
        x, y, height = cart.size
        if cart.shape == "box":
            x, y = cos * x + sin * y, sin * x + cos * y
        rider = self.rider.size[2]
        return Obstacle(
            center=add(add_scaled(cart.center, length / 2, ahead), (0.0, 0.0, rider / 2)),
            size=(x + length, y, height + rider),
            yaw_deg=math.degrees(math.atan2(ahead[1], ahead[0])),
            name=f"the lane of the cart under {self.rider.name!r}",
        )


Carts = dict[str, Cart]  # by the name of the rider


def find_carts(mission: Mission) -> Carts:
    carts = {}
    for item in mission.objects:
        if any(item.velocity):
            number = first_support(build_solids(None, mission.obstacles), item.underside) - 1
            if number >= 0:
                carts[item.name] = Cart(number, mission.obstacles[number], item, item.velocity)
    return carts


def obstacles_with(
    mission: Mission, carts: Carts, empty: Collection[str] = (), seconds: float = math.inf
) -> tuple[Obstacle, ...]:
    """Return the mission's obstacles, with its carts where these are.

    The planner moves a cart only with its rider. So an `empty` one fills its lane instead, for
    this long or to the wall.
    """
    obstacles, across = list(mission.obstacles), math.dist(mission.room.min, mission.room.max)
    # The empty ones first, as another rider may still be on the same cart.
    for name, cart in sorted(carts.items(), key=lambda entry: entry[0] not in empty):
        length = min(seconds * norm(cart.rolls), across)
        obstacles[cart.number] = cart.lane(length) if name in empty else cart.obstacle
    return tuple(obstacles)


def timeless_room(mission: Mission, carts: Carts, objects: Iterable[Object]) -> Mission:
    """Return a room without steps, in which a place that is clear stays clear."""
    still = tuple(replace(item, velocity=ZERO) for item in objects)
    return with_steps(mission, (), obstacles=obstacles_with(mission, carts, carts), objects=still)
