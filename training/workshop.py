"""What a worker needs for a job. Nothing that workers import may import JAX."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from common.errors import InputError
from common.vehicle import Vehicle
from planner.bundle import Bundle, Method, Skill
from planner.critic import Critic, CriticWeights
from planner.formulate import Formulator
from planner.mission import Mission
from planner.planning import Planner
from planner.prior import CONDITIONS, SEGMENTS, Guess, Prior
from planner.problem import Problem
from planner.refiner import Refiner
from planner.trajectory import StartState, Trajectory
from sim.backend import MUJOCO, Backend
from sim.simulator import Simulator
from training.scenes import within_limits
from training.skills import SKILLS

_LEADING: tuple[Method, ...] = ("critic-cost", "critic-cost", "evolved")  # these take turns


class Brief(NamedTuple):
    """Everything that determines a job's result, apart from its scenes. It travels with the job."""

    vehicle: Vehicle
    seed: int
    prior: bytes = b""  # ONNX
    critic: bytes = b""  # ONNX; with one, it is the solver's cost
    critic_weights: bytes = b""
    skill: Skill = "grasp"
    earlier: Bundle | None = None  # plans the steps that lead up to the one being learned
    backend: Backend = MUJOCO


class Scene(NamedTuple):
    mission: Mission
    lead_up: list[Trajectory]  # through the steps before the last
    start: StartState  # where that leaves the vehicle
    problem: Problem  # of the last step
    rng: np.random.Generator


class Workshop:
    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.formulator = Formulator(brief.vehicle)
        self.refiner = Refiner(brief.vehicle.tool_drop)

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.brief.vehicle, self.brief.backend)

    @cached_property
    def prior(self) -> Prior:
        return Prior(self.brief.prior, np.full(CONDITIONS, -np.inf), np.full(CONDITIONS, np.inf))

    @cached_property
    def critic(self) -> Critic:
        return Critic(self.brief.critic, CriticWeights.from_bytes(self.brief.critic_weights))

    def guess(self, problem: Problem) -> Guess:
        guess = self.prior.guess(problem)
        assert guess is not None, "training trusts the prior everywhere"
        return guess

    def scenes(self, indices: range) -> Iterator[Scene]:
        """Each scene has its own generator, so that sharding changes no result."""
        for index in indices:
            with suppress(InputError):  # such as an object that this vehicle's gripper cannot take
                if scene := self._scene(index):
                    yield scene

    def _scene(self, index: int) -> Scene | None:
        vehicle, seed = self.brief.vehicle, self.brief.seed
        mission = within_limits(SKILLS[self.brief.skill].scene(vehicle, seed, index), vehicle)
        course, start, lead_up = self.formulator.course(mission), StartState(mission.start), []
        window = self.formulator.window(course, 0, start)
        while not window.is_last:
            best, _ = self._leaders[_LEADING[index % len(_LEADING)]].search(window)
            if best is None:
                return None
            lead_up.append(kept := window.kept_part(best))
            window = self.formulator.next_window(course, window, kept)
            start = kept.state_at(kept.duration)
        problem = window.problem
        if problem.setup.segments != SEGMENTS or not problem.tasks[0].as_trained:
            return None
        if self.brief.critic:
            problem = problem._replace(critics=self.critic.compiled)
        return Scene(mission, lead_up, start, problem, np.random.default_rng([seed, index, 1]))

    @cached_property
    def _leaders(self) -> dict[Method, Planner]:
        return {m: Planner(self.brief.vehicle, m, self.brief.earlier) for m in set(_LEADING)}


def last_problem(formulator: Formulator, mission: Mission, start: StartState) -> Problem:
    return formulator.window(formulator.course(mission), len(mission.steps) - 1, start).problem
