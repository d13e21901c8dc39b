"""The operator's process: answers the socket, and runs one job at a time."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import msgspec

from common.errors import InputError
from flight.client import Message
from flight.service import grounded, ladder
from flight.service.cockpit import words
from flight.service.crew import Crew
from flight.service.messages import Channel, Say
from flight.service.missions import run_mission
from flight.service.requests import parse_request
from flight.service.sortie import Interrupted, Sortie
from flight.service.status import describe
from flight.supervisor import TRANSITIONS, Event, Phase
from flight.timing.workload import be_timed
from planner.trajectory import Refused

ABANDONED_HOLD = 10.0  # s that the vehicle holds, once a job's client has gone, before it lands

_JOBS: dict[str, Callable[..., Awaitable[None]]] = {
    "signs": grounded.sign_check,
    "shadow": grounded.shadow,
    "hover": ladder.hover,
    "rate-step": ladder.rate_step,
    "empty-grasp": ladder.empty_grasp,
    "run": run_mission,
    "timing": be_timed,
}
_LONGEST_REQUEST = 1 << 23  # bytes
_SETTLING_TURNS = 8  # of the event loop, in which every task that can go on has done so


def run_desk(
    crew: Crew, listener: socket.socket, loops_end: Channel, stow: Callable[[], object]
) -> None:
    """Run until the loop and its standby have gone. Signals are for them, as they land first."""
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    loops_end.link.close()
    asyncio.Runner().run(Desk(crew).serve(listener, stow))
    os._exit(0)  # a job that was cancelled instead would wait for a landing that nobody reports


class Desk:
    def __init__(self, crew: Crew) -> None:
        self.crew, self.cockpit = crew, crew.cockpit
        self.sortie: Sortie | None = None
        self._orders = 0  # how often an operator has said hold or land

    async def serve(self, listener: socket.socket, stow: Callable[[], object]) -> None:
        channel = self.cockpit.channel
        asyncio.get_running_loop().add_reader(channel.link, self.cockpit.take_news)
        work = asyncio.create_task(self._work(listener))
        gone = asyncio.create_task(self.cockpit.until(lambda: channel.closed))
        await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        asyncio.get_running_loop().remove_reader(channel.link)
        if channel.closed and self.cockpit.phase != Phase.PREFLIGHT:
            stow()  # PX4 is about to land, and the fingers would meet the floor before the feet
        if work.done():
            work.result()
        work.cancel()
        await self.crew.planner.stop()

    async def _work(self, listener: socket.socket) -> None:
        crew, cockpit = self.crew, self.cockpit
        await crew.planner.start()
        cockpit.order(Say.READY, not crew.planner.problem)
        await cockpit.until(lambda: cockpit.batches)
        await asyncio.start_unix_server(self._answer, sock=listener, limit=_LONGEST_REQUEST)
        chores = [crew.planner.keep_alive(), crew.land_when_needed(), self._announce_phases()]
        await asyncio.gather(*chores, *([self._keep_step()] if crew.config.stepped_clock else []))

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        def reply(message: Message) -> None:
            if not writer.is_closing():
                writer.write(msgspec.json.encode(message) + b"\n")

        try:
            do, arguments = parse_request(await reader.readline())
            if do in _JOBS:
                await self._supervise_job(do, arguments, reader, reply)
            else:
                reply({"done": True, **await self._answer_at_once(do)})
        except (ValueError, ConnectionError) as error:  # an InputError is a ValueError
            reply({"error": str(error)})
        finally:
            writer.close()

    async def _answer_at_once(self, do: str) -> Message:
        if do == "check":
            if self.crew.config.models and not self.sortie:
                await self.crew.planner.check_bundle()
            return {"checks": self.crew.preflight.checks()}
        if do in ("hold", "land"):
            self._orders += 1
            self._call_off(f"an operator asked to {do}")
            self.cockpit.order(Say.HOLD if do == "hold" else Say.LAND)
            await self.cockpit.pause(0.05)
        return describe(self.crew, self.sortie)

    async def _supervise_job(
        self,
        do: str,
        arguments: dict[str, Any],
        client: asyncio.StreamReader,
        reply: Callable[[Message], None],
    ) -> None:
        if self.sortie:
            reason = f"`flight {self.sortie.name}` is under way; wait for it, or `flight hold`"
            reply({"done": True, "complete": False, "reason": reason, "log": None})
            return
        self.sortie = sortie = Sortie(self.crew, do, reply)
        job = asyncio.create_task(self._run_job(sortie, arguments))
        hang_up = asyncio.create_task(_hang_up(client))
        await asyncio.wait([job, hang_up], return_when=asyncio.FIRST_COMPLETED)
        hang_up.cancel()
        if job.done() or sortie.called_off or sortie.stage == "landing":
            reply(await job)
            return
        self._call_off("its client went away")
        if (self.cockpit.phase, Event.HOLD_REQUESTED) in TRANSITIONS or sortie.stage == "takeoff":
            self.cockpit.order(Say.HOLD)
        orders = self._orders
        await asyncio.gather(job, return_exceptions=True)
        serial = self.cockpit.sample.serial
        await self.cockpit.pause(ABANDONED_HOLD)
        await self.cockpit.until(lambda: not self.sortie)
        # Unless someone has taken charge meanwhile.
        if self.cockpit.phase == Phase.HOLD and (self._orders, self.cockpit.sample.serial) == (
            orders,
            serial,
        ):
            self.cockpit.order(Say.LAND)

    async def _run_job(self, sortie: Sortie, arguments: dict[str, Any]) -> Message:
        reason, room = None, self.crew.room
        try:
            await _JOBS[sortie.name](sortie, **arguments)
        except (Interrupted, Refused, InputError) as error:
            if isinstance(error, InputError) and not sortie.flew:
                raise
            reason = str(error)
            self.cockpit.order(Say.TEXT, f"stopped: {reason}", "warning")
        finally:
            try:
                if sortie.flew:
                    await sortie.land()
                elif self.cockpit.phase != Phase.PREFLIGHT:  # refused: it is still in the old room
                    self.crew.room = room
            finally:
                self.sortie = None
        if reason is None and self.cockpit.phase != Phase.PREFLIGHT:
            reason = sortie.called_off or words(self.cockpit.cause).replace("_", " ")
        log = self.cockpit.report.log if sortie.flew else None
        ending = {"complete": reason is None, "reason": reason, "phase": words(self.cockpit.phase)}
        return {"done": True, **ending, **sortie.results, "log": log}

    def _call_off(self, reason: str) -> None:
        if self.sortie:
            self.sortie.called_off = reason

    async def _announce_phases(self) -> None:
        cockpit, phase = self.cockpit, Phase.PREFLIGHT
        while True:
            await cockpit.until(lambda known=phase: cockpit.phase != known)  # type: ignore[misc]
            phase = cockpit.phase
            with suppress(OSError):  # a closed terminal must not bring the service down
                print(f"{words(phase)} ({words(cockpit.cause)})", file=sys.stderr)

    async def _keep_step(self) -> None:
        """Hold the simulated clock until each batch of samples has been acted on."""
        cockpit, answered = self.cockpit, 0
        while True:
            await cockpit.until(lambda done=answered: cockpit.batches > done)  # type: ignore[misc]
            calm = 0
            while calm < _SETTLING_TURNS:
                calm = 0 if self.crew.planner.busy else calm + 1
                await asyncio.sleep(0 if calm else 0.002)
            answered += 1
            cockpit.order(Say.STEP)


async def _hang_up(client: asyncio.StreamReader) -> None:
    with suppress(ConnectionError):
        while await client.read(4096):
            pass
