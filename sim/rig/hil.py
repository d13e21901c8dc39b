"""PX4's simulator messages, and a flight controller in HITL on a serial port."""

import random
from typing import Any

from common.errors import InputError
from common.vectors import Vec3
from flight.px4 import messages
from flight.px4.messages import Reader, Writer, mavlink
from flight.px4.standin.autopilot import imu_fields
from flight.px4.transport import BAUD, SerialPort
from sim.airframe import Motors
from sim.rig.autopilot import Autopilot
from sim.rig.world import World

STOPPED = (0.0, 0.0, 0.0, 0.0)

_SEA_LEVEL, _LAPSE, _BAROMETER_NOISE = 1013.25, 0.12, 0.01  # hPa, hPa/m, hPa
_BAROMETER_EVERY = 4  # ticks
_BAROMETER_FIELDS = 0x1A00
_MOTOR_TIMEOUT = 0.5  # s


class HilSensors:
    def __init__(self, seed: int) -> None:
        self.writer = Writer(1, mavlink.MAV_COMP_ID_PERIPHERAL)
        self._random = random.Random(seed)
        self._samples = 0

    def sample(self, stamp_us: int, world: World, accelerometer: Vec3, gyro: Vec3) -> bytes:
        fields = imu_fields(stamp_us, accelerometer, gyro)
        self._samples += 1
        if self._samples % _BAROMETER_EVERY == 0:
            height = world.plant.p_WB[2]
            pressure = self._random.gauss(_SEA_LEVEL - _LAPSE * height, _BAROMETER_NOISE)
            fields |= {"abs_pressure": pressure, "pressure_alt": height, "temperature": 20.0}
            fields["fields_updated"] |= _BAROMETER_FIELDS
        self.writer.add(messages.HIL_SENSOR, **fields)
        return self.writer.take()


def motors_of(controls: Any) -> Motors:
    """PX4 numbers a quad X front right, rear left, front left, rear right."""
    if not controls.mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED:
        return STOPPED
    motors = controls.controls_2, controls.controls_1, controls.controls_3, controls.controls_0
    return motors if all(0.0 <= motor <= 1.0 for motor in motors) else STOPPED


class HitlBoard(Autopilot):
    """The service shares the port. It is kept from a board that would turn real motors."""

    has_own_radio = True

    def __init__(self, device: str, seed: int) -> None:
        self._port, self._reader = SerialPort(device, BAUD), Reader()
        self._device, self._sensors = device, HilSensors(seed)
        self._in_hitl = False
        self._driven = self._greeted = 0.0
        self.motors = STOPPED

    def sense(self, now: float, world: World, accelerometer: Vec3, gyro: Vec3) -> bytes:
        if self._in_hitl:
            self._port.write(self._sensors.sample(round(now * 1e6), world, accelerometer, gyro))
        elif now - self._greeted > 0.5:  # until it hears MAVLink 2, PX4 may speak 1, or nothing
            self._greeted = now
            self._sensors.writer.add(messages.HEARTBEAT, autopilot=mavlink.MAV_AUTOPILOT_INVALID)
            self._port.write(self._sensors.writer.take())
        data = self._port.read()
        for kind, system, _, message in self._reader.feed(data):
            if kind is messages.HIL_ACTUATOR_CONTROLS:
                self.motors, self._driven = motors_of(message), now
            elif kind is messages.HEARTBEAT and message.autopilot == mavlink.MAV_AUTOPILOT_PX4:
                self._in_hitl = bool(message.base_mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED)
                self._sensors.writer.system = system
                if not self._in_hitl:
                    raise InputError(
                        f"the board on {self._device} is not in HITL and would turn its motors; "
                        "set SYS_HITL to 1 and reboot it"
                    )
        if now - self._driven > _MOTOR_TIMEOUT:
            self.motors = STOPPED
        return data

    def receive(self, now: float, world: World, data: bytes) -> None:
        if self._in_hitl:
            self._port.write(data)

    def reboot(self, now: float) -> None:
        self._sensors.writer.command(mavlink.MAV_CMD_PREFLIGHT_REBOOT_SHUTDOWN, 1)
        self._port.write(self._sensors.writer.take())
        self._in_hitl = False

    def close(self) -> None:
        self._port.close()
