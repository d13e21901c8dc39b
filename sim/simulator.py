"""Flies a planned mission from a hover at its start."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from common.records import Array
from common.rotations import IDENTITY
from common.vehicle import Vehicle, load_vehicle
from flight.reference import build_reference
from flight.tick import initial_state, tick_parameters
from planner.mission import Mission
from planner.planning import Planner
from planner.trajectory import Trajectory
from sim.airframe import build_airframe
from sim.draws import Draws, draw
from sim.episode import Episode, Frame
from sim.following import Follower, needs_following
from sim.mujoco_world import MujocoWorld
from sim.outcome import Failure, Outcome
from sim.sensors import build_sensors
from sim.session import Session
from sim.watching import build_watches

SETTLING_TIME = 1.0  # s of hover first, for the observers


@dataclass(frozen=True)
class Flight:
    mission: Mission
    vehicle: Vehicle
    trajectory: Trajectory
    draws: Draws
    outcome: Outcome
    frames: Array  # a `Frame` for each tick, if they were recorded
    replans_ms: tuple[float, ...] = ()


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
        planner: Planner | None = None,
    ) -> Flight:
        """Fly one episode. `conductor` runs it to its end, and may pause it to draw.

        An object that moves is followed with `planner`, by default one with the heuristic seed.
        """
        draws = draws or draw(mission)
        if not trajectory.ok:
            refused, none = Outcome(failure=Failure.REFUSED), np.asarray(Frame.table(0))
            return Flight(mission, self.vehicle, trajectory, draws, refused, none)
        session = self.prepare(mission, trajectory, draws, SETTLING_TIME, record)
        follower, replans = None, tuple[float, ...]()
        if needs_following(mission):
            planner = planner or Planner(self.vehicle, "heuristic")
            session.hook = follower = Follower(planner, mission, trajectory, draws)
        conductor(session)
        if follower:
            trajectory, replans = follower.pursuit.trajectory, tuple(follower.pursuit.replans_ms)
        outcome, frames = session.outcome(mission), np.asarray(session.frames)
        return Flight(mission, self.vehicle, trajectory, draws, outcome, frames, replans)

    def prepare(
        self,
        mission: Mission,
        trajectory: Trajectory,
        draws: Draws,
        begins: float,
        record: bool = False,
        world: MujocoWorld | None = None,
    ) -> Session:
        """Set up an episode in which the trajectory starts at `begins`, from a hover.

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
        episode.drive.finger = parameters.finger_open
        world = world or MujocoWorld(mission, self.vehicle, draws)
        world.place(plant, begins)
        session = Session(episode, build_watches(mission, self.vehicle), world, draws, record)
        session.end_after(trajectory)
        return session
