"""Watches a throw for release, full entry and retention."""

import math

from common.kernel import inlined
from common.vectors import Vec3, sub, vec
from planner.mission import Object
from planner.steps import BIN_THICKNESS, ThrowStep
from sim.tasks.watch import Watch


def throw_extent(step: ThrowStep, item: Object) -> Vec3:
    """Half the opening, how far under it the object's centre is once wholly in, and the range."""
    return step.opening / 2, min(max(item.size) / 2, step.depth / 2), step.min_range


def bin_boxes(step: ThrowStep) -> list[tuple[Vec3, Vec3]]:
    """Return the centre and half size of each side and of the bottom, from the opening's centre."""
    t, half, deep = BIN_THICKNESS / 2, step.opening / 2, step.depth / 2
    boxes = [((0.0, 0.0, -step.depth - t), (half + 2 * t, half + 2 * t, t))]
    for side in (-half - t, half + t):
        boxes += [
            ((side, 0.0, -deep), (t, half + 2 * t, deep)),
            ((0.0, side, -deep), (half, t, deep)),
        ]
    return boxes


@inlined
def watch_release(watch: Watch, p_WO: Vec3) -> None:
    """Call it for as long as a finger touches the object."""
    x, y, _ = sub(p_WO, vec(watch.point))
    watch.released_well = math.hypot(x, y) >= watch.extent[2]


@inlined
def watch_thrown(watch: Watch, p_WO: Vec3) -> None:
    x, y, z = sub(p_WO, vec(watch.point))
    inside = max(abs(x), abs(y)) < watch.extent[0] and z < -watch.extent[1]
    watch.entered |= inside
    watch.done = inside and watch.released_well
