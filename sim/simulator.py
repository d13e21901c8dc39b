"""Flies a planned mission from a hover at its start."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from common.errors import InputError
from common.records import Array, Table
from common.rotations import IDENTITY
from common.vehicle import Vehicle, load_vehicle
from flight.reference import build_reference
from flight.tick import TICK_PERIOD, initial_state, tick_parameters
from planner.mission import Mission
from planner.solids import build_solids, first_support
from planner.trajectory import Trajectory
from sim.airframe import build_airframe
from sim.draws import Draws, draw
from sim.episode import Episode, Frame
from sim.mujoco_world import MujocoWorld
from sim.outcome import Failure, Outcome, judge
from sim.plant import STEPS_PER_TICK
from sim.sensors import build_sensors

SETTLING_TIME = 1.0  # s of hover first, for the observers
CLOSING_HOVER = 1.0  # s after the trajectory ends


@dataclass(frozen=True)
class Flight:
    mission: Mission
    vehicle: Vehicle
    trajectory: Trajectory
    draws: Draws
    outcome: Outcome
    frames: Array  # a `Frame` for each tick, if they were recorded


@dataclass(frozen=True)
class Session:
    """An episode with the world it runs in. It can be paused, changed and resumed."""

    episode: Episode
    world: MujocoWorld
    noise: Array
    frames: Table[Frame]

    def run(self, until_tick: int | None = None) -> None:
        ticks = len(self.noise) if until_tick is None else min(until_tick, len(self.noise))
        self.world.run(self.episode, self.noise, self.frames, ticks * STEPS_PER_TICK)

    def outcome(self, mission: Mission, check_goal: bool = True) -> Outcome:
        if self.world.diverged:
            return Outcome(failure=Failure.DIVERGED)
        return judge(self.episode, mission, check_goal)


class Simulator:
    def __init__(self, vehicle: Vehicle | None = None) -> None:
        self.vehicle = vehicle or load_vehicle()
        self.parameters = tick_parameters(self.vehicle)
        self._state = initial_state(self.parameters)

    def fly(
        self,
        mission: Mission,
        trajectory: Trajectory,
        draws: Draws | None = None,
        record: bool = True,
        conductor: Callable[[Session], None] = Session.run,
    ) -> Flight:
        """Fly one episode. `conductor` runs it to its end, and may pause to draw or replan."""
        draws = draws or draw(mission)
        outcome, frames = Outcome(failure=Failure.REFUSED), Frame.table(0)
        if trajectory.ok:
            length = SETTLING_TIME + trajectory.duration + CLOSING_HOVER
            session = self.prepare(mission, trajectory, draws, SETTLING_TIME, length, record)
            conductor(session)
            outcome, frames = session.outcome(mission), session.frames
        return Flight(mission, self.vehicle, trajectory, draws, outcome, np.asarray(frames))

    def prepare(
        self,
        mission: Mission,
        trajectory: Trajectory,
        draws: Draws,
        begins: float,
        length: float,
        record: bool = False,
        world: MujocoWorld | None = None,
    ) -> Session:
        """Set up `length` seconds in which the trajectory starts at `begins`, from a hover.

        `world` is one that was made for the same mission and draws, to save compiling another.
        """
        parameters = self.parameters
        episode = Episode.new(
            sensors=build_sensors(draws, parameters.filter),
            airframe=build_airframe(self.vehicle, draws),
            parameters=parameters,
            state=self._state,
            plan=build_reference(trajectory, mission, self.vehicle, begins),
        )
        plant, joints = episode.plant, self._state.arm.goals
        plant.p_WB[:], plant.q_WB[:], plant.joints[:] = mission.start, IDENTITY, joints
        plant.e[:], plant.fingers[:] = parameters.rest, parameters.finger_open
        episode.airframe.in_transit[:, 4:] = *joints, parameters.finger_open
        beneath = supports(mission)
        target = support = ""
        for step in mission.steps:
            index = mission.object_index(step.object)
            episode.grasp.resting_height = mission.objects[index].center[2]
            target, support = f"object{index}", beneath[index]
        world = world or MujocoWorld(mission, self.vehicle, draws, target, support)
        world.place(plant)
        ticks = math.ceil(length / TICK_PERIOD)
        return Session(episode, world, draws.noise(ticks), Frame.table(ticks if record else 0))


def supports(mission: Mission) -> list[str]:
    """Return the name of the link that each object stands on."""
    solids = build_solids(None, [*mission.obstacles, *mission.objects])
    names = ["world"] + [f"obstacle{i}" for i in range(len(mission.obstacles))]
    names += [f"object{i}" for i in range(len(mission.objects))]
    beneath = []
    for index, item in enumerate(mission.objects):
        if (found := first_support(solids, item.underside)) < 0:
            raise InputError(
                f"object[{index + 1}].center leaves it standing on nothing, so it would fall; "
                "put it half its height above an obstacle's top or the floor"
            )
        beneath.append(names[found])
    return beneath
