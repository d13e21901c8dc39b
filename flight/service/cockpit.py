"""The operator's process's view of the control loop, and its orders to it."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import msgspec
import numpy as np

from arm.grip import Grip
from common.rotations import quat, yaw_of
from common.vectors import vec
from flight.reference import Reference
from flight.sample import NEVER, Sample
from flight.service.messages import Channel, Report, Say
from flight.service.sightings import Sightings
from flight.signals import TICK_PERIOD
from flight.supervisor import NO_EVENT, Event, Phase
from planner.trajectory import StartState

_LOST_OFFER = 1.0  # s without an answer; the loop that took the plan may have died


class Cockpit:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.sample = Sample.new(phase=Phase.PREFLIGHT, cause=NO_EVENT, pose_age=NEVER)
        self.report: Report  # the first comes before any sample
        self.listeners: list[Callable[[Sample], None]] = []  # each is given every sample
        self.sightings = Sightings()
        self.batches = 0
        self._news = asyncio.Event()
        self._serial = 0
        self._begins: float | None = None

    @property
    def now(self) -> float:
        return float(self.sample.inputs.now)

    @property
    def phase(self) -> Phase:
        return Phase(self.sample.phase)

    @property
    def cause(self) -> Event | None:
        return None if self.sample.cause == NO_EVENT else Event(self.sample.cause)

    @property
    def grip(self) -> Grip:
        return Grip(self.sample.inputs.servos.grip)

    @property
    def pose(self) -> StartState:
        """Where the next leg begins: where the vehicle stands, or where it is meant to hover."""
        sample = self.sample
        if self.phase == Phase.PREFLIGHT:
            return StartState(vec(sample.p_WB.tolist()), yaw=yaw_of(quat(sample.q_WB)))
        return StartState(vec(sample.wanted_p_WB.tolist()), yaw=float(sample.wanted_yaw))

    def take_news(self) -> None:
        while message := self.channel.receive():
            match message:
                case Say.SAMPLES, data, poses:
                    self.sightings.see(poses, float(self.sample.mocap_delay))
                    for self.sample in np.frombuffer(data, Sample.dtype):
                        for listener in self.listeners:
                            listener(self.sample)
                    self.batches += 1
                case Say.REPORT, report:
                    self.report = report
                case Say.OFFERED, begins:
                    self._begins = begins
        self._news.set()
        self._news = asyncio.Event()

    @contextmanager
    def recording(self) -> Iterator[list[Sample]]:
        samples = [self.sample]
        self.listeners.append(keep := samples.append)
        try:
            yield samples
        finally:
            self.listeners.remove(keep)

    async def until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._news.wait()

    async def pause(self, seconds: float, unless: Callable[[], object] = bool) -> None:
        """Wait on the loop's clock, which may be a simulated one."""
        end = self.now + seconds
        await self.until(lambda: self.now >= end or unless())

    async def offer(self, reference: Reference) -> float:
        """Hand the tick a plan, and return when it will begin."""
        self._begins = None
        self._send_plan(Say.PLAN, reference)
        await self.pause(_LOST_OFFER, lambda: self._begins is not None)
        return self.now if self._begins is None else self._begins

    async def revise(self, reference: Reference, deadline: float) -> bool:
        """Hand the tick a plan in place of the one that it flies. Return whether it took it."""
        self._send_plan(Say.REVISION, reference, deadline)
        decided = deadline + 2 * TICK_PERIOD
        await self.pause(decided - self.now, lambda: self.sample.serial == reference.serial)
        return bool(self.sample.serial == reference.serial)

    def order(self, say: Say, *values: Any) -> None:
        self.channel.send(say, *values, wait=True)

    def note(self, topic: str, data: dict[str, Any]) -> None:
        self.order(Say.NOTE, topic, msgspec.json.encode(data))

    def _send_plan(self, say: Say, reference: Reference, *values: Any) -> None:
        self._serial += 1
        reference.serial = self._serial
        self.order(say, np.asarray(reference).tobytes(), *values)


def words(name: Phase | Event | None) -> str:
    return "" if name is None else name.name.lower()
