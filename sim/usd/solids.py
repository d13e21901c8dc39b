"""Rigid bodies, their shapes and their surfaces."""

import math
from typing import Any

from common.rotations import IDENTITY, Quat, tilt
from common.vectors import Vec3, add, norm, scale, sub, unit
from sim.geometry import COLOURS, FLOOR_COLOUR, FRICTION, SPINNING_FRICTION, Layout, Link, Shape
from sim.usd.paths import FLOOR_PATH, path_of
from sim.usd.text import Target, prim

_SURFACE = Target("/World/surface")
_CONTACT_OFFSET = 0.004  # m a shape; two cover a step at 5 m/s
_LEVEL_ONLY = {"int physxRigidBody:lockedPosAxis": 0b100, "int physxRigidBody:lockedRotAxis": 0b111}


def floor_prims() -> list[str]:
    """Return the floor, and the material that it shares with all but the fingers."""
    plane = {"uniform token axis": "Z", "double width": 100.0, "double length": 100.0}
    floor = _collider("Plane", "floor", plane, FLOOR_COLOUR, _SURFACE, scenery=True)
    return [material_prim("surface", FRICTION), floor]


def link_prim(number: int, layout: Layout, link: Link, several: bool) -> str:
    shapes = [_shape(number, f"shape{i}", shape) for i, shape in enumerate(link.shapes)]
    properties = placed(link.position, link.orientation)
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


def material_prim(name: str, friction: float) -> str:
    properties = {
        "float physics:staticFriction": friction,
        "float physics:dynamicFriction": friction,
        "float physics:restitution": 0.0,
        # A finger's is the lower, and it must decide as it does in MuJoCo.
        "uniform token physxMaterial:frictionCombineMode": "min",
    }
    return prim("Material", name, ["PhysicsMaterialAPI", "PhysxMaterialAPI"], properties)


def placed(position: Vec3, orientation: Quat, stretch: Vec3 = (1.0, 1.0, 1.0)) -> dict[str, Any]:
    return {
        "double3 xformOp:translate": position,
        "quatd xformOp:orient": orientation,
        "double3 xformOp:scale": stretch,
        "uniform token[] xformOpOrder": ["xformOp:translate", "xformOp:orient", "xformOp:scale"],
    }


def _shape(number: int, name: str, shape: Shape) -> str:
    radius, _, half_height = shape.half_size
    size: dict[str, Any] = {"double radius": radius}
    extent, place = shape.half_size, placed(shape.position, IDENTITY)
    if shape.form == "box":
        size, extent = {"double size": 2.0}, (1.0, 1.0, 1.0)
        place = placed(shape.position, IDENTITY, shape.half_size)
    elif shape.form == "cylinder":
        size |= {"double height": 2 * half_height, "uniform token axis": "Z"}
    elif shape.form == "capsule":
        along = sub(shape.end, shape.position)
        size |= {"double height": norm(along), "uniform token axis": "Z"}
        extent = (radius, radius, radius + norm(along) / 2)
        upward = scale(math.copysign(1.0, along[2]), unit(along))
        place = placed(scale(0.5, add(shape.position, shape.end)), tilt(upward))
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


def _coloured(colour: tuple[float, ...]) -> dict[str, Any]:
    return {
        "color3f[] primvars:displayColor": [colour[:3]],
        "float[] primvars:displayOpacity": [colour[3]],
    }
