"""Starts the service's processes, and then stands by for its control loop."""

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from arm.stowing import send_legs_to
from flight.client import ServiceError
from flight.log.writer import FlightLog
from flight.service.cockpit import Cockpit
from flight.service.config import ServiceConfig, load_hardware
from flight.service.crew import Crew
from flight.service.desk import run_desk
from flight.service.listener import listening
from flight.service.loop import ControlLoop
from flight.service.messages import Say, channel_pair
from flight.service.recorder import Recorder
from flight.service.standby import Standby
from flight.service.stopwatch import Stopwatch
from flight.service.system import freeze_garbage
from flight.service.wires import Wires
from flight.tick import tick_parameters


def serve(config: ServiceConfig) -> bool:
    """Run until SIGTERM or SIGINT, and then until landed. Return whether nothing broke."""
    with _started(config) as loop:
        return Standby(config, loop).run()


@contextmanager
def _started(config: ServiceConfig) -> Iterator[ControlLoop]:
    """Yield the loop with everything compiled, the wires open and the other processes up."""
    vehicle, calibration = load_hardware(config)
    logs, stopwatch = Path(config.logs), Stopwatch()
    logs.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        log = stack.enter_context(closing(FlightLog()))
        listener = stack.enter_context(listening(Path(config.socket)))
        signal.signal(signal.SIGTSTP, signal.SIG_IGN)  # Ctrl-Z would freeze the standby too
        ours, theirs = channel_pair()
        parameters = tick_parameters(vehicle, config.battery_reserve)
        stow = partial(send_legs_to, config.servos, calibration, parameters.stowed_joints.tolist())
        # Forked before any port is open, so that it can have one only once the others are gone.
        desk = multiprocessing.get_context("fork").Process(
            target=run_desk,
            args=(Crew(config, vehicle, Cockpit(theirs), stopwatch), listener, ours, stow),
        )
        desk.start()
        stack.callback(desk.join)
        stack.callback(ours.link.close)
        theirs.link.close()
        listener.close()

        setup = {"vehicle": vehicle, "configuration": config, "calibration": calibration}
        wires = stack.enter_context(Wires(config, vehicle, calibration))
        loop = ControlLoop(parameters, wires, ours, Recorder(log, logs, setup), stopwatch)
        if ours.receive(wait=True) != (Say.READY, True):
            raise ServiceError("the planner could not start; see the lines above")
        freeze_garbage()
        yield loop
