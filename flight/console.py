"""What the operator's commands share: their options, and how they show what the service says."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from common.cli import FAILED, INTERRUPTED, print_json, say
from common.errors import blaming
from flight.client import Client, Message

SocketOption = Annotated[Path, Parameter(help="The service's socket.", env_var="OSPREY_SOCKET")]
SpeedOption = Annotated[float, Parameter(help="The share of the usual top speed, from 0.1 to 1.")]

_REFRESH = 0.2  # s


def follow_job(replies: Iterator[Message], json: bool) -> int:
    """Show a job's progress and its ending, and return the exit code."""
    try:
        for reply in replies:
            if "say" in reply:
                say(reply["say"])
    except KeyboardInterrupt:
        say(
            "\ninterrupted: a flying vehicle stops, and lands 10 s later; `flight hold` keeps it up"
        )
        return INTERRUPTED
    if json:
        print_json({key: value for key, value in reply.items() if key != "done"})
    else:
        print("complete" if reply["complete"] else f"failed: {reply['reason']}", flush=True)
        if reply["log"]:
            say(f"log: {reply['log']}")
    return 0 if reply["complete"] else FAILED


def follow_mission(do: str, path: Path, socket: Path, json: bool, **arguments: Any) -> int:
    from planner.mission import load_mission

    mission = load_mission(path)
    with blaming(path):
        return follow_job(Client(socket).follow(do, mission=mission, **arguments), json)


def confirmed(question: str) -> bool:
    say(question)
    return bool(sys.stdin.readline())


def watch_status(client: Client) -> None:
    from rich.live import Live
    from rich.text import Text

    with Live(auto_refresh=False) as live:
        while True:
            live.update(Text(status_text(client.status())), refresh=True)
            time.sleep(_REFRESH)


def status_text(status: Message) -> str:
    def vector(values: Any, unit: str) -> str:
        return f"{' '.join(f'{value:6.2f}' for value in values)} {unit}" if values else "unknown"

    battery = status["battery"]
    rows = {
        "phase": status["phase"] + (f" ({status['cause']})" if status["cause"] else ""),
        "armed": "yes" if status["armed"] else "no",
        "ready": "yes" if status["ready"] else f"no: {', '.join(status['failing'])}",
        "job": f"{status['job']}: {status['stage'] or 'planning'}" if status["job"] else "none",
        "position": vector(status["position"], "m"),
        "velocity": vector(status["velocity"], "m/s"),
        "PX4 mode": status["px4_mode"] or "no link",
        "battery": "unknown" if battery is None else f"{battery:.0%}",
        "gripper": status["grip"],
        "bundle": bundle_text(status["bundle"]),
        "log": status["log_error"] or status["log"] or "none yet",
        "deadlines": f"{status['missed_deadlines']} missed",
    }
    return "\n".join(f"{name:<10} {value}" for name, value in rows.items())


def bundle_text(bundle: Message) -> str:
    return f"{bundle['name'] or 'none'}, planning by {bundle['method'] or 'no method'}"
