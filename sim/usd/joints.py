"""The vehicle's joints, servos and rods. USD counts angles in degrees."""

import math
from collections.abc import Iterator
from typing import Any

from common.rotations import IDENTITY, compose, from_rotation_vector
from common.vectors import ZERO, Vec3, add
from sim.geometry import Hinge, Link, Rod
from sim.plant import Plant
from sim.usd.paths import path_of
from sim.usd.text import prim

SLIDES = ("slideX", "slideY", "slideZ")  # the platform's joints
_PER_DEGREE = math.pi / 180
_SLACK = 0.025  # m; measured: the tolerance of PhysX's distance joints, which USD cannot set
_CARRIAGES = ("carriageX", "carriageY")  # a joint slides along one axis at most
_CARRIAGE_MASS = 1e-5  # kg


def joint_of(link: Link) -> str:
    return f"{link.name}Joint"


def hinge_prim(number: int, link: Link, hinge: Hinge, angle: float) -> str:
    """The torque limit is on the spring alone, so the back-EMF is friction and not the drive's."""
    stiffness, damping = hinge.servo.stiffness * _PER_DEGREE, hinge.servo.damping * _PER_DEGREE
    flip = IDENTITY if hinge.sign > 0 else from_rotation_vector((math.pi, 0.0, 0.0))
    low, high = map(math.degrees, hinge.stops)
    properties = _joined(number, str(link.parent), link.position, link.name, ZERO) | {
        "quatf physics:localRot0": compose(link.orientation, flip),
        "quatf physics:localRot1": flip,
        "uniform token physics:axis": "Y",
        "float physics:lowerLimit": low,
        "float physics:upperLimit": high,
        "float state:angular:physics:position": math.degrees(angle),
        "float drive:angular:physics:targetPosition": math.degrees(angle),
        "float drive:angular:physics:stiffness": stiffness,
        "float drive:angular:physics:maxForce": hinge.servo.stall_torque,
        "float physxJointAxis:angular:viscousFrictionCoefficient": damping,
        "float physxJointAxis:angular:armature": hinge.servo.inertia,
    }
    schemas = [
        f"{api}API:angular" for api in ("PhysicsJointState", "PhysicsDrive", "PhysxJointAxis")
    ]
    return prim("PhysicsRevoluteJoint", joint_of(link), schemas, properties)


def slide_prims(number: int, link: Link, plant: Plant) -> Iterator[str]:
    chain = [str(link.parent), *_CARRIAGES, link.name]
    for axis, name in enumerate(SLIDES):
        anchor = ZERO if axis else link.position
        properties = _joined(number, chain[axis], anchor, chain[axis + 1], ZERO) | {
            "uniform token physics:axis": name[-1],
            "float state:linear:physics:position": plant.e[axis],
        }
        yield prim("PhysicsPrismaticJoint", name, ["PhysicsJointStateAPI:linear"], properties)


def with_carriages(links: list[Link], plant: Plant) -> list[Link]:
    """Add the unseen links between the slides, each where the slides before it put it."""
    (platform,) = (link for link in links if link.joint == "slides")
    x, y, _ = plant.e
    return links + [
        platform._replace(
            name=name,
            position=add(platform.position, shift),
            joint="free",
            shapes=(),
            mass=_CARRIAGE_MASS,
            inertia=(1e-4 * _CARRIAGE_MASS,) * 3,
        )
        for name, shift in zip(_CARRIAGES, [(x, 0.0, 0.0), (x, y, 0.0)], strict=True)
    ]


def rod_prims(number: int, name: str, rod: Rod) -> Iterator[str]:
    """Ball joints diverge in PhysX, and a single distance joint drifts as far as its slack.

    So one joint only pushes and another only pulls, and the slack of each ends at the rod's length.
    """
    ends = _joined(number, rod.upper_arm, rod.elbow, "platform", rod.wrist)
    ends["uniform bool physics:excludeFromArticulation"] = True
    for bound, length in (("min", rod.length + _SLACK), ("max", rod.length - _SLACK)):
        limit = {f"float physics:{bound}Distance": length}
        yield prim("PhysicsDistanceJoint", name + bound.capitalize(), (), ends | limit)


def _joined(number: int, first: str, at: Vec3, second: str, to: Vec3) -> dict[str, Any]:
    return {
        "rel physics:body0": path_of(number, first),
        "point3f physics:localPos0": at,
        "rel physics:body1": path_of(number, second),
        "point3f physics:localPos1": to,
    }
