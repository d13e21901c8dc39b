"""Which rows of a batch's tensors are whose, and what it means to touch each prim."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from common.records import Array
from sim.geometry import ROLLING_FRICTION, Hinge, Layout, Link
from sim.physx.engine import Selection
from sim.physx.exchange import Role, Slot, Wiring
from sim.supports import FLOOR
from sim.usd.joints import SLIDES, joint_of
from sim.usd.paths import FLOOR_PATH, link_at, path_of
from sim.usd.stage import Environment


def bodies_of(layout: Layout) -> list[Link]:
    """Return what moves, in the order of its rows: frame, handled objects, the others, carts."""
    moving = {link.name: link for link in layout.scenery if link.joint != "fixed"}
    handled = [moving.pop(name) for name in layout.handled]
    return [layout.vehicle[0], *handled, *sorted(moving.values(), key=lambda k: k.joint != "free")]


def select(environments: Sequence[Environment]) -> tuple[Selection, Any]:
    """Return the prims to bind, and a `Slot` for each environment."""
    selection, slots = Selection([], [], []), []
    for number, (layout, _, origin) in enumerate(environments):
        frame, *others = bodies_of(layout)
        objects = [link for link in others if link.joint == "free"]
        slots.append(
            Slot.new(
                waiting=True,
                origin=origin,
                center_of_mass=frame.center_of_mass,
                frame=len(selection.bodies),
                sensors=len(selection.sensors),
                handled=len(layout.handled),
                objects=len(objects),
                may_brush_floor=FLOOR in layout.supports,
                sliding_factor=math.hypot(1.0, layout.finger_friction),
            )
        )
        selection.vehicles.append(path_of(number, frame.name))
        selection.bodies.extend(path_of(number, link.name) for link in (frame, *others))
        selection.sensors.extend(path_of(number, link.name) for link in layout.vehicle + objects)
    return selection, Slot.table(slots)


def wire(layouts: list[Layout], joint_names: list[str]) -> Wiring:
    """No actor is known yet: PhysX tells its number only once something touches it."""
    hinges = [joint_of(link) for link in layouts[0].vehicle if isinstance(link.joint, Hinge)]
    columns = [joint_names.index(name) for name in (*hinges[:3], *SLIDES, *hinges[3:])]
    inertias = [_least_inertia(link) for layout in layouts for link in bodies_of(layout)]
    none = np.zeros(0, np.int64)
    return Wiring(np.array(columns), none, none, np.array(inertias), ROLLING_FRICTION)


def with_actors(wiring: Wiring, layouts: list[Layout], actors: Array, paths: list[str]) -> Wiring:
    actors = np.concatenate([wiring.actors, actors])
    roles = np.array([*wiring.roles, *(_role(layouts, path) for path in paths)], np.int64)
    order = np.argsort(actors)
    return wiring._replace(actors=actors[order], roles=roles[order])


def _role(layouts: list[Layout], path: str) -> int:
    if path == FLOOR_PATH:
        return Role.FLOOR
    number, name = link_at(path)
    layout = layouts[number]
    if name in layout.handled:
        return layout.handled.index(name)
    if name.startswith("obstacle"):
        return Role.BRUSHABLE_OBSTACLE if name in layout.supports else Role.OBSTACLE
    return Role.BRUSHABLE_OBJECT if name in layout.supports else Role.OTHER


def _least_inertia(link: Link) -> float:
    """Return that of the largest sphere within it, with all its mass: no axis has less."""
    return 0.4 * link.mass * min(link.shapes[0].half_size) ** 2
