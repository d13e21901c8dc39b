"""Watches the vehicle pass a gate. Its wall is solid, so any way past it leads through the slot."""

from common.kernel import inlined
from common.vectors import Vec3, dot, sub, vec
from planner.steps import WALL_THICKNESS, GateStep
from sim.plant import Plant
from sim.tasks.watch import Watch


def wall_boxes(step: GateStep, reach: float) -> list[tuple[Vec3, Vec3]]:
    """Return the centre and half size of four boxes round the slot, in the gate's own axes."""
    t, (wide, high) = WALL_THICKNESS / 2, (size / 2 for size in step.size)
    boxes = []
    for side in (-1.0, 1.0):
        boxes.append(((0.0, side * (wide + reach / 2), 0.0), (t, reach / 2, high + reach)))
        boxes.append(((0.0, 0.0, side * (high + reach / 2)), (t, wide, reach / 2)))
    return boxes


@inlined
def watch_gate(watch: Watch, plant: Plant) -> None:
    """`extent` is the way through."""
    beyond = dot(sub(vec(plant.p_WB), vec(watch.point)), vec(watch.extent))
    watch.entered |= beyond < 0.0
    watch.done = watch.entered and beyond > 0.0
