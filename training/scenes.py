"""The benchmark's scenes, asking no more than a gentler vehicle than the benchmark's can give."""

import math

from msgspec.structs import replace

from common.vehicle import Vehicle
from planner.mission import Mission, TighterLimits
from planner.steps import GraspStep
from sim.suites import Stream, Suite, scene


def suite_scenes(vehicle: Vehicle, suite: Suite, count: int, stream: Stream) -> list[Mission]:
    return [within_limits(scene(suite, index, 0, stream), vehicle) for index in range(count)]


def within_limits(mission: Mission, vehicle: Vehicle) -> Mission:
    """Ask no more than a gentler vehicle than the benchmark's can give."""
    asked, own = mission.limits, vehicle.limits
    limits = TighterLimits(
        tilt_rate=min(asked.tilt_rate or math.inf, own.tilt_rate),
        thrust_max=min(asked.thrust_max or math.inf, own.thrust_max),
    )
    steps = tuple(
        replace(s, min_speed=min(s.min_speed, 0.8 * own.speed)) if isinstance(s, GraspStep) else s
        for s in mission.steps
    )
    return replace(mission, limits=limits, steps=steps)
