"""Restarts the service, on another bundle or the same. It runs on the vehicle."""

import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from common.cli import say
from common.durable import write_whole
from common.errors import InputError
from deploy.layout import DeployError, Layout
from deploy.parcel import unpack
from deploy.service import Service
from deploy.shelf import Shelf
from flight.service.config import ServiceConfig, load_hardware
from flight.service.preflight import MIN_FREE_MB
from planner.bundle import MANIFEST, checksum, load_bundle
from planner.planning import Planner
from planner.warm_up import warm_up_mission

INTERRUPTIONS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)

_TIMED_PLANS = 10
_POLL = 1.0  # s, while waiting for a landing


def push(service: Service, shelf: Shelf, budget_ms: float) -> dict[str, Any]:
    """Take a parcel from stdin."""
    with shelf.reserved():
        service.idle_status()
        say("Uploading...")
        files = unpack(sys.stdin.buffer.read())
        _store(files, shelf)
        say("Verifying on the vehicle...")
        models, planning_ms = _verify(shelf.incoming, service.config, budget_ms)
        name = shelf.shelve(models, checksum(files[MANIFEST]))
        return _switch(service, shelf, name) | {"planning_ms": planning_ms}


def rollback(service: Service, shelf: Shelf) -> dict[str, Any]:
    with shelf.reserved():
        if shelf.damage:
            raise DeployError(shelf.damage)
        status, choice = service.idle_status(), shelf.choice
        name = choice.current if status and shelf.is_stray(status) else choice.previous
        if name is None:
            raise DeployError("there is no earlier bundle; push the one that you want")
        vehicle, _ = load_hardware(service.config)
        if name:
            load_bundle(shelf.path(name), vehicle)
        return _switch(service, shelf, name)


def restart(service: Service, shelf: Shelf) -> str:
    """Restart it on the chosen bundle. Return what is wrong with that, if anything."""
    load_hardware(service.config)  # or a slip in a file would stop a service that runs
    with shelf.reserved():
        service.idle_status()
        service.restart()
        return service.watch()[1]


def mend(service: Service, shelf: Shelf) -> None:
    """Undo the trial of a push that could not do so itself."""
    with shelf.reserved(wait=True):
        try:
            _require_flying(service, shelf, shelf.choice.current)
        except DeployError:
            while service.is_known_busy():
                time.sleep(_POLL)
            _restore(service, shelf)


def _store(files: dict[str, bytes], shelf: Shelf) -> None:
    remedy = "make room, for instance with `deploy pull-logs --delete`"
    free_mb = (shutil.disk_usage(shelf.folder).free - sum(map(len, files.values()))) / 1e6
    if free_mb < MIN_FREE_MB:
        raise DeployError(f"the disk is too full: a flight needs {MIN_FREE_MB} MB free; {remedy}")
    try:
        for name, data in files.items():
            write_whole(shelf.incoming / name, data)
    except OSError as error:
        raise DeployError(f"cannot store the bundle: {error.strerror}; {remedy}") from None


def _verify(folder: Path, config: ServiceConfig, budget_ms: float) -> tuple[str, float]:
    """Return the bundle's name, and the most processor time that a plan took."""
    vehicle, _ = load_hardware(config)
    try:
        bundle = load_bundle(folder, vehicle)
    except InputError as error:
        raise DeployError(str(error).removeprefix(f"{folder}: ")) from None
    planner = Planner(vehicle, config.method, bundle)
    mission, times = warm_up_mission(vehicle), []
    for _ in range(1 + _TIMED_PLANS):
        began = time.thread_time()
        trajectory = planner.plan(mission, budget_ms=None)
        times.append(1e3 * (time.thread_time() - began))
    if not trajectory.ok:
        raise DeployError(f"the bundle cannot plan a plain grasp: {trajectory.reason}")
    if (slowest := max(times[1:])) > budget_ms:  # the first loads kernels
        raise DeployError(
            f"a plan takes {slowest:.1f} ms here, and the budget is {budget_ms:g} ms; "
            "set a cheaper `method` in the configuration"
        )
    return bundle.manifest.name, slowest


def _switch(service: Service, shelf: Shelf, name: str) -> dict[str, Any]:
    service.idle_status()
    say("Restarting the service...")
    dismiss_guard = _post_guard(service.layout)
    try:
        with shelf.on_trial(name):
            service.restart()
            say("Watching its health...")
            _require_flying(service, shelf, name)
            service.idle_status()
            say("Keeping the bundle...")  # raises if the workstation has gone
            _ignore_interruptions()
            shelf.choose(name)
    except (DeployError, OSError) as error:
        _ignore_interruptions()
        if service.is_known_busy():
            raise DeployError(f"{error}. The old bundle returns after that") from None
        outcome = _restore(service, shelf)
        dismiss_guard()
        raise DeployError(f"{error}. {outcome}") from None
    dismiss_guard()
    return {"bundle": shelf.choice.current, "previous": shelf.choice.previous}


def _post_guard(layout: Layout) -> Callable[[], object]:
    """Start a shell that runs `mend` if this process ends, however it does, without a word."""
    guard = subprocess.Popen(
        ["sh", "-c", 'read -r word || exec "$@"', "guard", *layout.module("onboard", "mend")],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    return lambda: guard.communicate(b"done\n")


def _require_flying(service: Service, shelf: Shelf, name: str) -> None:
    status, problem = service.watch()
    if problem or shelf.flown(status) != name:
        raise DeployError(problem or "the service runs on another bundle; see `deploy status`")


def _restore(service: Service, shelf: Shelf) -> str:
    with suppress(DeployError, OSError):
        service.restart()
    with suppress(DeployError):  # if restarting is not permitted, the old one never stopped
        _require_flying(service, shelf, shelf.choice.current)
        return "The old bundle is back"
    return "The old bundle is chosen again, but the service is unwell on that too"


def _ignore_interruptions() -> None:
    for number in INTERRUPTIONS:
        signal.signal(number, signal.SIG_IGN)
