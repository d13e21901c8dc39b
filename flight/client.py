"""The operator's end of the service's socket: one JSON request, then JSON replies, a line each."""

import json
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from common.errors import InputError
from flight.check import Check

if TYPE_CHECKING:
    from planner.mission import Mission

DEFAULT_SOCKET = Path("/run/osprey/flight.sock")

Message = dict[str, Any]

_ANSWER_TIME = 10.0  # s, for requests that the service answers at once


class ServiceError(RuntimeError):
    """The service is not there, or went away. The message is one line."""


class Client:
    def __init__(self, path: str | Path = DEFAULT_SOCKET) -> None:
        self.path = path

    def status(self) -> Message:
        return self.ask("status")

    def check(self) -> list[Check]:
        return [Check(*item) for item in self.ask("check")["checks"]]

    def hold(self) -> Message:
        return self.ask("hold")

    def land(self) -> Message:
        return self.ask("land")

    def run(
        self, mission: "Mission", speed_scale: float = 1.0, method: str | None = None
    ) -> Iterator[Message]:
        return self.follow("run", mission=mission, speed_scale=speed_scale, method=method)

    def ask(self, do: str) -> Message:
        return next(self.follow(do, _ANSWER_TIME))

    def follow(self, do: str, timeout: float | None = None, **arguments: Any) -> Iterator[Message]:
        """Yield the replies, up to the one marked `done`. To leave early abandons the job."""
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            self._connect(connection)
            try:
                connection.sendall(msgspec.json.encode({"do": do, **arguments}) + b"\n")
                with connection.makefile("rb") as lines:
                    for line in lines:
                        reply = json.loads(line)
                        if "error" in reply:
                            raise InputError(reply["error"])
                        yield reply
                        if reply.get("done"):
                            return
            except (TimeoutError, ConnectionError):
                pass
        raise ServiceError("the service stopped answering; if the vehicle is flying, take control")

    def _connect(self, connection: socket.socket) -> None:
        try:
            connection.connect(str(self.path))
        except PermissionError:
            raise ServiceError(
                f"{self.path}: not permitted; join the group that owns it, and log in again"
            ) from None
        except OSError:
            raise ServiceError(
                f"no service answers at {self.path}; start `flight serve`, or give --socket"
            ) from None
