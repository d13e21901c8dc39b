"""Runs an episode whose object does not stay put: track it, replan, and stop if that fails."""

import numpy as np

from common.vectors import Vec3, add_scaled, sub, vec
from estimation.objects import ObjectTrack
from flight.reference import build_reference
from flight.signals import TICK_PERIOD
from flight.stops import add_stops
from planner.mission import Mission
from planner.planning import Planner
from planner.pursuit import PERIOD, Pursuit
from planner.trajectory import Refused, Trajectory
from sim.draws import Draws
from sim.plant import STEP
from sim.session import Session
from sim.watching import handled_objects

SHIFT_LEAD = 1.0  # s before the first planned event, when `sim.shift` moves the object

_STOPS_AHEAD = 1.0  # s of the old trajectory in which a way to stop is sought


class Follower:
    """A `Session`'s hook, called every PERIOD."""

    period = round(PERIOD / TICK_PERIOD)

    def __init__(
        self, planner: Planner, mission: Mission, trajectory: Trajectory, draws: Draws
    ) -> None:
        self.pursuit, self.refusal = Pursuit(planner.vehicle, mission, trajectory), ""
        self._planner, self._mission, self._draws = planner, mission, draws
        self._handled = handled_objects(mission)
        self._tracks = {mission.objects[i].name: ObjectTrack() for i in self._handled}
        self._shift_at = trajectory.events[0].t - SHIFT_LEAD if any(mission.sim.shift) else np.inf
        self._rng = np.random.default_rng([draws.seed, 3])

    def __call__(self, session: Session) -> None:
        episode = session.episode
        t = episode.step * STEP - float(episode.plan.begins)
        self._look(session, t)
        if t >= self._shift_at:
            session.world.move_object(0, self._mission.sim.shift)
            self._shift_at = np.inf
        if self.refusal or not (name := self.pursuit.quarry(t)):
            return
        track, plan, vehicle = self._tracks[name], episode.plan, self._planner.vehicle
        try:
            if not self.pursuit.update(
                self._planner, t, track.position_at(t), track.velocity, None
            ):
                return
        except Refused as refusal:
            self.refusal, episode.inputs.hold = str(refusal), True
            problem = self._planner.formulator.free_flight(self.pursuit.room_for_stops(t))
            span = t, min(t + _STOPS_AHEAD, float(plan.duration))
            add_stops(episode.state.reference, problem, span, vehicle.arm.rest, vehicle.body.radius)
            return
        trajectory = self.pursuit.trajectory
        episode.plan = build_reference(
            trajectory, self._mission, vehicle, plan.begins, plan.serial + 1
        )
        session.end_after(trajectory)

    def _look(self, session: Session, t: float) -> None:
        draws, believed_delay = self._draws, float(session.episode.state.estimate.delay)
        for row, index in enumerate(self._handled):
            seen = as_filmed(draws, index, *session.world.object_motion(row), draws.mocap_delay)
            seen = vec(self._rng.normal(seen, draws.mocap_position_noise).tolist())
            self._tracks[self._mission.objects[index].name].see(t - believed_delay, seen)


def as_filmed(draws: Draws, index: int, position: Vec3, velocity: Vec3, age: float) -> Vec3:
    """Motion capture is as late for objects as for the vehicle, and misplaces them as drawn."""
    return sub(add_scaled(position, -age, velocity), draws.object_shifts[index])


def needs_following(mission: Mission) -> bool:
    moves = any(mission.sim.shift) or any(any(item.velocity) for item in mission.objects)
    return moves and any(step.do == "grasp" for step in mission.steps)
