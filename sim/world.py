"""What an episode asks of a back end."""

from collections.abc import Callable, Generator
from typing import Generic, NamedTuple, Protocol, TypeVar

from common.records import Array, Table
from common.rotations import IDENTITY
from common.vectors import Vec3
from flight.tick import Parameters
from planner.mission import Mission
from sim.draws import Draws
from sim.episode import Episode, Frame
from sim.plant import Plant
from sim.watching import Watches

Result = TypeVar("Result")


class Leg(NamedTuple):
    """A stretch of an episode without a pause: `advance`'s arguments, and the step it ends at."""

    episode: Episode
    watches: Watches
    noise: Array
    frames: Table[Frame]
    until: int


class World(Protocol):
    """One vehicle and its scene in a physics engine."""

    def place(self, plant: Plant, early: float = 0.0) -> None:
        """Start afresh, `early` seconds before the trajectory, with the vehicle as in `plant`."""

    def object_motion(self, row: int) -> tuple[Vec3, Vec3]:
        """Return a handled object's position and velocity."""

    def move_object(self, row: int, shift: Vec3) -> None: ...

    def configuration(self) -> Array:
        """Return the coordinates of each link's joint, in order, as in MuJoCo's `qpos`."""

    def run(self, leg: Leg) -> None:
        """Only for a world that is alone in its batch; the others' scripts yield their legs."""

    @property
    def diverged(self) -> bool: ...


# It yields each leg to be run, and may look at its world or change it in between.
Script = Generator[Leg, None, Result]


class Job(NamedTuple, Generic[Result]):
    mission: Mission
    draws: Draws
    script: Callable[[World], Script[Result]]


def hovering(parameters: Parameters, p_WB: Vec3) -> Plant:
    """Return the vehicle level and still, with its arm at rest and its gripper open."""
    return Plant.new(
        p_WB=p_WB,
        q_WB=IDENTITY,
        joints=parameters.rest_joints,
        e=parameters.rest,
        fingers=parameters.finger_open,
    )


def finish(script: Script[Result], world: World) -> Result:
    """Run a script to its end in a world that is alone."""
    while True:
        try:
            leg = next(script)
        except StopIteration as end:
            return end.value
        world.run(leg)
