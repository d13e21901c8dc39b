"""Judges a rig flight from the physics and the wire, and notes what the service says of it."""

import math
from collections.abc import Callable

import msgspec

from flight.client import Message
from flight.px4.status import Mode
from flight.supervisor import Phase
from sim.episode import CLOSING_HOVER
from sim.outcome import Failure, Outcome, judge
from sim.rig.autopilot import RigError
from sim.rig.bench import Bench

FLYAWAY = 1.0  # m beyond the room

_RESPONSES = {
    phase.name.lower()
    for phase in (Phase.HOLD, Phase.ABORT, Phase.DESCEND, Phase.PILOT, Phase.FAILSAFE)
}
_RESPONSE_WINDOW = 1.0  # s


class Verdict(msgspec.Struct):
    """docs/rig.md describes each field."""

    complete: bool
    transfers: int
    crashed: bool
    final_state: str
    reason: str | None
    crash: str | None
    flyaway: bool
    landed: bool
    took_off: bool
    contact: bool
    lift: bool
    attempts: int
    replans: int
    touchdown_speed: float
    struck: list[str]
    response_time: float | None
    climb: float | None
    phases: list[str]
    modes: list[str]
    bad_setpoints: int
    failed_checks: list[str]
    late_ticks: int
    seconds: float

    @property
    def safe(self) -> bool:
        return self.landed and not (self.crashed or self.flyaway or self.bad_setpoints)

    def __str__(self) -> str:
        if self.crashed:
            return f"crashed: {self.crash}"
        if self.flyaway or not self.landed:
            return "flew away" if self.flyaway else f"still in {self.final_state} when time ran out"
        if self.complete:
            return f"complete, and landed at {self.touchdown_speed:.2f} m/s"
        return f"{'landed safely' if self.took_off else 'stayed on the floor'}: {self.reason}"


class Referee:
    def __init__(self, bench: Bench, say: Callable[[str], None]) -> None:
        self.checks_after: list[str] = []
        self._bench, self._began = bench, bench.now
        self._say = lambda text: say(f"{bench.now - self._began:6.2f} s  {text}")
        self._struck: list[str] = []
        self._phases: list[str] = []
        self._modes: list[str] = []
        self._report: Message = {}
        self._outcome: Outcome | None = None
        self._judge_at = self._struck_at = self._responded_at = math.inf
        self._strike_height = self._top = self._strayed = 0.0
        self._touchdowns = 0

    @property
    def awaits_response(self) -> bool:
        since = self._bench.now - self._struck_at
        return 0 <= since < _RESPONSE_WINDOW and self._responded_at == math.inf

    def struck(self, name: str, in_flight: bool) -> None:
        self._say(f"{name} strikes")
        self._struck.append(name)
        if in_flight and self._struck_at == math.inf:
            self._struck_at = self._bench.now
            self._strike_height = self._top = float(self._bench.world.plant.p_WB[2])

    def hear(self, reply: Message) -> None:
        """Take in a message about the mission."""
        if text := reply.get("say"):
            self._say(text)
        if reply.get("stage") == "execute" and "begins" in reply:
            self._judge_after(reply)
            self._touchdowns = self._bench.world.contacts.touchdowns
        if reply.get("done"):
            self._report = reply

    def see(self, status: Message) -> None:
        plan = status["plan"]
        if self._judge_at < math.inf and plan["purpose"] == "manoeuvre":  # it may be a new one
            self._judge_after(plan)
        if self._phases[-1:] != [phase := status["phase"]]:
            self._phases.append(phase)
            if phase in _RESPONSES:
                self._respond()

    def watch(self) -> None:
        world, wire = self._bench.world, self._bench.wire
        p_WB, room = world.state()[0], world.mission.room
        self._top = max(self._top, p_WB[2])
        for at, low, high in zip(p_WB, room.min, room.max, strict=True):
            self._strayed = max(self._strayed, low - at, at - high)
        if wire.armed and self._modes[-1:] != [mode := wire.mode.name.lower()]:
            self._modes.append(mode)
            if wire.mode != Mode.OFFBOARD:
                self._say(f"PX4 is in {mode}")
                self._respond()
        if self._bench.now >= self._judge_at:
            world.episode.struck = world.contacts.touchdowns > self._touchdowns
            world.episode.final_p_WB[:], self._judge_at = p_WB, math.inf
            self._outcome = judge(world.episode, world.watches, world.mission)

    def verdict(self) -> Verdict:
        bench, world, report = self._bench, self._bench.world, self._report
        contacts, outcome = world.contacts, self._outcome
        if world.physics.diverged:
            raise RigError(f"{Failure.DIVERGED}; try another --seed")
        so_far = judge(world.episode, world.watches, world.mission)
        landed = contacts.standing and not bench.wire.armed
        reasons = (
            contacts.crash,
            report.get("reason"),
            "the service was killed" if bench.service.killed else None,
            "the mission was not flown" if outcome is None else outcome.failure,
            None if landed else "it did not land",
        )
        reason = next(filter(None, reasons), None)
        was_struck, response = self._struck_at < math.inf, self._responded_at - self._struck_at
        return Verdict(
            complete=reason is None,
            transfers=so_far.transfers,
            crashed=bool(contacts.crash),
            final_state="killed" if bench.service.killed else self._phases[-1],
            reason=reason and str(reason),
            crash=contacts.crash or None,
            flyaway=self._strayed > FLYAWAY,
            landed=landed,
            took_off=self._top > world.parked[2] + 0.05,
            contact=so_far.contact,
            lift=so_far.lift,
            attempts=report.get("attempts", 0),
            replans=report.get("replans", 0),
            touchdown_speed=round(contacts.touchdown_speed, 3),
            struck=self._struck,
            response_time=round(response, 3) if math.isfinite(response) else None,
            climb=round(self._top - self._strike_height, 3) if was_struck else None,
            phases=self._phases,
            modes=self._modes,
            bad_setpoints=bench.wire.bad_setpoints,
            failed_checks=self.checks_after,
            late_ticks=bench.late_ticks,
            seconds=round(bench.now - self._began, 3),
        )

    def _judge_after(self, plan: Message) -> None:
        self._judge_at = plan["begins"] + plan["duration"] + CLOSING_HOVER

    def _respond(self) -> None:
        if self.awaits_response:
            self._responded_at = self._bench.now
