"""What the faults' scripts have in common."""

from collections.abc import Callable
from typing import Any

from flight.px4.messages import Frame, Kind
from sim.rig.bench import Script
from sim.rig.wire import Lane


def alter(lane: Lane, kind: Kind, change: Callable[[Any], Any]) -> None:
    """Put each message of this kind through `change`, which returns None to drop it."""

    def rewrite(frame: Frame) -> Frame | None:
        message = change(frame.message) if frame.kind is kind else frame.message
        return message and frame._replace(message=message)

    lane.rewrites.append(rewrite)


def lasting(seconds: float, hook: Any, *lists: list[Any]) -> Script:
    for hooks in lists:
        hooks.append(hook)
    yield seconds
    for hooks in lists:
        hooks.remove(hook)


def until(condition: Callable[[], object]) -> Script:
    while not condition():
        yield 0.0
