"""The vehicle's end of `deploy`: ROOT REQUEST [ARGUMENT]. It answers with one line of JSON."""

import os
import signal
import sys
from pathlib import Path
from typing import Any

import msgspec

from common.cli import print_json
from common.errors import InputError
from deploy import logs, status, switching
from deploy.edits import edited_files
from deploy.layout import DeployError, Layout
from deploy.service import Service
from deploy.shelf import Shelf


def answer(layout: Layout, request: str, *arguments: str) -> Any:
    for number in switching.INTERRUPTIONS:
        signal.signal(number, _interrupt)
    service, shelf = Service(layout), Shelf(layout.bundles)
    if request == "status":  # which alone can do without a valid configuration
        return status.gather(service, shelf)
    folder = Path(service.config.logs)
    match request:
        case "push":
            return switching.push(service, shelf, float(*arguments))
        case "rollback":
            return switching.rollback(service, shelf)
        case "restart":
            return switching.restart(service, shelf)
        case "mend":
            return switching.mend(service, shelf)
        case "logs":
            service.idle_status()  # reading them all would compete with the log of a flight
            return logs.list_logs(folder)
        case "mark-logs" | "delete-logs":
            copies = msgspec.json.decode(sys.stdin.buffer.read(), type=list[logs.Entry])
            return logs.acknowledge(folder, copies, delete=request == "delete-logs")
        case "idle":
            return service.idle_status() is not None
        case "edits":
            return edited_files(layout, service.config)
    raise DeployError(f"this release cannot do {request!r}; run `deploy install`")


def _interrupt(number: int, _: object) -> None:
    """End at once, which every request survives. Numba's callbacks would swallow an exception."""
    try:
        print_json({"error": f"interrupted by {signal.Signals(number).name}; try again"})
    finally:
        os._exit(0)


def main(root: str, *request: str) -> None:
    try:
        print_json({"result": answer(Layout(Path(root)), *request)})
    except (DeployError, InputError, OSError) as error:
        print_json({"error": str(error)})


if __name__ == "__main__":
    main(*sys.argv[1:])
