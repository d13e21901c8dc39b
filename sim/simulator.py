"""Flies a planned mission from a hover at its start."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from common.records import Array
from common.vehicle import Vehicle, load_vehicle
from flight.reference import build_reference
from flight.tick import initial_state, tick_parameters
from planner.mission import Mission
from planner.planning import Planner
from planner.trajectory import Trajectory
from sim.airframe import build_airframe
from sim.backend import MUJOCO, Backend
from sim.draws import Drawer, Draws, draw_for
from sim.episode import Episode, Frame
from sim.following import Follower, needs_following
from sim.mujoco_world import MujocoWorld
from sim.outcome import Failure, Outcome
from sim.sensors import build_sensors
from sim.session import Session
from sim.watching import build_watches
from sim.world import Job, Script, World, hovering

SETTLING_TIME = 1.0  # s of hover first, for the observers

Conductor = Callable[[Session], None]


@dataclass(frozen=True)
class Flight:
    mission: Mission
    vehicle: Vehicle
    trajectory: Trajectory
    draws: Draws
    outcome: Outcome
    frames: Array  # a `Frame` for each tick, if they were recorded
    backend: Backend = MUJOCO
    replans_ms: tuple[float, ...] = ()


class Simulator:
    def __init__(self, vehicle: Vehicle | None = None, backend: Backend = MUJOCO) -> None:
        self.vehicle, self.backend = vehicle or load_vehicle(), backend
        self.parameters = tick_parameters(self.vehicle)
        self._state = initial_state(self.parameters)

    def fly(
        self,
        mission: Mission,
        trajectory: Trajectory,
        draws: Draws | None = None,
        record: bool = True,
        conductor: Conductor | None = None,
        planner: Planner | None = None,
    ) -> Flight:
        """Fly one episode. `conductor` runs it to its end, and may pause it to draw.

        An object that moves is followed with `planner`, by default one with the heuristic seed.
        """
        flight = self._unflown(mission, trajectory, draws or draw_for(self.vehicle, mission))
        return self._fly([flight], record, conductor, planner)[0]

    def fly_many(
        self,
        plans: Iterable[tuple[Mission, Trajectory]],
        record: bool = False,
        planner: Planner | None = None,
        drawer: Drawer = draw_for,
    ) -> list[Flight]:
        """Fly each under its mission's own draws, as many at once as the back end takes."""
        flights = [
            self._unflown(mission, plan, drawer(self.vehicle, mission)) for mission, plan in plans
        ]
        return self._fly(flights, record, None, planner)

    def prepare(
        self,
        mission: Mission,
        trajectory: Trajectory,
        draws: Draws,
        begins: float,
        record: bool = False,
        world: World | None = None,
    ) -> Session:
        """Set up an episode in which the trajectory starts at `begins`, from a hover.

        `world` is one that was made for the same mission and draws; by default, in MuJoCo.
        """
        parameters = self.parameters
        episode = Episode.new(
            plant=hovering(parameters, mission.start),
            sensors=build_sensors(draws, parameters.filter),
            airframe=build_airframe(self.vehicle, draws),
            parameters=parameters,
            state=self._state,
            plan=build_reference(trajectory, mission, self.vehicle, begins),
        )
        plant = episode.plant
        episode.airframe.in_transit[:, 4:] = *plant.joints, parameters.finger_open
        episode.drive.finger = parameters.finger_open
        world = world or MujocoWorld(mission, self.vehicle, draws)
        world.place(plant, begins)
        session = Session(episode, build_watches(mission, self.vehicle), world, draws, record)
        session.end_after(trajectory)
        return session

    def _unflown(self, mission: Mission, trajectory: Trajectory, draws: Draws) -> Flight:
        refused, none = Outcome(failure=Failure.REFUSED), np.asarray(Frame.table(0))
        return Flight(mission, self.vehicle, trajectory, draws, refused, none, self.backend)

    def _fly(
        self,
        flights: list[Flight],
        record: bool,
        conductor: Conductor | None,
        planner: Planner | None,
    ) -> list[Flight]:
        """Return the flights as flown, but for those that have no plan."""

        def script(flight: Flight, world: World) -> Script[Flight]:
            mission, trajectory, draws = flight.mission, flight.trajectory, flight.draws
            session = self.prepare(mission, trajectory, draws, SETTLING_TIME, record, world)
            follower = None
            if needs_following(mission):
                replanner = planner or Planner(self.vehicle, "heuristic")
                session.hook = follower = Follower(replanner, mission, trajectory, draws)
            if conductor:
                conductor(session)
            else:
                yield from session.legs()
            if follower:
                trajectory, replans = follower.pursuit.trajectory, follower.pursuit.replans_ms
                flight = replace(flight, trajectory=trajectory, replans_ms=tuple(replans))
            outcome, frames = session.outcome(mission), np.asarray(session.frames)
            return replace(flight, outcome=outcome, frames=frames)

        jobs = [Job(f.mission, f.draws, partial(script, f)) for f in flights if f.trajectory.ok]
        flown = iter(self.backend.run(self.vehicle, jobs))
        return [next(flown) if flight.trajectory.ok else flight for flight in flights]
