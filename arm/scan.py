"""Finds the servos on a bus, and gives a new one its place."""

from collections.abc import Iterable
from contextlib import closing
from typing import NamedTuple

from arm import registers as reg
from arm.bus import Bus
from common.errors import InputError

PING_TIME = 0.8  # s; the highest ID answers a broadcast after 0.76


class Found(NamedTuple):
    id: int
    baud: int
    model: str
    firmware: int
    ticks: int
    volts: float
    degrees_c: int
    fault: str

    def __str__(self) -> str:
        return (
            f"ID {self.id:<3} {self.baud:>7} baud  {self.model}  firmware {self.firmware}  "
            f"tick {self.ticks:<4}  {self.volts:.1f} V  {self.degrees_c} C  {self.fault}"
        ).rstrip()


def scan(port: str, bauds: Iterable[int] = reg.BAUD_RATES) -> list[Found]:
    """Nothing is written, and nothing moves."""
    found = []
    for baud in bauds:
        with closing(Bus(port, baud)) as bus:
            found += [_describe(bus, servo_id, baud) for servo_id in bus.ping_all(PING_TIME)]
    return found


def assign(port: str, servo: Found, new_id: int, baud: int, others: list[Found]) -> None:
    if any(other.id == new_id for other in others):
        raise InputError(f"ID {new_id} is taken by another servo on the bus; choose a free one")
    with closing(Bus(port, servo.baud)) as bus:
        bus.write(servo.id, reg.TORQUE, 0)
        bus.write_unanswered(servo.id, reg.ID, new_id)
        bus.write_unanswered(new_id, reg.BAUD, reg.BAUD_RATES.index(baud))


def _describe(bus: Bus, servo_id: int, baud: int) -> Found:
    registers = reg.MODEL, reg.FIRMWARE, reg.POSITION, reg.VOLTAGE, reg.TEMPERATURE
    model, firmware, ticks, decivolts, degrees = (bus.read(servo_id, r) for r in registers)
    name = reg.MODELS[model].name if model in reg.MODELS else f"unknown model {model}"
    errors = bus.read(servo_id, reg.HARDWARE_ERROR)
    fault = reg.describe_errors(errors) if errors else ""
    return Found(servo_id, baud, name, firmware, ticks, decivolts / 10, degrees, fault)
