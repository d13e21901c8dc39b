"""Which seeds each method tries, in order, and what it asks of the result."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from common.records import Array
from planner import tuning
from planner.bundle import JUDGED_SKILLS, Bundle, Method
from planner.critic import Critic
from planner.prior import SEGMENTS, VARIABLES, Guess, Prior
from planner.problem import Problem
from planner.routing import keep_pace, routed_seed, starting_speed
from planner.seed import DETOURS, heuristic_seed
from planner.solver import Schedule
from planner.tasks.task import Kind
from planner.trajectory import Trajectory
from planner.warm_start import WarmStart, resumed_seed
from planner.window import Window

MAX_JUDGED = 4  # attempts, once any is safe
_UNHURRIED = 0.3  # added to each log duration
_CRUISING = 2.5  # m/s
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
    critic: Critic | None = None

    def judge(self, trajectory: Trajectory) -> tuple[bool, float]:
        """Return whether the safe trajectory that it has just given is accepted, and its rank."""
        cheap = trajectory.cost <= self.max_cost
        if self.critic is None:
            return cheap, trajectory.cost
        if len(self.problem.critics):
            energy = float(self.problem.critics[0].last_energy)
        else:
            energy = self.critic.energy(self.problem, trajectory)
        return cheap and energy <= self.critic.max_energy, energy


class Strategy:
    def __init__(self, method: Method, bundle: Bundle | None) -> None:
        self.method = method
        self._priors: dict[int, Prior] = {}
        self._critics: dict[int, Critic] = {}
        if bundle and method != "heuristic":
            for skill in bundle.manifest.skills:
                self._priors[Kind[skill.upper()]] = bundle.prior(method, skill)
                if skill in JUDGED_SKILLS and method in ("critic", "critic-cost"):
                    self._critics[Kind[skill.upper()]] = bundle.critic(skill)

    def attempts(
        self, window: Window, warm: WarmStart | None = None, solved: Trajectory | None = None
    ) -> Iterator[Attempt]:
        """The nominal seed comes first. The heuristic's are the last resort of every method.

        A replan has `warm` for its first window, and for a later one how it was `solved` before.
        """
        problem, (there, onward) = window.problem, window.routes
        routed = there is not None or onward is not None
        if warm and warm.close and not window.marks:
            yield Attempt(problem, warm.seed(problem), tuning.WARM_START)
        kind = int(problem.tasks[0].kind) if len(problem.tasks) else -1
        prior, critic = self._priors.get(kind), None
        if guess := None if routed else prior and prior.guess(problem):
            critic = self._critics.get(kind)
            critic = critic if critic and critic.knows(problem.tasks[0]) else None
            yield from self._learned(problem, guess, critic, kind in self._critics)
        else:
            if solved and (x := resumed_seed(problem, solved)) is not None:
                yield Attempt(problem, x, tuning.RESUMED)
            yield from _along_routes(window, routed, prior if kind == Kind.GRASP else None)
        for detour in DETOURS:
            x = heuristic_seed(problem, detour)
            yield Attempt(problem, x, tuning.COLD_START, critic=critic)

    def _learned(
        self, problem: Problem, guess: Guess, critic: Critic | None, has_critic: bool
    ) -> Iterator[Attempt]:
        max_cost = COST_ALLOWANCE * guess.cost
        if self.method == "critic-cost" and has_critic:
            if critic:
                learned = problem._replace(critics=critic.compiled)
                yield Attempt(learned, guess.x.copy(), tuning.CRITIC_START, max_cost, critic)
            max_cost = math.inf  # what the prior expects is not the hand-set cost
        yield Attempt(problem, guess.x.copy(), tuning.WARM_START, max_cost, critic)
        if critic and self.method == "critic":
            for nudge in _NUDGES:
                yield Attempt(problem, guess.x + nudge, tuning.COLD_START, max_cost, critic)


def _along_routes(window: Window, routed: bool, prior: Prior | None) -> Iterator[Attempt]:
    """On legs that are winding or long, a prior can still shape the grasp itself."""
    problem = window.problem
    if routed and starting_speed(problem) > _CRUISING:
        x = routed_seed(problem, window.routes, prior)
        keep_pace(problem, x)
        yield Attempt(problem, x, tuning.ROUTED_START)
    if routed:  # soft limits would pull a hasty seed through the walls that it goes round
        x = routed_seed(problem, window.routes, prior)
        x[-problem.setup.segments :] += _UNHURRIED
        yield Attempt(problem, x, tuning.ROUTED_START)
    if prior and (routed or problem.setup.segments > SEGMENTS):
        yield Attempt(problem, routed_seed(problem, window.routes, prior), tuning.COLD_START)
    if routed:
        yield Attempt(problem, routed_seed(problem, window.routes, None), tuning.COLD_START)
