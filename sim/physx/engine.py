"""What a batch exchanges with PhysX. ovphysx and Isaac Sim lay their tensors out alike."""

from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

import numpy as np

from common.records import Array

JOINTS = 9  # of a vehicle: three legs, three slides and three fingers


class Tensors(NamedTuple):
    """In the stage's frame and in radians. A row is a body, a vehicle, a sensor or a contact."""

    poses: Array  # position, and a quaternion with its scalar last
    velocities: Array  # of the centre of mass, then angular
    wrenches: Array  # force, torque, and the point where the force acts
    joints: Array
    goals: Array
    spans: Array  # how many contacts a sensor has, and the first of them
    forces: Array  # along the contact's normal
    points: Array
    normals: Array
    gaps: Array
    actors: Array  # opaque numbers for the sensor and for what it touches


class Selection(NamedTuple):
    """The prims that the tensors' rows stand for."""

    bodies: list[str]
    vehicles: list[str]
    sensors: list[str]


def new_tensors(selection: Selection, contacts: int) -> Tensors:
    bodies, vehicles, sensors = map(len, selection)

    def floats(*shape: int) -> Array:
        return np.zeros(shape, np.float32)

    return Tensors(
        poses=floats(bodies, 7),
        velocities=floats(bodies, 6),
        wrenches=floats(bodies, 9),
        joints=floats(vehicles, JOINTS),
        goals=floats(vehicles, JOINTS),
        spans=np.zeros((sensors, 2), np.int32),
        forces=floats(contacts, 1),
        points=floats(contacts, 3),
        normals=floats(contacts, 3),
        gaps=floats(contacts, 1),
        actors=np.zeros((contacts, 2), np.int64),
    )


class Stage(Protocol):
    """A loaded stage, bound to its tensors."""

    joint_names: list[str]  # of their columns

    def put(self, bodies: Array, vehicles: Array) -> None:
        """Set these bodies' poses and velocities, and these vehicles' joints, at rest."""

    def keep(self, bodies: Array, vehicles: Array) -> None:
        """Only the rows that these masks mark still matter, so the engine may stop the rest."""

    def step(self) -> None:
        """Apply wrenches and goals for one step, and fill every other tensor."""

    def paths(self, actors: Array) -> list[str]: ...


class Engine(Protocol):
    """It holds one stage at a time."""

    gpu: bool

    def load(
        self, usd: str, selection: Selection, tensors: Tensors
    ) -> AbstractContextManager[Stage]: ...
