"""Takes in what PX4 sends."""

import math
from collections.abc import Callable
from typing import Any

from common.vectors import Vec3, add, scale
from flight.px4 import messages, parameters
from flight.px4.frames import flipped, flipped_attitude
from flight.px4.messages import Kind, mavlink, text_of
from flight.px4.status import MODES, Landed, Mode, Px4Status

_UNUSED_CELL = 65535
_SHORTEST_REBOOT = 0.25  # s
_STICKS_SILENCE = 0.4  # s
_MAIN_BATTERY = (0, 255)  # the one that HITL makes up has the second id
_CELLS = slice(3, 13)  # `voltages` in BATTERY_STATUS


class Telemetry:
    """What has been learnt since PX4 last booted. `handlers` write it, and `status`."""

    def __init__(self, status: Px4Status) -> None:
        self.status: Any = status  # written by key, which is ten times quicker than by attribute
        self.now = 0.0
        self.parameters: parameters.Values = {}
        self.version: tuple[int, ...] = ()
        self.simulated = False
        self.rebooted = False
        self._imu_stamp = 0
        self._imu: list[tuple[Vec3, Vec3]] = []
        self.handlers: dict[Kind, Callable[[Any], None]] = {
            messages.AUTOPILOT_VERSION: self._version,
            messages.BATTERY_STATUS: self._battery,
            messages.ESTIMATOR_STATUS: self._estimator,
            messages.EXTENDED_SYS_STATE: self._landed,
            messages.HIGHRES_IMU: self._sample,
            messages.MANUAL_CONTROL: self._sticks,
            messages.ODOMETRY: self._pose,
            messages.PARAM_VALUE: self._parameter,
            messages.SYS_STATUS: self._sensors,
        }

    def heartbeat(self, message: Any) -> None:
        status, mode = self.status, message.custom_mode
        self.simulated = bool(message.base_mode & mavlink.MAV_MODE_FLAG_HIL_ENABLED)
        status["mode"] = MODES.get((mode >> 16 & 0xFF, mode >> 24), Mode.OTHER)
        status["armed"] = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        status["failsafe"] = message.system_status == mavlink.MAV_STATE_CRITICAL
        # In HITL, 1.14 reports its locked-down outputs as it does the kill switch.
        locked_down = self.simulated and self.version < (1, 15)
        terminated = message.system_status == mavlink.MAV_STATE_FLIGHT_TERMINATION
        status["killed"] = terminated and not locked_down

    def average_imu(self) -> None:
        if samples := self._imu:
            force, rate = samples[0]
            if len(samples) > 1:
                for other_force, other_rate in samples[1:]:
                    force, rate = add(force, other_force), add(rate, other_rate)
                force, rate = scale(1 / len(samples), force), scale(1 / len(samples), rate)
            status = self.status
            status["accelerometer"], status["gyro"], status["imu_heard"] = force, rate, self.now
            samples.clear()

    def _sample(self, imu: Any) -> None:
        if imu.time_usec < self._imu_stamp:  # without a silence before it, a mere jump
            self.rebooted |= self.now - self.status["imu_heard"] > _SHORTEST_REBOOT
        self._imu_stamp = imu.time_usec
        force, rate = (imu.xacc, imu.yacc, imu.zacc), (imu.xgyro, imu.ygyro, imu.zgyro)
        if math.isfinite(sum(force + rate)):
            self._imu.append((flipped(force), flipped(rate)))

    def _pose(self, odometry: Any) -> None:
        status = self.status
        status["p_WB"] = flipped((odometry.x, odometry.y, odometry.z))
        status["q_WB"] = flipped_attitude((odometry.q_0, odometry.q_1, odometry.q_2, odometry.q_3))
        status["pose_heard"] = self.now

    def _estimator(self, message: Any) -> None:
        relevant = mavlink.ESTIMATOR_POS_HORIZ_REL | mavlink.ESTIMATOR_CONST_POS_MODE
        self.status["position_valid"] = message.flags & relevant == mavlink.ESTIMATOR_POS_HORIZ_REL

    def _landed(self, message: Any) -> None:
        # The higher states are taking off and landing.
        self.status["landed"] = min(message.landed_state, Landed.AIR)

    def _sticks(self, _: Any) -> None:
        self.status["sticks_heard"] = self.now

    def _sensors(self, message: Any) -> None:
        # PX4 revises this bit at most every 2 s, so after a flicker only the sticks' silence tells.
        receiver = mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER
        heard = self.now - self.status["sticks_heard"] < _STICKS_SILENCE
        self.status["rc_live"] = bool(heard and message.onboard_control_sensors_present & receiver)

    def _battery(self, message: Any) -> None:
        if message.id not in _MAIN_BATTERY:
            return
        status, cells = self.status, [cell for cell in message[_CELLS] if cell != _UNUSED_CELL]
        status["voltage"] = sum(cells) / 1000 if cells else math.nan
        status["current"] = (
            message.current_battery / 100 if message.current_battery >= 0 else math.nan
        )
        charge = message.battery_remaining
        status["battery"] = charge / 100 if charge >= 0 else math.nan

    def _parameter(self, message: Any) -> None:
        name, value = text_of(message.param_id), parameters.decode(message)
        if name in parameters.WATCHED and math.isfinite(value):
            self.parameters[name] = value

    def _version(self, message: Any) -> None:
        self.version = tuple(message.flight_sw_version.to_bytes(4, "big")[:3])
