"""Faults of motion capture."""

from common.vectors import ZERO
from sim.rig.bench import Bench, Script
from sim.rig.faults.catalogue import Moment, fault
from sim.rig.faults.scripting import until


@fault(Moment.IN_FLIGHT)
def mocap_dropout(bench: Bench) -> Script:
    bench.mocap_on = False
    yield 0.3
    bench.mocap_on = True


@fault(Moment.IN_FLIGHT)
def mocap_loss(bench: Bench) -> None:
    bench.mocap_on = False


@fault(Moment.IN_FLIGHT)
def mocap_jump(bench: Bench) -> Script:
    bench.mocap_error = 0.6, -0.6, -0.5
    yield 0.2
    bench.mocap_error = ZERO


@fault(Moment.LANDING)
def mocap_touchdown(bench: Bench) -> Script:
    yield from until(lambda: bench.world.plant.p_WB[2] < bench.world.parked[2] + 0.05)
    bench.mocap_on = False
