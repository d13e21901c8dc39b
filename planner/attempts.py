"""Which seeds each method tries, in order, and what it asks of the result."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from common.records import Array
from planner import tuning
from planner.bundle import Bundle, Method
from planner.formulate import Window
from planner.prior import SEGMENTS, VARIABLES
from planner.problem import Problem
from planner.routing import routed_seed
from planner.seed import DETOURS, heuristic_seed
from planner.solver import Schedule
from planner.trajectory import Trajectory
from planner.warm_start import WarmStart

MAX_JUDGED = 4  # attempts, once any is safe
_UNHURRIED = 0.3  # added to each log duration
COST_ALLOWANCE = 1.15  # times the cost that the prior expects

# Standard deviations of a seed's perturbation: body and arm in metres, then log durations.
SEED_SPREAD = np.array(([0.05] * 3 + [0.008] * 3) * (SEGMENTS - 1) + [0.08] * SEGMENTS)
# Fixed, so that planning repeats exactly.
_NUDGES = 2.0 * SEED_SPREAD * np.random.default_rng(0).standard_normal((2, VARIABLES))


class Attempt(NamedTuple):
    problem: Problem
    x: Array
    schedule: Schedule
    max_cost: float = math.inf
    judged: bool = False  # by the critic


class Strategy:
    def __init__(self, method: Method, bundle: Bundle | None) -> None:
        self.method = method
        self._prior = self._critic = None
        self._max_energy = math.inf
        if bundle and method != "heuristic":
            self._prior = bundle.prior(method)
            if method in ("critic", "critic-cost"):
                self._critic, self._max_energy = bundle.critic(), bundle.manifest.max_energy

    def attempts(self, window: Window, warm: WarmStart | None = None) -> Iterator[Attempt]:
        """The nominal seed comes first. The heuristic's are the last resort of every method."""
        problem, routed = window.problem, any(path is not None for path in window.routes)
        if warm and warm.close:
            yield Attempt(problem, warm.seed(problem), tuning.WARM_START)
        guess = None if routed else self._prior and self._prior.guess(problem)
        if routed or (self._prior and not guess and problem.setup.segments > SEGMENTS):
            if routed:  # soft limits would pull a hasty seed through the walls that it goes round
                x = routed_seed(problem, window.routes, self._prior)
                x[-problem.setup.segments :] += _UNHURRIED
                yield Attempt(problem, x, tuning.ROUTED_START)
            for prior in dict.fromkeys([self._prior, None]):
                yield Attempt(
                    problem, routed_seed(problem, window.routes, prior), tuning.COLD_START
                )
        if guess:
            max_cost, judged = COST_ALLOWANCE * guess.cost, self.judges(problem)
            if self._critic and judged and self.method == "critic-cost":
                learned = problem._replace(critics=self._critic.compiled)
                yield Attempt(learned, guess.x.copy(), tuning.CRITIC_START, max_cost, judged)
                max_cost = math.inf  # what the prior expects is not the hand-set cost
            elif self.method == "critic-cost":
                max_cost = math.inf
            yield Attempt(problem, guess.x.copy(), tuning.WARM_START, max_cost, judged)
            if judged and self.method == "critic":
                for nudge in _NUDGES:
                    yield Attempt(problem, guess.x + nudge, tuning.COLD_START, max_cost, judged)
        judged = bool(guess) and self.judges(problem)
        for detour in DETOURS:
            yield Attempt(
                problem, heuristic_seed(problem, detour), tuning.COLD_START, judged=judged
            )

    def judges(self, problem: Problem) -> bool:
        return bool(
            self._critic and len(problem.tasks) == 1 and self._critic.knows(problem.tasks[0])
        )

    def judge(self, attempt: Attempt, trajectory: Trajectory) -> tuple[bool, float]:
        """Return whether a safe trajectory is accepted, and its rank among those that are not."""
        cheap = trajectory.cost <= attempt.max_cost
        if self._critic and attempt.judged:
            energy = self._critic.energy(attempt.problem, trajectory)
            return cheap and energy <= self._max_energy, energy
        return cheap, trajectory.cost
