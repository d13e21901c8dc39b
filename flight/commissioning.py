"""The `flight` commands that climb the commissioning ladder."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from common.cli import JsonOption
from flight.client import DEFAULT_SOCKET, Client
from flight.console import SocketOption, SpeedOption, follow_job, follow_mission


def signs(*, socket: SocketOption = DEFAULT_SOCKET, json: JsonOption = False) -> int:
    """Propellers off: turn the vehicle by hand, to check the signs of the gyro and of mocap."""
    return follow_job(Client(socket).follow("signs"), json)


def shadow(*, socket: SocketOption = DEFAULT_SOCKET, json: JsonOption = False) -> int:
    """The pilot flies. The service logs, and reports how well mocap followed."""
    return follow_job(Client(socket).follow("shadow"), json)


def hover(
    mission: Path,
    *,
    seconds: Annotated[float, Parameter(help="How long to hover.")] = 10.0,
    socket: SocketOption = DEFAULT_SOCKET,
    json: JsonOption = False,
) -> int:
    """Hover at a mission's start, measure the error and the thrust, and land."""
    return follow_mission("hover", mission, socket, json, seconds=seconds)


def rate_step(
    mission: Path, *, socket: SocketOption = DEFAULT_SOCKET, json: JsonOption = False
) -> int:
    """At a mission's start, step the roll and pitch rates and time PX4's response."""
    return follow_mission("rate-step", mission, socket, json)


def empty_grasp(
    mission: Path,
    *,
    speed_scale: SpeedOption = 0.5,
    socket: SocketOption = DEFAULT_SOCKET,
    json: JsonOption = False,
) -> int:
    """Fly a mission's grasp 0.3 m above its object."""
    return follow_mission("empty-grasp", mission, socket, json, speed_scale=speed_scale)


RUNGS: tuple[Callable[..., int], ...] = signs, shadow, hover, rate_step, empty_grasp
