"""What the servos, mocap and the log each cost a tick."""

import tempfile
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np

from arm.emulator import EmulatedServos
from arm.servos import Servos
from arm.settings import NOMINAL_CALIBRATION, ServoSettings
from common.pacing import ticks
from common.vehicle import load_vehicle
from estimation.mocap import open_mocap
from estimation.mocap_servers import NatNetServer, VrpnServer
from flight.log.writer import FlightLog
from flight.reference import Reference
from flight.signals import TICK_PERIOD, Command, Inputs
from flight.tick import initial_state, tick_parameters

_TICKS, _WARM_UP = 1000, 50


def measure(label, work, far_end=lambda now: None):
    """Time `work` at the tick's own pace, so that the caches are as cold as in flight."""
    times = []
    for now in islice(ticks(TICK_PERIOD), _WARM_UP + _TICKS):
        began = time.perf_counter()
        work(now)
        times.append(1e6 * (time.perf_counter() - began))
        far_end(now)
    p50, p99 = np.percentile(times[_WARM_UP:], [50, 99])
    print(f"{label}: p50 {p50:.0f} us, p99 {p99:.0f} us", flush=True)


def servos(vehicle):
    with closing(EmulatedServos(vehicle)) as emulator:
        driver = Servos(ServoSettings(port=emulator.port), NOMINAL_CALIBRATION, vehicle)
        with emulator.running():
            driver.start()

        def cycle(now):
            driver.poll(now)
            driver.command(now, (0.3, 0.3, 0.3), 0.0)

        measure("four servos", cycle, emulator.serve)


def mocap(kind):
    with closing(kind(["osprey", "can"])) as server:

        def publish(now):
            server.publish(now, dict.fromkeys(("osprey", "can"), ((now % 1, 0, 1), (1, 0, 0, 0))))

        with closing(open_mocap(server.settings("osprey"))) as reader:
            measure(f"{server.protocol}, two bodies", reader.poll, publish)


def log(vehicle):
    parameters = tick_parameters(vehicle)
    records = parameters, initial_state(parameters), Inputs.new(), Reference.new(), Command.new()
    with tempfile.TemporaryDirectory() as folder, closing(FlightLog()) as flight_log:
        flight_log.begin(Path(folder) / "flight.mcap")
        measure("log", lambda now: flight_log.tick(*records))


def wires():
    """The servo bus, each mocap reader and the log, at 200 Hz against their emulators."""
    servos(load_vehicle())
    mocap(VrpnServer)
    mocap(NatNetServer)
    log(load_vehicle())
