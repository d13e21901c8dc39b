"""Writes the links of `geometry` as a USD stage with PhysX's schemas. USD counts in degrees."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from common.rotations import IDENTITY, Quat, compose, from_rotation_vector, quat, tilt
from common.vectors import GRAVITY, ZERO, Vec3, add, norm, scale, sub, unit, vec
from sim.geometry import (
    COLOURS,
    FLOOR_COLOUR,
    FRICTION,
    SPINNING_FRICTION,
    Hinge,
    Layout,
    Link,
    Rod,
    Shape,
)
from sim.plant import STEP, Plant
from sim.posing import pose_links
from sim.usda import Target, prim

SLIDES = ("slideX", "slideY", "slideZ")  # the platform's joints
FLOOR_PATH = Target("/World/floor")

_SURFACE = Target("/World/surface")
_PER_DEGREE = math.pi / 180
_ITERATIONS = 8
_SLACK = 0.025  # m; measured: the tolerance of PhysX's distance joints, which USD cannot set
_CONTACT_OFFSET = 0.004  # m a shape; two cover a step at 5 m/s
_CARRIAGES = ("carriageX", "carriageY")  # a joint slides along one axis at most
_CARRIAGE_MASS = 1e-5  # kg
_LEVEL_ONLY = {"int physxRigidBody:lockedPosAxis": 0b100, "int physxRigidBody:lockedRotAxis": 0b111}
_HEADER = """#usda 1.0
(
    defaultPrim = "World"
    kilogramsPerUnit = 1
    metersPerUnit = 1
    upAxis = "Z"
)

"""


class Environment(NamedTuple):
    layout: Layout
    plant: Plant  # how the vehicle stands
    origin: Vec3 = ZERO


def path_of(environment: int, link: str) -> Target:
    return Target(f"/World/env{environment}/{link}")


def link_at(path: str) -> tuple[int, str]:
    """Return the environment and the link to which a prim belongs."""
    environment, link = path.split("/")[2:4]
    return int(environment.removeprefix("env")), link


def build_usd(environments: Sequence[Environment], gpu: bool = False) -> str:
    """Environments share the floor, and pass through each other."""
    several = len(environments) > 1
    floor = {"uniform token axis": "Z", "double width": 100.0, "double length": 100.0}
    children = [
        prim("DomeLight", "sky", (), {"float inputs:intensity": 1000.0}),
        _material("surface", FRICTION),
        _collider("Plane", "floor", floor, FLOOR_COLOUR, _SURFACE, scenery=True),
    ]
    for number, environment in enumerate(environments):
        place, prims = _placed(environment.origin, IDENTITY), _prims(number, environment, several)
        children.append(prim("Xform", f"env{number}", (), place, prims))
    if several:
        children += _collision_groups(len(environments))
    return f"{_HEADER}{_physics_scene(gpu, several)}\n{prim('Xform', 'World', children=children)}\n"


def _physics_scene(gpu: bool, several: bool) -> str:
    settings = {
        "vector3f physics:gravityDirection": (0, 0, -1),
        "float physics:gravityMagnitude": GRAVITY,
        "uint physxScene:timeStepsPerSecond": round(1 / STEP),
        "bool physxScene:enableGPUDynamics": gpu,
        "uniform token physxScene:broadphaseType": "GPU" if gpu else "MBP",
        "uniform token physxScene:solverType": "TGS",
        "uniform uint physxScene:minPositionIterationCount": _ITERATIONS,
        "uniform uint physxScene:maxPositionIterationCount": _ITERATIONS,
        "uniform uint physxScene:maxVelocityIterationCount": 1,
        # Otherwise points that are merely near anchor friction too, and a finger resists twisting.
        "float physxScene:frictionOffsetThreshold": 0.0005,
        "bool physxScene:enableExternalForcesEveryIteration": True,
        "bool physxScene:enableEnhancedDeterminism": not gpu,
        "bool physxScene:invertCollisionGroupFilter": several,
    }
    # Isaac Sim looks for a scene at this path before it adds one of its own.
    return prim("PhysicsScene", "PhysicsScene", ["PhysxSceneAPI"], settings)


def _collision_groups(count: int) -> list[str]:
    """With the filter inverted, a group names the only ones that it meets."""

    def group(name: str, member: Target, meets: list[str]) -> str:
        properties = {
            "rel collection:colliders:includes": member,
            "rel physics:filteredGroups": [Target(f"/World/{other}") for other in meets],
        }
        return prim("PhysicsCollisionGroup", name, ["CollectionAPI:colliders"], properties)

    names = [f"group{number}" for number in range(count)]
    return [
        group("floorGroup", FLOOR_PATH, names),
        *(group(n, Target(f"/World/env{i}"), [n, "floorGroup"]) for i, n in enumerate(names)),
    ]


def _prims(number: int, environment: Environment, several: bool) -> Iterator[str]:
    """Links are siblings, as PhysX wants, so each is posed in the environment's own frame."""
    layout, plant, _ = environment
    yield _material("fingertip", layout.finger_friction)
    frame = np.array(plant.p_WB), Rotation.from_quat(plant.q_WB, scalar_first=True)
    links = _with_carriages(layout.vehicle, plant)
    poses = pose_links(links, plant, 0.0, {"frame": frame})
    angles = iter([*plant.joints, *plant.fingers])
    for link in links:
        position, turn = poses[link.name]
        attitude = quat(turn.as_quat(scalar_first=True))
        posed = link._replace(position=vec(position), orientation=attitude)
        yield _link(number, layout, posed, several)
        if isinstance(link.joint, Hinge):
            yield _hinge(number, link, link.joint, next(angles))
        elif link.joint == "slides":
            yield from _slides(number, link, plant)
    for index, rod in enumerate(layout.rods):
        yield from _rod(number, f"rod{index}", rod)
    for link in layout.scenery:
        yield _link(number, layout, link, several)


def _link(number: int, layout: Layout, link: Link, several: bool) -> str:
    shapes = [_shape(number, f"shape{i}", shape) for i, shape in enumerate(link.shapes)]
    properties = _placed(link.position, link.orientation)
    if link.joint == "fixed":
        return prim("Xform", link.name, (), properties, shapes)
    schemas = ["PhysicsRigidBodyAPI", "PhysxRigidBodyAPI", "PhysicsMassAPI"]
    properties |= {
        "float physics:mass": link.mass,
        "vector3f physics:velocity": link.velocity,
        "float physxRigidBody:angularDamping": 0.0,
        "float physxRigidBody:sleepThreshold": 0.0,  # a sleeping body reports no contacts
    }
    if link.inertia:
        properties["float3 physics:diagonalInertia"] = link.inertia
        properties["point3f physics:centerOfMass"] = link.center_of_mass
        properties["quatf physics:principalAxes"] = IDENTITY
    if link.joint == "glides":
        obstacles = [other for other in layout.scenery if other.joint != "free" and other != link]
        passed = [FLOOR_PATH, *(path_of(number, other.name) for other in obstacles)]
        schemas.append("PhysicsFilteredPairsAPI")
        properties |= _LEVEL_ONLY | {"rel physics:filteredPairs": passed}
        properties["bool physxRigidBody:disableGravity"] = True
    elif shapes:
        schemas.append("PhysxContactReportAPI")
        properties["float physxContactReport:threshold"] = 0.0
    if link.name == "frame":
        schemas += ["PhysicsArticulationRootAPI", "PhysxArticulationAPI"]
        properties["bool physxArticulation:enabledSelfCollisions"] = False
        # In a batch, one that is no longer driven sleeps however fast it goes, and so costs little.
        properties["float physxArticulation:sleepThreshold"] = 1e6 if several else 0.0
    return prim("Xform", link.name, schemas, properties, shapes)


def _shape(number: int, name: str, shape: Shape) -> str:
    radius, _, half_height = shape.half_size
    size: dict[str, Any] = {"double radius": radius}
    extent, place = shape.half_size, _placed(shape.position, IDENTITY)
    if shape.form == "box":
        size, extent = {"double size": 2.0}, (1.0, 1.0, 1.0)
        place = _placed(shape.position, IDENTITY, shape.half_size)
    elif shape.form == "cylinder":
        size |= {"double height": 2 * half_height, "uniform token axis": "Z"}
    elif shape.form == "capsule":
        along = sub(shape.end, shape.position)
        size |= {"double height": norm(along), "uniform token axis": "Z"}
        extent = (radius, radius, radius + norm(along) / 2)
        upward = scale(math.copysign(1.0, along[2]), unit(along))
        place = _placed(scale(0.5, add(shape.position, shape.end)), tilt(upward))
    kind = "Cube" if shape.form == "box" else shape.form.capitalize()
    properties = size | place | {"float3[] extent": [scale(-1.0, extent), extent]}
    colour = COLOURS[shape.material]
    if shape.material == "rotor":
        return prim(kind, name, (), properties | _coloured(colour))
    material = path_of(number, "fingertip") if shape.material == "finger" else _SURFACE
    return _collider(
        kind, name, properties, colour, material, shape.material in ("obstacle", "wall")
    )


def _collider(
    kind: str,
    name: str,
    properties: dict[str, Any],
    colour: tuple[float, ...],
    material: Target,
    scenery: bool,
) -> str:
    contact = {
        "rel material:binding:physics": material,
        "float physxCollision:contactOffset": _CONTACT_OFFSET,
        "float physxCollision:restOffset": 0.0,
        "float physxCollision:minTorsionalPatchRadius": SPINNING_FRICTION * scenery,
    }
    schemas = ["PhysicsCollisionAPI", "PhysxCollisionAPI", "MaterialBindingAPI"]
    return prim(kind, name, schemas, properties | _coloured(colour) | contact)


def _material(name: str, friction: float) -> str:
    properties = {
        "float physics:staticFriction": friction,
        "float physics:dynamicFriction": friction,
        "float physics:restitution": 0.0,
        # A finger's is the lower, and it must decide as it does in MuJoCo.
        "uniform token physxMaterial:frictionCombineMode": "min",
    }
    return prim("Material", name, ["PhysicsMaterialAPI", "PhysxMaterialAPI"], properties)


def _hinge(number: int, link: Link, hinge: Hinge, angle: float) -> str:
    # The limit is on the spring alone, so the back-EMF is the joint's friction, not the drive's.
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
        "float drive:angular:physics:stiffness": hinge.servo.stiffness * _PER_DEGREE,
        "float drive:angular:physics:maxForce": hinge.servo.stall_torque,
        "float physxJointAxis:angular:viscousFrictionCoefficient": hinge.servo.damping
        * _PER_DEGREE,
        "float physxJointAxis:angular:armature": hinge.servo.inertia,
    }
    schemas = [
        f"{api}API:angular" for api in ("PhysicsJointState", "PhysicsDrive", "PhysxJointAxis")
    ]
    return prim("PhysicsRevoluteJoint", joint_of(link), schemas, properties)


def joint_of(link: Link) -> str:
    return f"{link.name}Joint"


def _slides(number: int, link: Link, plant: Plant) -> Iterator[str]:
    chain = [str(link.parent), *_CARRIAGES, link.name]
    for axis, name in enumerate(SLIDES):
        anchor = ZERO if axis else link.position
        properties = _joined(number, chain[axis], anchor, chain[axis + 1], ZERO) | {
            "uniform token physics:axis": name[-1],
            "float state:linear:physics:position": plant.e[axis],
        }
        yield prim("PhysicsPrismaticJoint", name, ["PhysicsJointStateAPI:linear"], properties)


def _with_carriages(links: list[Link], plant: Plant) -> list[Link]:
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


def _rod(number: int, name: str, rod: Rod) -> Iterator[str]:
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


def _placed(position: Vec3, orientation: Quat, stretch: Vec3 = (1.0, 1.0, 1.0)) -> dict[str, Any]:
    return {
        "double3 xformOp:translate": position,
        "quatd xformOp:orient": orientation,
        "double3 xformOp:scale": stretch,
        "uniform token[] xformOpOrder": ["xformOp:translate", "xformOp:orient", "xformOp:scale"],
    }


def _coloured(colour: tuple[float, ...]) -> dict[str, Any]:
    return {
        "color3f[] primvars:displayColor": [colour[:3]],
        "float[] primvars:displayOpacity": [colour[3]],
    }
