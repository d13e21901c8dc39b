"""One flight on the rig: check, run the mission, strike with a fault, and judge what follows."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from common.errors import InputError
from flight.check import Check
from flight.client import Message
from flight.signals import TICK_PERIOD
from planner.mission import Mission
from sim.following import SHIFT_LEAD
from sim.rig.bench import Bench, Script, Setup
from sim.rig.faults import Fault, Moment, find_fault
from sim.rig.verdict import Referee, Verdict

_HOVER_STRIKE = 0.3  # s into the hover at `start`
_LONGEST_FLIGHT = 120.0  # s, and as much again for each further step
_AFTER_A_CRASH = 1.0  # s
_STATUS_PERIOD = 0.25  # s; every other tick while a response is awaited


def fly_rig(
    mission: Mission,
    setup: Setup,
    faults: Sequence[str] = (),
    fault_at: float | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Verdict:
    """`fault_at` counts from the beginning of the mission's own trajectory."""
    chosen = [find_fault(name) for name in dict.fromkeys(faults)]
    _check_choices(mission, setup, chosen, fault_at)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="osprey-rig-")))
        say("Starting the service...")
        return _Flight(Bench(mission, setup, folder, stack), chosen, fault_at, say).fly()


def _check_choices(mission: Mission, setup: Setup, faults: list[Fault], at: float | None) -> None:
    needs = {fault.needs for fault in faults}
    problems = {
        "--px4 and --hitl are two autopilots; choose one": setup.px4 and setup.hitl,
        "real hardware runs in real time; drop --stepped": (
            setup.stepped and (setup.hitl or setup.servos)
        ),
        "--fault-at needs a --fault that strikes in flight; docs/failsafes.md lists them": (
            at is not None and all(fault.moment != Moment.IN_FLIGHT for fault in faults)
        ),
        f"--fault-at is {at}; expected seconds from 0 up": not 0 <= (at or 0) < math.inf,
        "with --hitl the transmitter is yours; cause this fault by hand": (
            "radio" in needs and setup.hitl
        ),
        "this fault needs the emulated servos; drop --servos": "servos" in needs and setup.servos,
        "this fault needs a grasp; add one to the mission": "object" in needs and not mission.steps,
    }
    if problem := next((text for text, holds in problems.items() if holds), None):
        raise InputError(problem)


class _Flight:
    def __init__(
        self, bench: Bench, faults: list[Fault], fault_at: float | None, say: Callable[[str], None]
    ) -> None:
        self._bench, self._faults, self._fault_at = bench, faults, fault_at
        self._referee = Referee(bench, say)
        self._scripts: dict[Script, float] = {}  # and when each goes on
        self._shift = self._shift_object() if any(bench.world.mission.sim.shift) else None

    def fly(self) -> Verdict:
        bench, operator = self._bench, self._operate()
        self._scripts = {operator: bench.now, self._watch(): bench.now}
        self._strike_at(Moment.POWER_ON)
        while operator in self._scripts:
            for script, due in list(self._scripts.items()):
                if bench.now >= due - TICK_PERIOD / 2:
                    if (wait := next(script, None)) is None:
                        del self._scripts[script]
                    else:
                        self._scripts[script] = bench.now + wait
            bench.tick()
            self._referee.watch()
        return self._referee.verdict()

    def _operate(self) -> Script:
        bench, referee = self._bench, self._referee
        yield from self._await_checks()
        if self._strike_at(Moment.READY):
            yield 1.0
            yield from self._await_checks()
        mission = bench.world.mission
        job = bench.service.ask("run", mission=mission, speed_scale=1.0, method=None)
        deadline = bench.now + _LONGEST_FLIGHT * max(len(mission.steps), 1)
        while bench.now < deadline and (bench.wire.armed or not job.over):
            for reply in job.replies():
                self._follow(reply)
            if bench.world.contacts.crash:
                deadline = min(deadline, bench.now + _AFTER_A_CRASH)
            yield 0.0
        yield 2 * _STATUS_PERIOD
        job.close()
        if not bench.service.killed:
            referee.checks_after = yield from self._failed_checks()

    def _follow(self, reply: Message) -> None:
        if "error" in reply:
            raise InputError(f"the service rejects the mission: {reply['error']}")
        self._referee.hear(reply)
        stage = reply.get("stage")
        if stage == "at_start":
            self._bench.world.start_carts()
        elif stage == "execute" and self._shift and reply.get("events"):
            when = reply["begins"] + reply["events"][0]["t"] - SHIFT_LEAD
            self._scripts[self._shift], self._shift = when, None
        if stage == "at_start" and self._fault_at is None:
            self._strike_at(Moment.IN_FLIGHT, self._bench.now + _HOVER_STRIKE)
        elif stage == "execute" and self._fault_at is not None and "begins" in reply:
            self._strike_at(Moment.IN_FLIGHT, reply["begins"] + self._fault_at)
        elif stage == "landing":
            self._strike_at(Moment.LANDING)

    def _strike_at(self, moment: Moment, when: float = -math.inf) -> bool:
        due = [fault for fault in self._faults if fault.moment == moment]
        self._faults = [fault for fault in self._faults if fault not in due]
        self._scripts.update((self._strike(fault), when) for fault in due)
        return bool(due)

    def _strike(self, fault: Fault) -> Script:
        self._referee.struck(fault.name, fault.moment == Moment.IN_FLIGHT)
        yield from fault.script(self._bench) or ()

    def _shift_object(self) -> Script:
        if (world := self._bench.world).targets:
            world.physics.move_object(0, world.mission.sim.shift)
        yield 0.0

    def _await_checks(self) -> Script:
        """If they never pass the mission is still asked for, and the service has to refuse it."""
        deadline = self._bench.now + self._bench.autopilot.warm_up
        while (yield from self._failed_checks()) and self._bench.now < deadline:
            yield 0.25

    def _failed_checks(self) -> Generator[float, None, list[str]]:
        answer = yield from self._ask("check")
        checks = [Check(*item) for item in answer.get("checks", ())]
        return [str(check) for check in checks if not check.ok] if checks else ["no answer"]

    def _watch(self) -> Script:
        service = self._bench.service
        while True:
            service.check_alive()
            if status := (yield from self._ask("status")):
                service.pids = status["pids"]
                self._referee.see(status)
            due = self._bench.now + _STATUS_PERIOD
            while self._bench.now < due and not self._referee.awaits_response:
                yield 0.0

    def _ask(self, do: str) -> Generator[float, None, Message]:
        conversation, deadline = self._bench.service.ask(do), self._bench.now + 10.0
        try:
            yield 0.0
            while not (replies := conversation.replies()):
                if conversation.over or self._bench.now > deadline:
                    return {}
                yield 0.0
            return replies[0]
        finally:
            conversation.close()
