"""Watches the tool or the body pass a waypoint."""

from common.kernel import inlined
from common.rotations import quat, rotate
from common.vectors import Vec3, add_scaled, norm, sub, vec
from common.vehicle import Vehicle
from planner.steps import ViaStep
from sim.plant import Plant
from sim.tasks.watch import Watch

TOOL_TOLERANCE, BODY_TOLERANCE = 0.03, 0.1  # m


def via_extent(step: ViaStep, vehicle: Vehicle) -> Vec3:
    """How near is near enough, 1 for the tool or 0 for the body, and the tool's drop."""
    return (TOOL_TOLERANCE, 1.0, vehicle.tool_drop) if step.tool else (BODY_TOLERANCE, 0.0, 0.0)


@inlined
def watch_via(watch: Watch, plant: Plant) -> None:
    hanging = rotate(quat(plant.q_WB), sub(vec(plant.e), (0.0, 0.0, watch.extent[2])))
    where = add_scaled(vec(plant.p_WB), watch.extent[1], hanging)
    watch.done = norm(sub(where, vec(watch.point))) <= watch.extent[0]
