"""Watches a grasp for contact, lift and hold, as docs/benchmarks.md defines them."""

import math

from common.kernel import inlined
from common.records import Record
from sim.plant import Plant

LIFT_HEIGHT = 0.05  # m
HOLD_GAP = 0.02  # s; a held object's contacts may open for a step or two


class GraspWatch(Record):
    resting_height: float
    contact: bool
    lift: bool
    contact_time: float
    contact_speed: float  # the body's, horizontally
    last_held: float


@inlined
def watch_grasp(watch: GraspWatch, plant: Plant, now: float) -> None:
    if plant.fingers_on_object < 2:
        return
    if not watch.contact:
        watch.contact, watch.contact_time = True, now
        watch.contact_speed = math.hypot(plant.v_WB[0], plant.v_WB[1])
    watch.lift |= plant.p_WO[2] - watch.resting_height >= LIFT_HEIGHT
    watch.last_held = now
