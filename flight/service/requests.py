"""The requests that the socket accepts."""

from typing import Annotated, Any

import msgspec

from common.errors import InputError
from common.settings import Settings, choices, convert_settings
from planner.mission import Mission

SpeedScale = Annotated[float, msgspec.Meta(ge=0.1, le=1.0)]


class Plain(Settings, frozen=True):
    pass


class InRoom(Settings, frozen=True):
    mission: Mission


class Hover(InRoom, frozen=True):
    seconds: Annotated[float, msgspec.Meta(ge=1, le=600)] = 10.0


class EmptyGrasp(InRoom, frozen=True):
    speed_scale: SpeedScale = 0.5


class Run(InRoom, frozen=True):
    speed_scale: SpeedScale = 1.0
    method: str | None = None


class Timing(Settings, frozen=True):
    seconds: Annotated[float, msgspec.Meta(ge=1)]


_KINDS: dict[str, type[Settings]] = {
    **dict.fromkeys(("status", "check", "hold", "land", "signs", "shadow"), Plain),
    "hover": Hover,
    "rate-step": InRoom,
    "empty-grasp": EmptyGrasp,
    "run": Run,
    "timing": Timing,
}


def parse_request(line: bytes) -> tuple[str, dict[str, Any]]:
    """Return what is asked for, and its arguments."""
    try:
        request = msgspec.json.decode(line, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise InputError("the request is not a JSON object; use the `flight` command") from None
    do = str(request.pop("do", ""))
    if do not in _KINDS:
        raise InputError(f"unknown request {do!r}; {choices(do, _KINDS)}")
    return do, msgspec.structs.asdict(convert_settings(request, _KINDS[do]))
