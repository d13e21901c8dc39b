"""Watches an object that has been set down."""

from common.kernel import inlined
from common.vectors import Vec3, norm, sub, vec
from sim.tasks.watch import Watch

TOLERANCE = 0.03  # m


@inlined
def watch_placed(watch: Watch, p_WO: Vec3) -> None:
    watch.done = norm(sub(p_WO, vec(watch.point))) <= TOLERANCE
