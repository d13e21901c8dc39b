"""A safety pilot, who sees the true state and has only the sticks."""

import math

from msgspec.structs import replace

from common.rotations import about_z, unrotate, yaw_of
from common.vectors import ZERO, Vec3, add_scaled, clamp, scale, shortened, sub
from flight.px4.standin.autopilot import PITCH_CHANNEL, ROLL_CHANNEL, THROTTLE_CHANNEL
from sim.rig.bench import Bench, Script
from sim.rig.world import parking_place

_LANDING_MARGIN = 0.8  # m round the propellers
_NEAR_ENOUGH = 0.5  # m
_LOOK_AHEAD = 1.0  # s
_GLANCE = 0.05  # s


def take_over(bench: Bench) -> Script:
    """Flick a stick, go back up to the height of `start`, find clear floor, and land on it."""
    world = bench.world

    def move_sticks(sticks: Vec3) -> None:
        forward, left, up = sticks
        bench.radio.sticks |= {PITCH_CHANNEL: forward, ROLL_CHANNEL: -left, THROTTLE_CHANNEL: up}

    def climb() -> float:
        p_WB, _, v_WB = world.state()
        return clamp(3.0 * (world.mission.start[2] - p_WB[2] - 0.3 * v_WB[2]), 0.0, 1.0)

    for left in (0.5, -0.5, *[0.0] * 28):
        move_sticks((0.0, left, climb()))
        yield _GLANCE
    here = replace(world.mission, start=tuple(world.state()[0]))
    spot = parking_place(here, world.vehicle, _LANDING_MARGIN)
    while bench.wire.armed:
        p_WB, q_WB, v_WB = world.state()
        x, y, _ = sub(spot, add_scaled(p_WB, _LOOK_AHEAD, v_WB))
        if math.hypot(x, y) < _NEAR_ENOUGH and math.hypot(*v_WB) < 0.4:
            break
        forward, left, _ = unrotate(about_z(yaw_of(q_WB)), shortened(scale(0.5, (x, y, 0.0)), 0.4))
        move_sticks((forward, left, climb()))
        yield _GLANCE
    move_sticks((0.0, 0.0, -0.9))
    while bench.wire.armed:
        yield _GLANCE
    move_sticks(ZERO)
