"""The `flight` command. Each subcommand imports what it needs, so that `hold` starts at once."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from common.cli import FAILED, JsonOption, VehicleOption, new_app, print_json, run, say
from common.errors import InputError
from flight.calibration import calibrate
from flight.client import DEFAULT_SOCKET, Client, ServiceError
from flight.commissioning import RUNGS
from flight.console import (
    SocketOption,
    SpeedOption,
    confirmed,
    follow_mission,
    status_text,
    watch_status,
)
from flight.log.commands import replay, report

app = new_app("flight", "Run the onboard service, and fly with it.")
for command in (calibrate, replay, report):
    app.command(command)
for rung, command in enumerate(RUNGS):
    app.command(command, group="Commissioning, in this order", sort_key=rung)

_IN_OTHER_HANDS = dict.fromkeys(
    ("pilot", "failsafe"), "the service is not in control of the vehicle; use the transmitter"
)
_COMMITTED = dict.fromkeys(
    ("abort", "descend"),
    "the vehicle is committed to landing and cannot hold; to stop it, take the sticks",
)


@app.command
def serve(config: Path) -> int:
    """Run the service until SIGTERM or Ctrl-C. A vehicle in the air is landed first.

    Parameters
    ----------
    config
        The service's configuration file.
    """
    _use_one_thread()
    from flight.service.config import load_config
    from flight.service.serve import serve

    return 0 if serve(load_config(config)) else FAILED


@app.command
def check(*, socket: SocketOption = DEFAULT_SOCKET, json: JsonOption = False) -> int:
    """Say whether the vehicle is fit to arm, and how to mend what is not."""
    items = Client(socket).check()
    passed = all(item.ok for item in items)
    if json:
        print_json({"ok": passed, "checks": [item._asdict() for item in items]})
    else:
        for item in items:
            print(f"{'ok  ' if item.ok else 'FAIL'} {item}")
    return 0 if passed else FAILED


@app.command(name="run")
def run_mission(
    mission: Path,
    *,
    speed_scale: SpeedOption = 1.0,
    method: str | None = None,
    repeat: int = 1,
    socket: SocketOption = DEFAULT_SOCKET,
    json: JsonOption = False,
) -> int:
    """Arm, take off, fly a mission and land. On Ctrl-C it stops, and lands 10 s later.

    Parameters
    ----------
    mission
        A mission file.
    method
        How to plan, in place of the service's choice.
    repeat
        How many flights to make. Each after the first waits for Enter.
    """
    if repeat < 1:
        raise InputError(f"--repeat is {repeat}; expected at least 1")
    worst = 0
    for flight in range(1, repeat + 1):
        question = f"put the object back, step clear, and press Enter for flight {flight}"
        if flight > 1 and Client(socket).status()["phase"] != "preflight":
            say("the vehicle is still armed, so no more flights")
            return FAILED
        if flight > 1 and not confirmed(question):
            say("stdin closed, so no more flights")
            return FAILED
        code = follow_mission("run", mission, socket, json, speed_scale=speed_scale, method=method)
        if code > FAILED:
            return code
        worst = max(worst, code)
    return worst


@app.command
def status(
    *, once: bool = False, socket: SocketOption = DEFAULT_SOCKET, json: JsonOption = False
) -> None:
    """Show the state of the service; on a terminal, live until Ctrl-C.

    Parameters
    ----------
    once
        Print it once, even on a terminal.
    """
    if sys.stdout.isatty() and not (once or json):
        watch_status(Client(socket))
    elif json:
        print_json(Client(socket).status())
    else:
        print(status_text(Client(socket).status()))


@app.command
def hold(*, socket: SocketOption = DEFAULT_SOCKET, json: JsonOption = False) -> int:
    """Stop clear of obstacles and hover there, until `flight land` or `flight run`."""
    return _acknowledge(Client(socket).hold(), json, _IN_OTHER_HANDS | _COMMITTED)


@app.command
def land(*, socket: SocketOption = DEFAULT_SOCKET, json: JsonOption = False) -> int:
    """Stop, fly to the nearest clear floor, land and disarm."""
    return _acknowledge(Client(socket).land(), json, _IN_OTHER_HANDS)


@app.command
def timing(
    *,
    seconds: float = 30.0,
    vehicle: VehicleOption = None,
    models: Path | None = None,
    method: str | None = None,
    socket: SocketOption = DEFAULT_SOCKET,
    json: JsonOption = False,
) -> int:
    """Time the whole service on this computer, against emulated hardware.

    Parameters
    ----------
    seconds
        How long to time it for.
    models
        A model bundle, in place of the shipped one.
    method
        How to plan, in place of the default.
    """
    if not 1 <= seconds <= 86400:
        raise InputError(f"--seconds is {seconds:g}; expected from 1 to 86400")
    with suppress(ServiceError):  # none answers
        Client(socket).status()
        raise InputError(f"the service at {socket} would be starved of the CPU; stop it first")
    _use_one_thread()
    from flight.timing.measure import measure
    from flight.timing.verdict import shortfalls, timing_text

    measured = measure(seconds, vehicle, models, method)
    if json:
        print_json(measured)
    else:
        print(timing_text(measured))
    for shortfall in shortfalls(measured):
        say(f"warning: {shortfall}")
    return FAILED if measured["interrupted"] else 0


def _acknowledge(status: dict[str, Any], json: bool, failures: dict[str, str]) -> int:
    """`failures` has the phases in which the order is not obeyed, and what to say then."""
    if json:
        print_json(status)
    else:
        print(status["phase"])
    if failure := failures.get(status["phase"]):
        say(failure)
    return FAILED if failure else 0


def _use_one_thread() -> None:
    """BLAS reads this when NumPy is imported. Its idle threads would cost memory and jitter."""
    os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"


def main() -> int:
    try:
        return run(app)
    except ServiceError as error:
        say(f"error: {error}")
        return FAILED
