"""What a worker needs for a job. Nothing that workers import may import JAX."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from common.errors import InputError
from common.vehicle import Vehicle
from planner.critic import Critic, CriticWeights
from planner.formulate import Formulator
from planner.mission import Mission
from planner.prior import CONDITIONS, SEGMENTS, Guess, Prior
from planner.problem import Problem
from planner.refiner import Refiner
from sim.simulator import Simulator
from training.scenes import training_scene


class Brief(NamedTuple):
    """Everything that determines a job's result, apart from its scenes. It travels with the job."""

    vehicle: Vehicle
    seed: int
    prior: bytes = b""  # ONNX
    critic: bytes = b""  # ONNX; with one, it is the solver's cost
    critic_weights: bytes = b""


class Workshop:
    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.formulator = Formulator(brief.vehicle)
        self.refiner = Refiner(brief.vehicle.tool_drop)

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.brief.vehicle)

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

    def scenes(self, indices: range) -> Iterator[tuple[Mission, Problem, np.random.Generator]]:
        """Yield each scene with its own generator, so that sharding changes no result."""
        for index in indices:
            mission = training_scene(self.brief.vehicle, self.brief.seed, index)
            try:
                problem = self.formulator.problem(mission)
            except InputError:  # an object that this vehicle's gripper cannot take
                continue
            if self.brief.critic:
                problem = problem._replace(critics=self.critic.compiled)
            if problem.setup.segments == SEGMENTS:
                yield mission, problem, np.random.default_rng([self.brief.seed, index, 1])
