"""Fits the arm's geometry to where motion capture sees its tool point."""

import math
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from arm.bench import Bench, Stopped
from arm.kinematics import build_delta, joint_angles, platform_position, workspace_excess
from arm.settings import ArmCalibration
from common.cli import progress
from common.records import Array
from common.vectors import vec
from common.vehicle import Vehicle
from estimation.mocap import MocapReader

WORST_FIT = 0.003  # m rms; beyond this, something slipped or is wired in another order

_DWELL = 0.3  # s of readings at each place
_MARGIN = 0.01  # m inside the workspace, as the geometry is not known yet
_NOISE = 0.0003  # m; of one place's mean, with the play in the ball joints. Guessed.
# The unknowns, and how far each is likely to be from the files. Without these, lengths that
# trade against each other would wander.
_ZEROS, _LENGTHS, _TWIST, _SHIFT = slice(0, 3), slice(3, 6), 6, slice(7, 10)
_SPREAD = np.array([0.1] * 3 + [0.003] * 3 + [0.05] + [0.02] * 3)
_LENGTH_KEYS = ("base_radius", "upper_arm", "rod")


class Fit(NamedTuple):
    calibration: ArmCalibration
    changes: dict[str, Any]  # to the vehicle file
    error_before: float  # m rms, at the tool point
    error_after: float


def survey(
    bench: Bench, mocap: MocapReader, vehicle: Vehicle, bodies: tuple[str, str]
) -> tuple[Array, Array]:
    """Visit places all over the workspace. Return the joints, and the tool in the body frame.

    `bodies` names the vehicle and the rigid body whose origin is the tool point.
    """
    bench.each_tick = mocap.poll
    for now in bench.holding(3.0):
        if not (problems := [text for name in bodies if (text := mocap.problem(now, name))]):
            break
    else:
        raise Stopped(problems[0])
    R_BM = Rotation.from_rotvec(vehicle.mocap.rotation_deg, degrees=True)
    places, rows = _places(vehicle), []
    for joints in progress(places, len(places), "Measuring"):
        bench.move(joints)
        readings = []
        for now in bench.holding(_DWELL):
            body, tool = map(mocap.latest, bodies)
            if body and tool and now - min(body.arrived, tool.arrived) < 0.05:
                readings.append([*bench.status.joints, *np.subtract(tool.p, body.p), *body.q])
        if readings:  # the cameras may not see into every corner
            measured, apart, attitudes = np.split(np.array(readings), [3, 6], axis=1)
            p_MT = Rotation.from_quat(attitudes, scalar_first=True).inv().apply(apart).mean(axis=0)
            rows.append([measured.mean(axis=0), R_BM.apply(p_MT) + vehicle.mocap.offset])
    bench.move(joint_angles(build_delta(vehicle.arm), vehicle.arm.rest))
    if len(rows) < 2 * len(places) // 3:
        raise Stopped(
            f"the cameras saw both bodies at only {len(rows)} of {len(places)} places; "
            "raise the vehicle, or move the markers clear of the fingers"
        )
    table = np.array(rows)
    return table[:, 0], table[:, 1]


def fit_geometry(vehicle: Vehicle, calibration: ArmCalibration, joints: Array, p_BT: Array) -> Fit:
    arm = vehicle.arm
    delta, lengths = build_delta(arm), np.array([getattr(arm, key) for key in _LENGTH_KEYS])

    def misses(x: Array) -> Array:
        base_radius, delta.upper_arm, delta.rod = lengths + x[_LENGTHS]
        delta.shoulder_radius = base_radius - arm.platform_radius
        e = np.array([platform_position(delta, vec(row)) for row in joints + x[_ZEROS]])
        turned = Rotation.from_euler("z", x[_TWIST]).apply(e)
        return turned + x[_SHIFT] - (0.0, 0.0, vehicle.tool_drop) - p_BT

    def residuals(x: Array) -> Array:
        return np.concatenate([misses(x).ravel() / _NOISE, x / _SPREAD])

    x = least_squares(residuals, np.zeros(len(_SPREAD)), x_scale=_SPREAD).x
    a, b, c = np.subtract(calibration.zero[:3], x[_ZEROS] * calibration.slopes[:3]).tolist()
    # The planner hangs the tool on the body's z axis, so the origin moves onto the arm's axis.
    changes = {
        **{f"arm.{k}": v for k, v in zip(_LENGTH_KEYS, lengths + x[_LENGTHS], strict=True)},
        "arm.leg_deg": np.round(np.add(arm.leg_deg, math.degrees(x[_TWIST])), 2),
        "gripper.tool": vehicle.gripper.tool - x[_SHIFT][2],
        "mocap.offset": vehicle.mocap.offset - x[_SHIFT] * (1.0, 1.0, 0.0),
    }
    before, after = (math.sqrt(3 * np.mean(misses(at) ** 2)) for at in (0 * x, x))
    return Fit(
        replace(calibration, zero=(a, b, c, calibration.zero[3])),
        {key: np.round(value, 5).tolist() for key, value in changes.items()},
        before,
        after,
    )


def _places(vehicle: Vehicle) -> list[Array]:
    """Return joint angles along a spiral that winds down through the workspace."""
    arm, delta, places = vehicle.arm, build_delta(vehicle.arm), []
    for number, z in enumerate(np.linspace(arm.stow_height, -(arm.upper_arm + arm.rod), 44)):
        bearing = 0.9 * number
        outward = arm.max_sweep * np.array([math.cos(bearing), math.sin(bearing), 0.0])
        for share in np.linspace(1.0 if number % 3 else 0.3, 0.0, 10):
            e = vec(share * outward + (0.0, 0.0, z))
            if workspace_excess(delta, e)[0] < -_MARGIN:
                places.append(np.array(joint_angles(delta, e)))
                break
    return places
