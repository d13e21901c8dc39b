"""Watches a grasp for contact, lift and hold, as docs/benchmarks.md defines them."""

import math

from common.kernel import inlined
from sim.plant import Plant
from sim.tasks.watch import Watch

LIFT_HEIGHT = 0.05  # m
HOLD_GAP = 0.02  # s; a held object's contacts may open for a step or two


@inlined
def watch_grasp(watch: Watch, plant: Plant, now: float) -> None:
    """It is done once the object has been lifted."""
    if plant.fingers_on_object < 2:
        return
    if not watch.contact:
        watch.contact, watch.contact_speed = True, math.hypot(plant.v_WB[0], plant.v_WB[1])
    watch.done |= plant.p_WO[2] - watch.resting_height >= LIFT_HEIGHT
    watch.last_held = now
