"""What the pilot does, and the loss of the transmitter."""

from flight.px4.standin.autopilot import KILL_CHANNEL
from sim.rig.bench import Bench, Script
from sim.rig.faults.catalogue import Moment, fault
from sim.rig.faults.scripting import until
from sim.rig.pilot import take_over


@fault(Moment.IN_FLIGHT, "radio")
def pilot_takeover(bench: Bench) -> Script:
    return take_over(bench)


@fault(Moment.IN_FLIGHT, "radio")
def rc_loss(bench: Bench) -> None:
    bench.radio.on = False


@fault(Moment.POWER_ON, "radio")
def kill_switch(bench: Bench) -> Script:
    yield from until(lambda: bench.wire.armed)
    bench.radio.sticks[KILL_CHANNEL] = 1.0
    yield 1.0
    bench.radio.sticks[KILL_CHANNEL] = -1.0  # soon enough for PX4 to restart the motors
