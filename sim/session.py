"""An episode with the world it runs in. It can be paused, changed and resumed."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from common.records import Array, Table
from flight.signals import TICK_PERIOD
from planner.mission import Mission
from planner.trajectory import Trajectory
from sim.draws import Draws
from sim.episode import CLOSING_HOVER, Episode, Frame
from sim.outcome import Failure, Outcome, judge
from sim.plant import STEPS_PER_TICK
from sim.watching import SETTLING_TIME, Watches
from sim.world import Leg, Script, World, finish


class Hook(Protocol):
    period: int  # ticks

    def __call__(self, session: "Session") -> None: ...


@dataclass
class Session:
    episode: Episode
    watches: Watches
    world: World
    draws: Draws
    record: bool
    hook: Hook | None = None

    def __post_init__(self) -> None:
        self.noise: Array = np.zeros((0, 0))  # a row for each tick that is to run
        self.frames: Table[Frame] = Frame.table(0)

    def end_after(self, trajectory: Trajectory) -> None:
        """Last until the closing hover is over and every released object has settled."""
        releases = [
            t + SETTLING_TIME for kind, t in trajectory.events if kind in ("place", "throw")
        ]
        length = self.episode.plan.begins + max([trajectory.duration + CLOSING_HOVER, *releases])
        self.noise = self.draws.noise(math.ceil(length / TICK_PERIOD))
        if self.record:
            frames = np.zeros(len(self.noise), Frame.dtype)
            frames[: len(self.frames)] = np.asarray(self.frames)[: len(frames)]
            self.frames = frames

    def run(self, until_tick: int | None = None) -> None:
        finish(self.legs(until_tick), self.world)

    def legs(self, until_tick: int | None = None) -> Script[None]:
        """As `run`, for a script whose world may be stepped together with others."""
        tick = self.episode.step // STEPS_PER_TICK
        while tick < (end := min(len(self.noise), math.inf if until_tick is None else until_tick)):
            if self.hook:
                end = min(end, tick + self.hook.period - tick % self.hook.period)
            tick = int(end)
            yield Leg(self.episode, self.watches, self.noise, self.frames, tick * STEPS_PER_TICK)
            if self.hook and tick % self.hook.period == 0 and not self.world.diverged:
                self.hook(self)

    def outcome(self, mission: Mission, check_goal: bool = True) -> Outcome:
        if self.world.diverged:
            return Outcome(failure=Failure.DIVERGED)
        return judge(self.episode, self.watches, mission, check_goal)
