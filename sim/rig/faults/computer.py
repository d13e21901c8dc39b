"""Faults of the service's processes and their disk."""

import os
import resource
import signal

from sim.rig.bench import Bench, Script
from sim.rig.faults.catalogue import Moment, fault


@fault(Moment.IN_FLIGHT)
def planner_crash(bench: Bench) -> None:
    os.kill(bench.service.pids["planner"], signal.SIGKILL)


@fault(Moment.IN_FLIGHT)
def service_kill(bench: Bench) -> None:
    bench.service.signal_loop(signal.SIGKILL)


@fault(Moment.IN_FLIGHT)
def double_kill(bench: Bench) -> None:
    bench.service.kill_loop_and_standby()


@fault(Moment.IN_FLIGHT, "radio")
def companion_stall(bench: Bench) -> Script:
    bench.radio.on = False
    bench.service.signal_loop(signal.SIGSTOP)
    yield 1.0
    bench.service.signal_loop(signal.SIGCONT)


@fault(Moment.IN_FLIGHT)
def disk_full(bench: Bench) -> None:
    resource.prlimit(bench.service.pids["log"], resource.RLIMIT_FSIZE, (0, 0))
