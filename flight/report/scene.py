"""An animated 3D scene of plain shapes and poses. World: z up, floor at z = 0; metres."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from common.records import Array
from common.rotations import IDENTITY
from common.vectors import ZERO, Vec3


class Solid(NamedTuple):
    """A shape in the frame of its body. A cylinder's axis is z."""

    form: Literal["box", "cylinder", "sphere", "capsule"]
    half_size: Vec3  # a capsule's radius is the first
    colour: Sequence[float]  # red, green and blue, from 0 to 1
    position: Vec3 = ZERO  # for a capsule, the centre of one end
    end: Vec3 = ZERO  # and of its other


class Body(NamedTuple):
    """Position and orientation (w, x, y, z) are each one value, or a row for each time."""

    solids: Sequence[Solid]
    position: ArrayLike = ZERO
    orientation: ArrayLike = IDENTITY


class Trail(NamedTuple):
    name: str
    points: Array  # a row for each time
    colour: str  # as #rrggbb
    grows: bool = False  # drawn only as far as the time shown


class View(NamedTuple):
    """A camera, which the reader can turn and zoom. All of a scene's views play side by side."""

    name: str
    target: ArrayLike  # one point, or a row for each time
    radius: float  # of the ball about the target that stays in sight
    bearing: float  # rad from world x, of the camera as seen from the target
    elevation: float


class Scene(NamedTuple):
    t: Array  # s, rising
    bodies: Sequence[Body]
    trails: Sequence[Trail]
    views: Sequence[View]
    floor: tuple[Vec3, Vec3]  # its least and greatest corner
    marks: Sequence[tuple[str, float]] = ()  # instants to jump to, near which playback slows

    @property
    def grid(self) -> int:
        """The spacing of the floor's lines: a power of ten that leaves at most a hundred a side."""
        return 10 ** max(math.ceil(math.log10(math.dist(*self.floor))) - 2, 0)

    def to_json(self) -> dict[str, Any]:
        return {
            "t": np.round(self.t, 4),
            "bodies": [
                {
                    "solids": [solid._asdict() for solid in body.solids],
                    "position": _rows(body.position),
                    "orientation": _rows(body.orientation),
                }
                for body in self.bodies
            ],
            "trails": [trail._asdict() | {"points": _rows(trail.points)} for trail in self.trails],
            "views": [view._asdict() | {"target": _rows(view.target)} for view in self.views],
            "floor": self.floor,
            "grid": self.grid,
            "marks": self.marks,
        }


def _rows(values: ArrayLike) -> Array:
    return np.round(np.atleast_2d(values), 4)
