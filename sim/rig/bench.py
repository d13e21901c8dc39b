"""Everything on the rig, wired together and advanced a tick at a time."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from msgspec import structs

from arm.emulator import EmulatedServos
from arm.settings import ServoSettings, load_calibration
from common.errors import InputError
from common.vectors import ZERO, add
from common.vehicle import load_vehicle
from estimation.mocap_servers import NatNetServer, VrpnServer
from flight.service.config import ServiceConfig, load_config, load_hardware
from flight.signals import TICK_PERIOD
from planner.bundle import Method
from planner.mission import Mission
from sim.draws import draw_for
from sim.rig.autopilot import Autopilot, StandInAutopilot
from sim.rig.hil import HitlBoard
from sim.rig.radio import Radio
from sim.rig.service import ServiceProcess
from sim.rig.servos import RealServos
from sim.rig.sitl import Px4Sitl
from sim.rig.wire import Wire
from sim.rig.world import World

Script = Iterator[float]  # acts on the bench, and yields how many seconds to let pass

_PRIORITY = 40  # under the service's
_STEPPED_ORIGIN = 1000.0  # s


@dataclass(frozen=True)
class Setup:
    vehicle: Path | None = None
    stepped: bool = False
    px4: Path | None = None  # a SITL binary
    hitl: Path | None = None  # a serial port
    servos: ServoSettings | None = None  # real ones
    mocap: Literal["vrpn", "natnet"] = "vrpn"
    logs: Path | None = None  # kept only if this is given
    models: Path | None = None
    method: Method | None = None

    def with_servos(self, config_file: Path | None) -> "Setup":
        """Take the servos of a real vehicle, and so its vehicle file too."""
        if config_file is None:
            return self
        if self.vehicle:
            raise InputError("--servos takes the vehicle file that it names; drop --vehicle")
        config = structs.replace(load_config(config_file), simulated=False, stepped_clock="")
        load_hardware(config)
        return replace(self, servos=config.servos, vehicle=Path(config.vehicle))


class Bench:
    """`stack` comes to own all that must be closed, and `folder` takes the scratch files."""

    def __init__(self, mission: Mission, setup: Setup, folder: Path, stack: ExitStack) -> None:
        vehicle = load_vehicle(setup.vehicle)
        draws = draw_for(vehicle, mission)
        if not setup.stepped:  # here a command waits for the rig's next tick, which counts
            command, servo = draws.command_delay - TICK_PERIOD, draws.servo_delay - TICK_PERIOD
            draws = replace(draws, command_delay=command, servo_delay=servo)
        self.world, self.radio = World(mission, vehicle, draws), Radio()
        self.wire = stack.enter_context(closing(Wire()))
        self.mocap_on, self.mocap_error, self.gyro_error = True, ZERO, ZERO
        self.late_ticks = 0
        self._stepped, logs = setup.stepped, (setup.logs or folder).absolute()
        logs.mkdir(parents=True, exist_ok=True)

        names = [item.name for item in mission.objects]
        self._name = "vehicle" + "_" * max(map(len, names), default=0) * ("vehicle" in names)
        server = VrpnServer if setup.mocap == "vrpn" else NatNetServer
        self._mocap = stack.enter_context(closing(server([self._name, *names])))
        self.servos: EmulatedServos | RealServos = (
            RealServos(setup.servos, load_calibration(setup.servos.calibration))
            if setup.servos
            else EmulatedServos(vehicle)
        )
        stack.callback(self.servos.close)
        self.servos.sense(*self.world.arm())
        self.autopilot: Autopilot
        if setup.px4:
            self.autopilot = Px4Sitl(setup.px4, vehicle, logs / "px4", draws.seed)
        elif setup.hitl:
            self.autopilot = HitlBoard(str(setup.hitl), draws.seed)
        else:
            self.autopilot = StandInAutopilot(vehicle)
        stack.callback(self.autopilot.close)
        self.radio.on = not self.autopilot.has_own_radio

        config = ServiceConfig(
            px4=self.wire.settings,
            servos=structs.replace(setup.servos or ServoSettings(port=""), port=self.servos.port),
            mocap=self._mocap.settings(self._name),
            vehicle=str(setup.vehicle.absolute()) if setup.vehicle else "",
            models=str(setup.models.absolute()) if setup.models else "",
            method=setup.method,
            logs=str(logs),
            simulated=True,
        )
        self.service = ServiceProcess(config, folder, setup.stepped)
        stack.callback(lambda: self.service.close(landed=not self.wire.armed))
        with ExitStack() as starting:
            if isinstance(self.servos, EmulatedServos):
                starting.enter_context(self.servos.running(follow=False))
            self.world.compile()
            self.service.await_ready()
        if not setup.stepped:
            stack.enter_context(_priority())
        self.now = self._origin = _STEPPED_ORIGIN if setup.stepped else time.monotonic()
        self._ticks = 0

    def tick(self) -> None:
        now, world, autopilot, wire = self.now, self.world, self.autopilot, self.wire
        if not self._stepped:
            time.sleep(max(wait := now - time.monotonic(), 0.0))
            self.late_ticks += wait < -TICK_PERIOD
        self._film(now)
        accelerometer, gyro = world.imu()
        readings = accelerometer, add(gyro, self.gyro_error)
        wire.from_autopilot(now, autopilot.sense(now, world, *readings))
        self.service.step(now)
        # Without setpoints the service may be gone, and with it the one that asks for heartbeats.
        curious = now - wire.last_setpoint > 10 * TICK_PERIOD and wire.armed
        autopilot.receive(now, world, wire.from_service(now) + self.radio.transmit(now, curious))
        self.servos.sense(*world.arm())
        if isinstance(self.servos, EmulatedServos):
            self.servos.serve(now)
        world.advance(autopilot.rates, autopilot.thrust, autopilot.motors, self.servos.goals)
        self._ticks += 1
        self.now = self._origin + self._ticks * TICK_PERIOD

    def _film(self, now: float) -> None:
        if frame := self.world.poses(self._name):
            age, poses = frame
            p_WM, q_WM = poses.pop(self._name)
            if self.mocap_on:
                poses[self._name] = add(p_WM, self.mocap_error), q_WM
            self._mocap.publish(now - age, poses)


@contextmanager
def _priority() -> Iterator[None]:
    """A world that stalls is no test of the service, so ask for real-time priority."""
    # Only root may clear the flag again.
    before = os.sched_getscheduler(0) | os.SCHED_RESET_ON_FORK, os.sched_getparam(0)
    with suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO | os.SCHED_RESET_ON_FORK, os.sched_param(_PRIORITY))
    try:
        yield
    finally:
        with suppress(PermissionError):
            os.sched_setscheduler(0, *before)
