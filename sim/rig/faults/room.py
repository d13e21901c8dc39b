"""Faults of the object and the room."""

from common.vectors import clamp, scale
from sim.rig.bench import Bench, Script
from sim.rig.faults.catalogue import Moment, fault


@fault(Moment.IN_FLIGHT, "object")
def object_missing(bench: Bench) -> None:
    bench.world.remove_object(bench.world.targets[0])


@fault(Moment.IN_FLIGHT, "object")
def object_snagged(bench: Bench) -> None:
    bench.world.snag_object(bench.world.targets[0])


@fault(Moment.IN_FLIGHT)
def geofence(bench: Bench) -> Script:
    """A rope drags the vehicle at 1.5 m/s to the nearest wall, and slackens there."""
    world, room = bench.world, bench.world.mission.room

    def gap(wall: tuple[int, float]) -> float:
        axis, sign = wall
        return sign * ((room.max if sign > 0 else room.min)[axis] - world.plant.p_WB[axis])

    axis, sign = wall = min(((axis, sign) for axis in (0, 1) for sign in (-1.0, 1.0)), key=gap)
    outward = sign * (axis == 0), sign * (axis == 1), 0.0
    pull, gives_up = 0.0, bench.now + 5.0
    while gap(wall) > 0.1 and bench.now < gives_up and not world.contacts.standing:
        shortfall = 1.5 - sign * world.plant.v_WB[axis]
        pull = clamp(pull + 0.3 * shortfall, 0.0, 30.0)
        world.push(scale(max(pull + 10.0 * shortfall, 0.0), outward))
        yield 0.0
    for step in reversed(range(10)):
        world.push(scale(pull * step / 10, outward))
        yield 0.05
