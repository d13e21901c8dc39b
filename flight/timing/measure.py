"""Starts a bench and a service, has the service timed, and sums up."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

import numpy as np
from msgspec.structs import replace

from common.cli import say
from common.errors import InputError
from common.records import Array
from common.vehicle import load_vehicle
from flight.client import Client, Message, ServiceError
from flight.service.clocks import DeadlineClock
from flight.service.config import ServiceConfig, config_toml
from flight.service.stopwatch import MEASURES
from flight.signals import TICK_PERIOD
from flight.timing.bench import Bench
from planner.planning import DEFAULT_BUDGET_MS

_BENCH_PRIORITY = 40  # it stands in for hardware, which never waits for a CPU
_CHECK_TIME = 15.0  # s for the pre-flight check to pass
_MEMORY_SAMPLES = 20


def measure(
    seconds: float, vehicle: Path | None, models: Path | None, method: str | None
) -> Message:
    memory: list[Message] = []
    over = Event()
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        Bench(load_vehicle(vehicle)) as bench,
    ):
        config = replace(
            bench.config(Path(folder)),
            vehicle=str(vehicle.absolute()) if vehicle else "",
            models=str(models.absolute()) if models else "",
            method=method,
        )
        with _running(bench), _serving(config, Path(folder)) as client:
            status = client.status()
            for reply in client.follow("timing", seconds=seconds):
                if reply.get("say") == "timing":
                    say(f"timing {seconds:g} s of flight")
                    sampling = status["pids"], seconds, over, memory
                    Thread(target=_sample_memory, args=sampling, daemon=True).start()
            over.set()
            if "tick_us" not in reply or not memory:
                raise ServiceError(f"the bench flight failed: {reply['reason']}")
    return _summary(reply, status, memory)


def pss_mb(pid: int) -> float:
    """Return a process's memory, counting its share of the pages that it has in common."""
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Pss:")) * 1024 / 1e6


def _sample_memory(pids: dict[str, int], seconds: float, over: Event, out: list[Message]) -> None:
    with suppress(OSError):
        while not over.wait(seconds / (_MEMORY_SAMPLES + 1)) and len(out) < _MEMORY_SAMPLES:
            out.append({name: pss_mb(pid) for name, pid in pids.items()})


@contextmanager
def _running(bench: Bench) -> Iterator[None]:
    def run() -> None:
        os.setsid()  # Ctrl-C must leave the service something to land on
        with suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(_BENCH_PRIORITY))
        clock, parent, stepped = DeadlineClock(), os.getppid(), time.monotonic()
        while os.getppid() == parent and (now := clock.wait()):
            while stepped < now - TICK_PERIOD / 2:  # the body must not lose time, as a clock may
                stepped += TICK_PERIOD
                bench.step(stepped)

    process = multiprocessing.get_context("fork").Process(target=run)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


@contextmanager
def _serving(config: ServiceConfig, folder: Path) -> Iterator[Client]:
    path, journal = folder / "service.toml", folder / "journal"
    path.write_text(config_toml(config))
    say("starting the service; the first time, it compiles for a minute or two")
    command = [sys.executable, "-P", "-m", "flight", "serve", str(path)]
    with journal.open("w") as errors, subprocess.Popen(command, stderr=errors) as service:
        try:
            client = Client(config.socket)
            if not _became_ready(client, service):
                last_words = journal.read_text().strip().rpartition("\n")[2]
                raise InputError(last_words.removeprefix("error: "))
            yield client
        finally:
            service.kill()


def _became_ready(client: Client, service: "subprocess.Popen[bytes]") -> bool:
    answered = None
    while service.poll() is None:
        with suppress(ServiceError):
            if not (failures := [str(item) for item in client.check() if not item.ok]):
                return True
            answered = answered or time.monotonic()
        if answered and time.monotonic() > answered + _CHECK_TIME:
            raise ServiceError(f"the pre-flight check failed on the bench: {'. '.join(failures)}")
        time.sleep(0.25)
    return False


def _summary(reply: Message, status: Message, memory: list[Message]) -> Message:
    def spread(values: Any, *percents: int) -> dict[str, float]:
        found = {f"p{percent}": float(np.percentile(values, percent)) for percent in percents}
        return {**found, "max": float(np.max(values))}

    def microseconds(name: str) -> Array:
        return np.repeat(*np.transpose(reply[name])) + 1  # rounded up

    timed = {name: microseconds(name) for name in MEASURES}
    edges = [0, 100, 150, 200, 250, 300, 350, 400, 500, 700, 1000, 2000, 5000]
    counts = np.histogram(timed["tick_us"], [*edges, np.inf])[0].tolist()
    totals, plans = [sum(sample.values()) for sample in memory], microseconds("planning_us") / 1e3
    return {
        "ticks": len(timed["tick_us"]),
        "missed": reply["missed"],
        **{name: spread(values, 50, 99) for name, values in timed.items()},
        "histogram": [{"from_us": us, "ticks": n} for us, n in zip(edges, counts, strict=True)],
        "plans": len(plans),
        "planning_ms": spread(plans, 50, 90, 99),
        "budget_ms": DEFAULT_BUDGET_MS,
        "over_budget": int((plans > DEFAULT_BUDGET_MS).sum()),
        "pss_mb": {"total": max(totals), **memory[-1]},
        "pss_growth_mb": {name: memory[-1][name] - memory[0][name] for name in memory[0]},
        "real_time": status["real_time"],
        "load_average": os.getloadavg()[0],
        "interrupted": reply["reason"],
    }
