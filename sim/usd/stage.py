"""A whole stage: the solver's settings, and an environment for each episode."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from common.rotations import IDENTITY, quat
from common.vectors import GRAVITY, ZERO, Vec3, vec
from sim.geometry import Hinge, Layout
from sim.plant import STEP, Plant
from sim.posing import pose_links
from sim.usd.joints import hinge_prim, rod_prims, slide_prims, with_carriages
from sim.usd.paths import FLOOR_PATH
from sim.usd.solids import floor_prims, link_prim, material_prim, placed
from sim.usd.text import Target, prim

_ITERATIONS = 8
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


def build_usd(environments: Sequence[Environment], gpu: bool = False) -> str:
    """Environments share the floor, and pass through each other."""
    several = len(environments) > 1
    children = [prim("DomeLight", "sky", (), {"float inputs:intensity": 1000.0}), *floor_prims()]
    for number, environment in enumerate(environments):
        place, prims = placed(environment.origin, IDENTITY), _prims(number, environment, several)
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
    yield material_prim("fingertip", layout.finger_friction)
    frame = np.array(plant.p_WB), Rotation.from_quat(plant.q_WB, scalar_first=True)
    links = with_carriages(layout.vehicle, plant)
    poses = pose_links(links, plant, 0.0, {"frame": frame})
    angles = iter([*plant.joints, *plant.fingers])
    for link in links:
        position, turn = poses[link.name]
        attitude = quat(turn.as_quat(scalar_first=True))
        posed = link._replace(position=vec(position), orientation=attitude)
        yield link_prim(number, layout, posed, several)
        if isinstance(link.joint, Hinge):
            yield hinge_prim(number, link, link.joint, next(angles))
        elif link.joint == "slides":
            yield from slide_prims(number, link, plant)
    for index, rod in enumerate(layout.rods):
        yield from rod_prims(number, f"rod{index}", rod)
    for link in layout.scenery:
        yield link_prim(number, layout, link, several)
