"""Faults of the battery, the rotors and the servos."""

from arm.emulator import EmulatedServos
from flight.px4 import messages
from sim.rig.bench import Bench, Script
from sim.rig.faults.catalogue import Moment, fault
from sim.rig.faults.scripting import alter


@fault(Moment.IN_FLIGHT)
def low_battery(bench: Bench) -> None:
    alter(
        bench.wire.to_service,
        messages.BATTERY_STATUS,
        lambda battery: battery._replace(battery_remaining=15),
    )


@fault(Moment.IN_FLIGHT)
def battery_sag(bench: Bench) -> Script:
    for _ in range(20):
        bench.world.weaken_rotors(0.85 ** (1 / 20))
        yield 0.1


@fault(Moment.POWER_ON)
def thrust_mismatch(bench: Bench) -> None:
    bench.world.weaken_rotors(0.8)


def _emulated(bench: Bench) -> EmulatedServos:
    assert isinstance(bench.servos, EmulatedServos)
    return bench.servos


@fault(Moment.IN_FLIGHT, "servos")
def servo_silent(bench: Bench) -> None:
    _emulated(bench).silence(1)


@fault(Moment.IN_FLIGHT, "servos")
def servo_overload(bench: Bench) -> None:
    _emulated(bench).overload(1)
