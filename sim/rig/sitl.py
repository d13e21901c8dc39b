"""A real PX4 in software, in lockstep with the rig through its simulator API."""

import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from common.errors import InputError
from common.vectors import Vec3
from common.vehicle import Vehicle
from flight.px4 import messages
from flight.px4.messages import Reader
from flight.px4.parameters import REQUIRED, Values, vehicle_parameters
from flight.signals import TICK_PERIOD
from sim.rig import isolate
from sim.rig.autopilot import Autopilot, RigError
from sim.rig.hil import STOPPED, HilSensors, motors_of
from sim.rig.radio import RADIO_PARAMETERS
from sim.rig.world import World

_SIMULATED_IMU = 1310988  # its device id; without a calibration for it PX4 will not arm
_BOARD: Values = {
    "SYS_AUTOSTART": 4001,
    "SYS_HAS_MAG": 0,
    "MAV_TYPE": 2,
    "CAL_ACC0_ID": _SIMULATED_IMU,
    "CAL_GYRO0_ID": _SIMULATED_IMU,
    "BAT1_N_CELLS": 4,
    "CBRK_SUPPLY_CHK": 894281,
    "COM_CPU_MAX": -1.0,
    "COM_RAM_MAX": -1.0,
    "EKF2_MULTI_IMU": 0,
    "SENS_IMU_MODE": 1,
    "SIM_BAT_DRAIN": 600.0,
    "CA_ROTOR_COUNT": 4,
}
_MODULES = (
    "dataman start",
    f"simulator_mavlink start -c {isolate.SIMULATOR_PORT}",
    *(f"{name} start" for name in ("battery_simulator", "rc_update", "manual_control", "sensors")),
    "commander start",
    "pwm_out_sim start -m sim",
    *(f"{name} start" for name in ("ekf2", "control_allocator", "mc_rate_control")),
    *(f"{name} start" for name in ("mc_att_control", "mc_hover_thrust_estimator")),
    *(f"{name} start" for name in ("flight_mode_manager", "mc_pos_control", "navigator")),
    "land_detector start multicopter",
    "logger start -b 1000",
    f"mavlink start -u {isolate.PX4_PORT} -o {isolate.COMPANION_PORT} -r 4000000 -m onboard",
    "mavlink boot_complete",
)
_PATIENCE = 20.0  # s for PX4 to connect
_LOCKSTEP_WAIT = 0.5  # s for its answer to a sample
_BOOT_WAIT = 0.002  # s, while it gives none yet


class Px4Sitl(Autopilot):
    """`folder` takes its console output and its ULogs."""

    def __init__(self, binary: Path, vehicle: Vehicle, folder: Path, seed: int) -> None:
        if not (binary.is_file() and os.access(binary, os.X_OK)):
            raise InputError(f"{binary} is not a program; give build/px4_sitl_default/bin/px4")
        self._binary, self._folder, self._seed = binary.resolve(), folder, seed
        self._instance = os.getpid()  # PX4 keeps a lock and a socket in /tmp for each
        folder.mkdir(parents=True, exist_ok=True)
        values = _BOARD | _rotors(vehicle) | RADIO_PARAMETERS | REQUIRED
        settings = (values | vehicle_parameters(vehicle)).items()
        lines = [". px4-alias.sh", "param select parameters.bson"]
        lines += [f"param set {name} {value}" for name, value in settings]
        (folder / "start.sh").write_text("\n".join([*lines, *_MODULES, ""]))
        self._start()

    def sense(self, now: float, world: World, accelerometer: Vec3, gyro: Vec3) -> bytes:
        self._stamp_us += round(TICK_PERIOD * 1e6)
        try:
            self._simulator.sendall(
                self._sensors.sample(self._stamp_us, world, accelerometer, gyro)
            )
            self._await_controls()
        except OSError:
            raise RigError(f"PX4 stopped: {self._last_words()}") from None
        data = b""
        with suppress(OSError):
            while True:
                data += self._link.recv(4096)
        return data

    def receive(self, now: float, world: World, data: bytes) -> None:
        if data:
            with suppress(OSError):  # it has not opened its port yet
                self._link.send(data)

    def reboot(self, now: float) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self._stop()
        self._simulator.close()
        self._link.close()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        command = [str(self._binary), "-d", "-i", str(self._instance), "-s", "start.sh"]
        with ours, theirs, (self._folder / "console.txt").open("a") as console:
            self._process = subprocess.Popen(
                [sys.executable, "-I", isolate.__file__, str(theirs.fileno()), *command],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                pass_fds=[theirs.fileno()],
                process_group=0,
            )
            theirs.close()
            sockets = [socket.socket(fileno=fd) for fd in socket.recv_fds(ours, 1, 2)[1]]
        try:
            listener, self._link = sockets
            with listener:
                self._simulator = self._accept(listener)
        except (ValueError, TimeoutError):
            self._stop()
            for opened in sockets:
                opened.close()
            raise InputError(
                f"{self._binary} did not start as PX4 SITL: {self._last_words()}"
            ) from None
        self._simulator.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._link.setblocking(False)
        self._sensors, self._reader = HilSensors(self._seed), Reader()
        self._stamp_us, self._in_lockstep, self.motors = 0, False, STOPPED

    def _accept(self, listener: socket.socket) -> socket.socket:
        for _ in range(round(_PATIENCE / 0.1)):
            if select.select([listener], [], [], 0.1)[0]:
                return listener.accept()[0]
            if self._process.poll() is not None:
                break
        raise TimeoutError

    def _await_controls(self) -> None:
        wait = _LOCKSTEP_WAIT if self._in_lockstep else _BOOT_WAIT
        self._in_lockstep = False
        while select.select([self._simulator], [], [], wait)[0]:
            if not (data := self._simulator.recv(4096)):
                raise ConnectionResetError
            for kind, _, _, message in self._reader.feed(data):
                if kind is messages.HIL_ACTUATOR_CONTROLS:
                    self.motors, self._in_lockstep, wait = motors_of(message), True, 0.0

    def _stop(self) -> None:
        # With its clock stopped it could not shut down by itself.
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        for name in ("px4_lock", "px4-sock"):
            Path(f"/tmp/{name}-{self._instance}").unlink(missing_ok=True)

    def _last_words(self) -> str:
        lines = (self._folder / "console.txt").read_text(errors="replace").strip().splitlines()
        return lines[-1] if lines else "it printed nothing"


def _rotors(vehicle: Vehicle) -> Values:
    """Return the geometry of a quad X, in PX4's order and with its y to the right."""
    (x, y), values = vehicle.rotors.position, {}
    for index, (ahead, right) in enumerate(((1, 1), (-1, -1), (1, -1), (-1, 1))):
        values[f"CA_ROTOR{index}_PX"], values[f"CA_ROTOR{index}_PY"] = ahead * x, right * y
        values[f"CA_ROTOR{index}_KM"] = ahead * right * vehicle.rotors.yaw_torque
        values[f"PWM_MAIN_FUNC{index + 1}"] = 101 + index
    return values
