"""The benchmark's scenes, asking no more than this vehicle can give."""

import math
from functools import partial
from itertools import islice

from msgspec.structs import replace

from common.errors import InputError
from common.vehicle import Vehicle
from planner.mission import Mission, TighterLimits
from planner.steps import GateStep, GraspStep, Step
from planner.tasks.gate import least_size
from planner.tasks.grasp import check_fits
from sim.suites import Stream, Suite, scene


def suite_scenes(vehicle: Vehicle, suite: Suite, count: int, stream: Stream) -> list[Mission]:
    """Scenes whose object the gripper cannot take are passed over, unless nearly all are so."""
    drawn = (scene(suite, index, 0, stream) for index in range(100 * count))
    fitting = list(islice(filter(partial(_can_grip, vehicle), drawn), count))
    if len(fitting) < count:
        raise InputError("the gripper can take hardly any training object; check [gripper]")
    return [within_limits(mission, vehicle) for mission in fitting]


def within_limits(mission: Mission, vehicle: Vehicle) -> Mission:
    """Ask no more than this vehicle can give."""
    asked, own = mission.limits, vehicle.limits
    limits = TighterLimits(
        tilt_rate=min(asked.tilt_rate or math.inf, own.tilt_rate),
        thrust_max=min(asked.thrust_max or math.inf, own.thrust_max),
    )
    steps = tuple(_within_reach(step, vehicle) for step in mission.steps)
    return replace(mission, limits=limits, steps=steps)


def _within_reach(step: Step, vehicle: Vehicle) -> Step:
    if isinstance(step, GraspStep):
        return replace(step, min_speed=min(step.min_speed, 0.8 * vehicle.limits.speed))
    if isinstance(step, GateStep):
        width, height = least_size(vehicle, None)
        if step.size[0] <= width or step.size[1] <= height:
            return replace(step, size=(width + 0.15, height + 0.04))
    return step


def _can_grip(vehicle: Vehicle, mission: Mission) -> bool:
    try:
        for item in mission.objects:
            check_fits(vehicle.gripper, item)
    except InputError:
        return False
    return True
