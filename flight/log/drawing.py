"""A logged flight in 3D: the vehicle as the estimator and the servos saw it, in its mission."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from arm.kinematics import elbow
from common.records import Array
from common.rotations import about_z
from common.vectors import UP, ZERO, vec
from common.vehicle import QUADRANTS
from flight.log.motion import Motion
from flight.log.reader import Log
from flight.report.plots import BLUE, GREY, ORANGE
from flight.report.scene import Body, Scene, Solid, Trail, View

_FRAME, _ARM, _FINGER = (0.25, 0.28, 0.33), (0.75, 0.77, 0.8), (0.9, 0.52, 0.05)
_OBSTACLE, _OBJECT = (0.76, 0.68, 0.56), (0.8, 0.2, 0.22)
_THIN = 0.004  # m; the radius of a strut
_MARGIN = 1.0  # m of floor round the flight


def scene(log: Log, motion: Motion, wanted: Array, marks: Sequence[tuple[str, float]]) -> Scene:
    """Every one of `motion`'s ticks must have an estimate. Times count from the log's start."""
    low, high = motion.p_WB.min(axis=0), motion.p_WB.max(axis=0)
    low[2] = 0.0
    across = math.atan2(high[1] - low[1], high[0] - low[0]) - math.pi / 2
    views = [
        View("Whole flight", (low + high) / 2, 0.4 * math.dist(low, high) + 0.5, across, 0.4),
        View("Gripper", 0.6 * motion.tool + 0.4 * motion.p_WB, 0.28, across, 0.15),
    ]
    trails = [
        Trail("reference", np.where(np.isnan(wanted), motion.p_WB, wanted), GREY),
        Trail("body", motion.p_WB, BLUE, grows=True),
        Trail("tool", motion.tool, ORANGE, grows=True),
    ]
    floor = (low[0] - _MARGIN, low[1] - _MARGIN, 0.0), (high[0] + _MARGIN, high[1] + _MARGIN, 0.0)
    bodies = [*_vehicle(log.last("setup")["vehicle"], motion), *_surroundings(log)]
    return Scene(motion.t - log.ticks.t[0], bodies, trails, views, floor, marks)


def _vehicle(vehicle: dict[str, Any], motion: Motion) -> Iterator[Body]:
    body, arm, gripper = vehicle["body"], vehicle["arm"], vehicle["gripper"]
    (x, y), foot = vehicle["rotors"]["position"], body["foot"]
    disc, solids = min(x, y, abs(body["radius"] - math.hypot(x, y))), []
    for forward, left in QUADRANTS:
        hub, sole = (forward * x, left * y, 0.0), (forward * foot[0], left * foot[1], foot[2])
        solids.append(Solid("cylinder", (disc, disc, 0.002), _ARM, (*hub[:2], body["half_height"])))
        solids.append(Solid("capsule", (3 * _THIN,) * 3, _FRAME, ZERO, hub))
        solids.append(Solid("capsule", (_THIN,) * 3, _FRAME, hub, sole))
    attitude, base = motion.R_WB.as_quat(scalar_first=True), -arm["mount"] * np.array(UP)
    yield Body(solids, motion.p_WB, attitude)

    def in_world(p_D: Array) -> Array:
        return motion.p_WB + motion.R_WB.apply(base + p_D)

    platform = (arm["platform_radius"], arm["platform_radius"], _THIN)
    yield Body([Solid("cylinder", platform, _FRAME)], in_world(motion.e), attitude)
    spread = motion.angles[:, 3:]
    for leg in range(3):
        outward = _level(arm["leg_deg"][leg])
        rim, shoulder = arm["platform_radius"] * outward, in_world(arm["base_radius"] * outward)
        bent = in_world(
            rim + np.array([elbow(motion.delta, leg, a) for a in motion.angles[:, leg]])
        )
        yield _strut(shoulder, bent, _THIN, _FRAME)
        yield _strut(bent, in_world(motion.e + rim), _THIN / 2, _ARM)
        outward = _level(gripper["finger_deg"][leg])
        hinge, radius = motion.e + gripper["hinge_radius"] * outward, gripper["finger_width"] / 2
        along = np.sin(spread) * outward - np.cos(spread) * UP
        tip = hinge + (gripper["finger_length"] - radius) * along
        yield _strut(in_world(hinge), in_world(tip), radius, _FINGER)


def _level(bearing_deg: float) -> Array:
    return np.array([math.cos(math.radians(bearing_deg)), math.sin(math.radians(bearing_deg)), 0])


def _strut(begins: Array, ends: Array, radius: float, colour: Sequence[float]) -> Body:
    x, y, z = (ends - begins).T
    angles = np.column_stack([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)])
    length = float(np.median(np.linalg.norm(ends - begins, axis=1)))
    solid = Solid("capsule", (radius, radius, radius), colour, ZERO, (0.0, 0.0, length))
    return Body([solid], begins, Rotation.from_euler("ZY", angles).as_quat(scalar_first=True))


def _surroundings(log: Log) -> Iterator[Body]:
    """Objects stay where the last plan that had any believed them to be."""
    missions = [plan["mission"] for _, plan in log.notes["plan"] if plan.get("mission")]
    mission: dict[str, Any] = max(
        reversed(missions), key=lambda mission: bool(mission.get("step")), default={}
    )
    for key, colour in (("obstacle", _OBSTACLE), ("object", _OBJECT)):
        for item in mission.get(key, ()):
            solid = Solid(item.get("shape", "box"), vec(np.array(item["size"]) / 2), colour)
            yield Body([solid], item["center"], about_z(math.radians(item.get("yaw_deg", 0.0))))
