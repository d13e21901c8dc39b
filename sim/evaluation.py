"""Plans and flies many scenes, and sums up what happened."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from statistics import NormalDist, fmean
from typing import Any, NamedTuple

import numpy as np

from common.cli import progress
from common.vehicle import Vehicle
from planner.bundle import Bundle, Method
from planner.mission import Mission
from planner.planning import Planner
from sim.backend import MUJOCO, Backend
from sim.draws import Drawer, draw_for
from sim.outcome import Failure, Outcome
from sim.parallel import Spread, spread
from sim.simulator import Simulator


class Stack(NamedTuple):
    """What is being evaluated, as the arguments of a Planner, and where it flies."""

    vehicle: Vehicle
    method: Method | None = None
    bundle: Bundle | None = None
    backend: Backend = MUJOCO


class Trial(NamedTuple):
    outcome: Outcome
    duration: float
    cost: float
    planning_ms: float
    optimizer_calls: int
    iterations: int


@dataclass(frozen=True)
class Evaluation:
    trials: list[Trial]
    seconds: float

    @property
    def completed(self) -> list[bool]:
        return [trial.outcome.complete for trial in self.trials]

    @property
    def failures(self) -> Counter[Failure]:
        return Counter(t.outcome.failure for t in self.trials if t.outcome.failure is not None)

    def to_json(self) -> dict[str, Any]:
        trials = self.trials
        completed = [trial for trial in trials if trial.outcome.complete]
        speeds = [trial.outcome.grasp_speed for trial in completed if trial.outcome.contact]
        percentiles = np.percentile([trial.planning_ms for trial in trials], [50, 90, 99, 100])
        return {
            "scenes": len(trials),
            "planned": len(trials) - self.failures[Failure.REFUSED],
            "contact": sum(trial.outcome.contact for trial in trials),
            "lift": sum(trial.outcome.lift for trial in trials),
            "complete": len(completed),
            "complete_interval": wilson_interval(len(completed), len(trials)),
            "failures": dict(self.failures.most_common()),
            "mean_duration": fmean(trial.duration for trial in completed) if completed else None,
            "mean_grasp_speed": fmean(speeds) if speeds else None,
            "mean_optimizer_calls": fmean(trial.optimizer_calls for trial in trials),
            "mean_iterations": fmean(trial.iterations for trial in trials),
            "planning_ms": dict(
                zip(("p50", "p90", "p99", "max"), percentiles.tolist(), strict=True)
            ),
            "episodes_per_second": len(trials) / self.seconds,
        }

    def __str__(self) -> str:
        summary = self.to_json()
        lines = []
        for stage in ("planned", "contact", "lift", "complete"):
            count, scenes = summary[stage], summary["scenes"]
            low, high = wilson_interval(count, scenes)
            lines.append(
                f"{stage:<10}{count:>7} of {scenes}  {count / scenes:7.2%}  "
                f"(95% interval {low:.2%} to {high:.2%})"
            )
        lines += [
            f"{'failed':<10}{count:>7}  {cause}" for cause, count in summary["failures"].items()
        ]
        for name, unit in (("duration", "s"), ("grasp_speed", "m/s"), ("optimizer_calls", "")):
            if (value := summary[f"mean_{name}"]) is not None:
                lines.append(f"mean {name.replace('_', ' ')}: {value:.3f} {unit}".rstrip())
        times = ", ".join(f"{name} {value:.2f}" for name, value in summary["planning_ms"].items())
        lines += [
            f"planning ms: {times}",
            f"{summary['episodes_per_second']:.1f} episodes a second",
        ]
        return "\n".join(lines)


def evaluate(
    missions: Sequence[Mission], stack: Stack, spread: Spread = spread, drawer: Drawer = draw_for
) -> Evaluation:
    """Plan within the iteration budget and fly each mission once. Results repeat exactly."""
    # One flight here compiles the kernels once, rather than once in every worker.
    run_trials(stack, missions[:1], drawer)
    began = time.perf_counter()
    batches = stack.backend.batches(missions)
    results = (spread if len(batches) > 2 else map)(
        partial(run_trials, stack, drawer=drawer), batches
    )
    trials = (trial for batch in results for trial in batch)
    return Evaluation(list(progress(trials, len(missions), "Flying")), time.perf_counter() - began)


def run_trials(stack: Stack, missions: Sequence[Mission], drawer: Drawer = draw_for) -> list[Trial]:
    planner, simulator = _built(stack)
    plans = [planner.plan(mission, budget_ms=None) for mission in missions]
    flights = simulator.fly_many(zip(missions, plans, strict=True), planner=planner, drawer=drawer)
    return [
        Trial(
            flight.outcome,
            plan.duration,
            plan.cost,
            plan.planning_ms,
            plan.optimizer_calls,
            plan.iterations,
        )
        for flight, plan in zip(flights, plans, strict=True)
    ]


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """Return the 95% interval of a rate, which stays honest near 0 and 1."""
    z = NormalDist().inv_cdf(0.975)
    middle = successes + z**2 / 2
    half = z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4)
    return max((middle - half) / (trials + z**2), 0.0), min((middle + half) / (trials + z**2), 1.0)


@lru_cache(maxsize=2)
def _built(stack: Stack) -> tuple[Planner, Simulator]:
    vehicle, method, bundle, backend = stack
    return Planner(vehicle, method, bundle), Simulator(vehicle, backend)
