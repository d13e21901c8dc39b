"""The planner's process, and the operator's handle on it. One that dies or hangs is replaced."""

import asyncio
import pickle
import sys
from contextlib import suppress
from typing import Any

from common.errors import InputError
from common.vehicle import Vehicle
from flight.reference import Reference
from flight.service.config import ServiceConfig
from planner.trajectory import Refused

_PATIENCE = 10.0  # s; a plan takes milliseconds
_GONE = (asyncio.IncompleteReadError, ConnectionError, TimeoutError)


class PlannerProcess:
    def __init__(self, config: ServiceConfig, vehicle: Vehicle) -> None:
        self._settings = vehicle, config.method, config.models or None
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._patience = None if config.stepped_clock else _PATIENCE  # such a clock waits for it
        self.bundle: dict[str, Any] = {}  # its name, method and folder
        self.problem = "starting"  # why it cannot plan, or ""
        self.bundle_problem = ""
        self.deaths = 0

    @property
    def pid(self) -> int | None:
        return self._process.pid if self._process else None

    @property
    def busy(self) -> bool:
        return self._turn.locked()

    async def start(self) -> None:
        async with self._turn:
            await self._revive()

    async def keep_alive(self) -> None:
        while self._process:
            await self._process.wait()
            await self.start()
            if self.problem:
                await asyncio.sleep(1.0)

    async def call(self, name: str, *arguments: Any) -> Any:
        """Return what this method of the Router returns, or raise what it raises."""
        async with self._turn:
            for _ in range(2):
                await self._revive()
                if self.problem:
                    break
                try:
                    async with asyncio.timeout(self._patience):
                        result = await self._exchange((name, arguments))
                except _GONE:
                    await self.stop()
                    continue
                if isinstance(result, Refused | InputError):
                    raise result
                return result
        raise Refused(f"the planner failed: {self.problem or 'it crashed twice on this plan'}")

    async def leg(self, name: str, *arguments: Any) -> Any:
        """As `call`, for a method that returns a Leg or None."""
        leg = await self.call(name, *arguments)
        # An unpickled record ignores writes.
        return leg and leg._replace(reference=Reference.table([leg.reference])[0])

    async def check_bundle(self) -> None:
        with suppress(Refused):
            self.bundle_problem = await self.call("check_bundle")

    async def stop(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.wait()

    async def _revive(self) -> None:
        if self._process and self._process.returncode is None:
            return
        self.problem, self.deaths = "starting", self.deaths + (self._process is not None)
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "flight.service.planner_main"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
        )
        try:
            self.bundle_problem, self.bundle = await self._exchange(self._settings)
            self.problem = ""
        except _GONE:
            self.problem = "it crashed while starting"
            await self.stop()

    async def _exchange(self, request: Any) -> Any:
        assert self._process
        requests, replies = self._process.stdin, self._process.stdout
        assert requests
        assert replies
        requests.write(pickle.dumps(request))
        await requests.drain()
        size = int.from_bytes(await replies.readexactly(4))
        return pickle.loads(await replies.readexactly(size))
