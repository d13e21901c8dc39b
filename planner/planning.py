"""From a mission to a checked trajectory, or to a refusal."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import get_args

from common.clock import now_ns
from common.errors import InputError, blaming
from common.settings import choices
from common.vehicle import Vehicle, load_vehicle
from planner import tuning
from planner.attempts import MAX_JUDGED, Strategy
from planner.bundle import SHIPPED_BUNDLE, Bundle, Method, load_bundle, read_manifest
from planner.fingerprint import check_fingerprint
from planner.formulate import Formulator
from planner.mission import Mission, Object
from planner.problem import Bounds
from planner.refiner import Candidate, Refiner, stricter
from planner.refusal import blame, explain
from planner.routing import load_routing, may_need_routing
from planner.solver import NO_DEADLINE
from planner.trajectory import StartState, Trajectory, joined
from planner.warm_start import WarmStart
from planner.warm_up import warm_up_mission
from planner.window import Course, Window
from planner.window_check import objection

DEFAULT_BUDGET_MS = 50.0

_SLOWER = 0.6  # of the speed limit, for a second try at a mission with a long leg


class Planner:
    """Plans for one vehicle. It reuses its memory, so give each thread its own.

    `models` is a bundle or its folder. The default is the shipped bundle if that suits the vehicle,
    and none otherwise. The default `method` is the bundle's best, or without one the heuristic.
    """

    def __init__(
        self,
        vehicle: Vehicle | None = None,
        method: Method | None = None,
        models: Bundle | str | Path | None = None,
    ) -> None:
        self.vehicle = vehicle or load_vehicle()
        self.bundle = choose_bundle(self.vehicle, method, models)
        self.method = method or (
            self.bundle.manifest.default_method if self.bundle else "heuristic"
        )
        self.formulator = Formulator(self.vehicle)
        self.refiner = Refiner(self.vehicle.tool_drop)
        self._strategy = Strategy(self.method, self.bundle)
        # Load the kernels now, outside any budget.
        mission = warm_up_mission(self.vehicle)
        window = self.formulator.window(
            self.formulator.course(mission), 0, StartState(mission.start)
        )
        for attempt in list(self._strategy.attempts(window))[:1]:
            trajectory = self.refiner.refine(*attempt[:3]).trajectory
            attempt.judge(trajectory)
            trajectory.sample(0.0)

    def plan(
        self,
        mission: Mission,
        budget_ms: float | None = DEFAULT_BUDGET_MS,
        start: StartState | None = None,
        warm: WarmStart | None = None,
        held: Object | None = None,
    ) -> Trajectory:
        """Return a trajectory that has passed the safety check, or a refusal that says why not.

        The budget is for each step, and for each stride of a long leg. With None only iterations
        are limited, so results repeat. `held` is an object that is in the gripper from the start.
        Raises InputError for a mission that no trajectory could satisfy.
        """
        if may_need_routing(mission):
            load_routing()
        clock = now_ns()
        check_budget(budget_ms)
        course, start = self.formulator.course(mission, held), start or StartState(mission.start)
        result, cruised = self._plan_course(mission, course, start, warm, budget_ms, clock)
        if cruised and not result.ok:  # a cruise may have ended too fast for what came next
            speed = _SLOWER * float(course.limits.speed)
            course = course._replace(limits=Bounds.like(course.limits, speed=speed))
            with suppress(InputError):  # a step may demand more speed than that
                slower, _ = self._plan_course(mission, course, start, warm, budget_ms, now_ns())
                result = slower if slower.ok else result
            return replace(result, planning_ms=(now_ns() - clock) / 1e6)
        return result

    def _plan_course(
        self,
        mission: Mission,
        course: Course,
        start: StartState,
        warm: WarmStart | None,
        budget_ms: float | None,
        clock: int,
    ) -> tuple[Trajectory, bool]:
        """Plan window after window. Also return whether any of them cruised."""
        window = self.formulator.first_window(course, start, warm)
        parts: list[Trajectory] = []
        windows, earlier = {}, warm.previous.windows if warm else {}
        calls = iterations = cruises = 0
        while True:
            # A step may also use what earlier ones left of their budgets.
            shares = window.steps.stop + cruises + len(window.marks)
            deadline = deadline_ns(clock, budget_ms, max(shares, 1))
            cruises += bool(window.marks)
            key = len(mission.steps) - window.steps.start, len(window.marks)
            if parts:
                best, tried = self.search(window, deadline, solved=earlier.get(key))
            else:
                best, tried = self.search(window, deadline, warm)
            calls += len(tried)
            iterations += sum(candidate.trajectory.iterations for candidate in tried)
            if best is None:
                late = f"the budget of {budget_ms} ms ran out, so try a larger one. By then: "
                why = late * (now_ns() >= deadline) + explain(mission, course, window, tried)
                parts = [Trajectory(why)]
                break
            windows[key] = best
            parts.append(window.kept_part(best))
            if reason := objection(course, window, parts[-1]):
                parts = [Trajectory(blame(mission, window.steps.start, reason))]
            if reason or window.is_last:
                break
            window = self.formulator.next_window(course, window, parts[-1])
        whole = replace(
            joined(parts),
            planning_ms=(now_ns() - clock) / 1e6,
            optimizer_calls=calls,
            iterations=iterations,
            windows=windows,
        )
        return whole, cruises > 0

    def search(
        self,
        window: Window,
        deadline: int = NO_DEADLINE,
        warm: WarmStart | None = None,
        solved: Trajectory | None = None,
    ) -> tuple[Trajectory | None, list[Candidate]]:
        """Return the first safe trajectory that is accepted, else the best safe one, and all."""
        best, best_rank, tried = None, math.inf, []
        for number, attempt in enumerate(self._strategy.attempts(window, warm, solved), start=1):
            tried.append(
                self.refiner.refine(attempt.problem, attempt.x, attempt.schedule, deadline)
            )
            if tried[-1].fault is not None and best is None and now_ns() < deadline:
                firmer = stricter(attempt.problem)
                tried.append(self.refiner.refine(firmer, attempt.x, tuning.WARM_START, deadline))
            trajectory, fault = tried[-1]
            if fault is None:
                accepted, rank = attempt.judge(trajectory)
                if accepted:
                    return trajectory, tried
                if best is None or rank < best_rank:
                    best, best_rank = trajectory, rank
            if now_ns() >= deadline or (best is not None and number >= MAX_JUDGED):
                break
        return best, tried


def choose_bundle(
    vehicle: Vehicle, method: Method | None, models: Bundle | str | Path | None
) -> Bundle | None:
    """Return the bundle that a Planner with these arguments uses."""
    if method not in (None, *get_args(Method)):
        raise InputError(f"method is {method!r}; {choices(str(method), get_args(Method))}")
    if isinstance(models, Bundle):
        return models
    if models is None and method == "heuristic":
        return None
    if models is None and method is None:
        if not SHIPPED_BUNDLE.exists():
            return None
        with blaming(SHIPPED_BUNDLE):
            trained_for = read_manifest(SHIPPED_BUNDLE).fingerprint
        try:
            check_fingerprint(trained_for, vehicle)
        except InputError:
            return None
    return load_bundle(SHIPPED_BUNDLE if models is None else models, vehicle)


def deadline_ns(began_ns: int, budget_ms: float | None, steps: int = 1) -> int:
    if budget_ms is None:
        return NO_DEADLINE
    return began_ns + int(min(budget_ms * steps, 1e9) * 1e6)


def check_budget(budget_ms: float | None) -> None:
    if budget_ms is not None and not budget_ms > 0:
        raise InputError(f"the budget is {budget_ms} ms; expected above 0")
