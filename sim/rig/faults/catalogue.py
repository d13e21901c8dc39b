"""The faults by name, and the moment at which each strikes."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from common.errors import InputError
from common.settings import choices
from sim.rig.bench import Bench, Script


class Moment(Enum):
    POWER_ON = auto()
    READY = auto()  # the pre-flight check has passed
    IN_FLIGHT = auto()  # in the hover at `start`, or when --fault-at says
    LANDING = auto()


class Fault(NamedTuple):
    name: str
    moment: Moment
    script: Callable[[Bench], Script | None]
    needs: str  # "radio", "servos" or "object", if it cannot do without the simulated one


FAULTS: dict[str, Fault] = {}


def find_fault(name: str) -> Fault:
    if name not in FAULTS:
        raise InputError(f"--fault {name!r} is unknown; {choices(name, FAULTS)}")
    return FAULTS[name]


def fault(moment: Moment, needs: str = "") -> Callable[[Callable[[Bench], Script | None]], None]:
    def register(script: Callable[[Bench], Script | None]) -> None:
        name = script.__name__.replace("_", "-")
        FAULTS[name] = Fault(name, moment, script, needs)

    return register
