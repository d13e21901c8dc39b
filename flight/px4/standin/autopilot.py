"""The stand-in's MAVLink side. It ends at the rate setpoint: the simulator models the rate loop."""

import math
from collections.abc import Callable
from typing import Any

from common.rotations import IDENTITY, Quat
from common.vectors import GRAVITY, ZERO, Vec3
from common.vehicle import Vehicle
from flight.px4 import messages, parameters
from flight.px4.frames import flipped, flipped_attitude, from_euler
from flight.px4.messages import Kind, Reader, Writer, mavlink, text_of
from flight.px4.requests import FORCE
from flight.px4.standin.commander import Commander
from flight.px4.standin.control import OwnFlight, attitude_rates
from flight.px4.standin.estimator import Estimator
from flight.px4.status import MODE_NUMBERS, MODES, STICK_MODES, Landed, Mode
from flight.px4.transport import Transport, UdpServer

ROLL_CHANNEL, PITCH_CHANNEL, THROTTLE_CHANNEL, YAW_CHANNEL, KILL_CHANNEL = range(1, 6)
STICK_CENTRE, STICK_TRAVEL = 1500, 500  # us

_VERSION = 0x010E00FF  # 1.14.0, as released
_ONBOARD_RATES = {  # Hz, until others are asked for
    messages.HIGHRES_IMU: 50.0,
    messages.ODOMETRY: 30.0,
    messages.TIMESYNC: 10.0,
    messages.SYS_STATUS: 5.0,
    messages.MANUAL_CONTROL: 1.0,
    messages.EXTENDED_SYS_STATE: 5.0,
    messages.HEARTBEAT: 1.0,
    messages.ESTIMATOR_STATUS: 1.0,
    messages.BATTERY_STATUS: 0.5,
}
_RC_TIMEOUT = 0.5  # s
_RATE_BITS = 7  # of a setpoint's mask
_ACCEPTED, _REJECTED = mavlink.MAV_RESULT_ACCEPTED, mavlink.MAV_RESULT_TEMPORARILY_REJECTED


class StandIn:
    """Set up as a user's PX4 should be. Until `sense` is called it stands still at the origin."""

    def __init__(self, vehicle: Vehicle, transport: Transport | None = None) -> None:
        if transport is None:
            transport = server = UdpServer()
            self.settings = server.settings
        self.parameters = parameters.REQUIRED | parameters.vehicle_parameters(vehicle)
        self.parameters[parameters.KILL_SWITCH] = KILL_CHANNEL
        self.rc_live, self.battery = True, 0.95
        self.rates, self.thrust = ZERO, 0.0
        self._transport, self._reader = transport, Reader()
        self._writer = Writer(1, mavlink.MAV_COMP_ID_AUTOPILOT1)
        self._reports: dict[Kind, Callable[[], dict[str, Any]]] = {
            messages.HIGHRES_IMU: self._imu,
            messages.ODOMETRY: self._odometry,
            messages.TIMESYNC: lambda: {"ts1": 1000 * self._stamp},
            messages.SYS_STATUS: self._sensors,
            messages.MANUAL_CONTROL: dict,
            messages.EXTENDED_SYS_STATE: self._landed,
            messages.HEARTBEAT: self._heartbeat,
            messages.ESTIMATOR_STATUS: self._fusion,
            messages.BATTERY_STATUS: self._charge,
            messages.AUTOPILOT_VERSION: lambda: {"flight_sw_version": _VERSION},
        }
        self._now = self._listened = self._radio_heard = math.nan
        self._sticks = ZERO
        self.sense(ZERO, IDENTITY, ZERO, (0.0, 0.0, GRAVITY), ZERO)
        self.reboot()

    @property
    def armed(self) -> bool:
        return self.commander.armed

    @property
    def spinning(self) -> bool:
        return self.commander.armed and not self.commander.killed

    def reboot(self) -> None:
        """Lose everything but the parameters."""
        self.commander, self.estimator = Commander(self.parameters), Estimator()
        self._booted = math.inf
        self._periods = {kind: 1 / rate for kind, rate in _ONBOARD_RATES.items()}
        self._due = dict.fromkeys(self._periods, -math.inf)
        self._setpoint = messages.SET_ATTITUDE_TARGET.new()
        self._own: OwnFlight | None = None
        self._has_ground_station = False

    def sense(self, p_WB: Vec3, q_WB: Quat, v_WB: Vec3, accelerometer: Vec3, gyro: Vec3) -> None:
        self._truth, self._accelerometer, self._gyro = (p_WB, q_WB, v_WB), accelerometer, gyro

    def step(self, now: float) -> None:
        """Listen, fly and report. It sends at most one IMU sample a step, so step at 200 Hz."""
        self.listen(now)
        self.report(now)

    def listen(self, now: float) -> None:
        """Take in what has arrived, and set `rates` and `thrust`."""
        dt, self._listened = now - self._listened if now > self._listened else 1e-3, now
        self._set_clock(now)
        self.estimator.predict(now, dt, *self._truth)
        for kind, _, _, message in self._reader.feed(self._transport.read()):
            if getattr(message, "target_system", 0) in (0, self._writer.system):
                self._take(kind, message)
        self.rc_live &= not now - self._radio_heard > _RC_TIMEOUT
        self.commander.update(now, self.rc_live, self.battery)
        self.rates, self.thrust = self._fly(dt)
        self.commander.detect_landing(self.thrust, self._truth[2], self._gyro)

    def report(self, now: float) -> None:
        self._set_clock(now)
        for kind, period in self._periods.items():
            if self._now >= self._due[kind] - 1e-6:
                late = self._now - self._due[kind] > period
                self._due[kind] = (self._now if late else self._due[kind]) + period
                if self.rc_live or kind is not messages.MANUAL_CONTROL:
                    self._writer.add(kind, **self._reports[kind]())
        self._transport.write(self._writer.take())

    def close(self) -> None:
        self._transport.close()

    def _set_clock(self, now: float) -> None:
        self._now, self._booted = now, min(self._booted, now)

    def _fly(self, dt: float) -> tuple[Vec3, float]:
        commander, estimator, target = self.commander, self.estimator, self._setpoint
        if not commander.armed or (commander.landed and commander.mode != Mode.OFFBOARD):
            self._own = None
            return ZERO, 0.0
        if commander.mode != Mode.OFFBOARD:
            self._own = self._own or OwnFlight(estimator, self.parameters)
            if commander.mode == Mode.LAND or (commander.failsafe and not self.rc_live):
                return self._own.land(dt)
            return self._own.follow(dt, self._sticks if commander.mode in STICK_MODES else ZERO)
        self._own = None
        ignored = target.type_mask & mavlink.ATTITUDE_TARGET_TYPEMASK_THROTTLE_IGNORE
        thrust = 0.0 if ignored else target.thrust
        if target.type_mask & _RATE_BITS:
            q = flipped_attitude((target.q_0, target.q_1, target.q_2, target.q_3))
            return attitude_rates(estimator.q_WB, q), thrust
        rates = target.body_roll_rate, target.body_pitch_rate, target.body_yaw_rate
        return flipped(rates), thrust

    def _take(self, kind: Kind, message: Any) -> None:
        if kind is messages.SET_ATTITUDE_TARGET:
            no_attitude = message.type_mask & mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
            if not (no_attitude and message.type_mask & _RATE_BITS):
                self._setpoint, self.commander.setpoint_heard = message, self._now
        elif kind is messages.VISION_POSITION_ESTIMATE:
            q = flipped_attitude(from_euler(message.roll, message.pitch, message.yaw))
            self.estimator.correct(self._now, flipped((message.x, message.y, message.z)), q)
        elif kind is messages.COMMAND_LONG:
            result = self._obey(message)
            self._writer.add(messages.COMMAND_ACK, command=message.command, result=result)
        elif kind is messages.TIMESYNC and message.tc1 == 0:
            self._writer.add(kind, tc1=1000 * self._stamp, ts1=message.ts1)
        elif kind is messages.RC_CHANNELS_OVERRIDE:
            self._follow_radio(message)
        elif kind is messages.HEARTBEAT:
            self._has_ground_station |= message.type == mavlink.MAV_TYPE_GCS
        elif kind in (messages.PARAM_REQUEST_READ, messages.PARAM_SET):
            self._answer_parameter(text_of(message.param_id), kind is messages.PARAM_SET, message)

    def _follow_radio(self, message: Any) -> None:
        def stick(channel: int) -> float:
            return (getattr(message, f"chan{channel}_raw") - STICK_CENTRE) / STICK_TRAVEL

        self.rc_live, self._radio_heard = True, self._now
        self._sticks = stick(PITCH_CHANNEL), -stick(ROLL_CHANNEL), stick(THROTTLE_CHANNEL)
        self.commander.switch_kill(stick(KILL_CHANNEL) > 0.5)
        if max(abs(stick(ROLL_CHANNEL)), abs(stick(PITCH_CHANNEL))) > 0.3:
            self.commander.move_sticks()

    def _answer_parameter(self, name: str, setting: bool, message: Any) -> None:
        if name in self.parameters:
            if setting and type(value := parameters.decode(message)) is type(self.parameters[name]):
                self.parameters[name] = value
            self._writer.add(messages.PARAM_VALUE, **parameters.encode(name, self.parameters[name]))

    def _obey(self, command: Any) -> int:
        commander = self.commander
        kind = next((kind for kind in self._reports if kind.id == command.param1), None)
        match command.command:
            case mavlink.MAV_CMD_DO_SET_MODE:
                mode = MODES.get((command.param2, command.param3))
                return _ACCEPTED if mode is None or commander.set_mode(mode) else _REJECTED
            case mavlink.MAV_CMD_COMPONENT_ARM_DISARM if command.param1:
                if (refusal := commander.arm()) and self._has_ground_station:
                    text = f"Preflight Fail: {refusal}".encode()
                    self._writer.add(messages.STATUSTEXT, severity=2, text=text)
                return _REJECTED if refusal else _ACCEPTED
            case mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
                return _ACCEPTED if commander.disarm(command.param2 == FORCE) else _REJECTED
            case mavlink.MAV_CMD_REQUEST_MESSAGE if kind:
                self._writer.add(kind, **self._reports[kind]())
                return _ACCEPTED
            case mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
                if kind is messages.HEARTBEAT:
                    return mavlink.MAV_RESULT_FAILED
                if kind in _ONBOARD_RATES:
                    period = command.param2 / 1e6 or 1 / _ONBOARD_RATES[kind]
                    self._periods[kind] = period if period > 0 else math.inf
                    self._due[kind] = self._now if period > 0 else math.inf
                return _ACCEPTED
        return mavlink.MAV_RESULT_UNSUPPORTED

    @property
    def _stamp(self) -> int:
        """Microseconds since boot."""
        return round((self._now - self._booted) * 1e6) + 1

    def _imu(self) -> dict[str, Any]:
        return imu_fields(self._stamp, self._accelerometer, self._gyro)

    def _odometry(self) -> dict[str, Any]:
        pose = *flipped(self.estimator.p_WB), *flipped_attitude(self.estimator.q_WB)
        fields = dict(zip(("x", "y", "z", "q_0", "q_1", "q_2", "q_3"), pose, strict=True))
        return {"time_usec": self._stamp, "frame_id": mavlink.MAV_FRAME_LOCAL_NED, **fields}

    def _sensors(self) -> dict[str, Any]:
        receiver = mavlink.MAV_SYS_STATUS_SENSOR_RC_RECEIVER
        return {"onboard_control_sensors_present": receiver * self.rc_live}

    def _landed(self) -> dict[str, Any]:
        return {"landed_state": Landed.GROUND if self.commander.landed else Landed.AIR}

    def _fusion(self) -> dict[str, Any]:
        aided, unaided = mavlink.ESTIMATOR_POS_HORIZ_REL, mavlink.ESTIMATOR_CONST_POS_MODE
        return {"flags": mavlink.ESTIMATOR_ATTITUDE | (aided if self.estimator.valid else unaided)}

    def _charge(self) -> dict[str, Any]:
        cells = [round(3600 + 600 * self.battery)] * 4 + [65535] * 6
        voltages = {f"voltages_{number}": cell for number, cell in enumerate(cells)}
        return {"battery_remaining": round(100 * self.battery), "current_battery": -1, **voltages}

    def _heartbeat(self) -> dict[str, Any]:
        commander = self.commander
        main, sub = MODE_NUMBERS[commander.mode]
        states = {
            mavlink.MAV_STATE_FLIGHT_TERMINATION: commander.killed,
            mavlink.MAV_STATE_CRITICAL: commander.failsafe,
            mavlink.MAV_STATE_ACTIVE: commander.armed,
            mavlink.MAV_STATE_STANDBY: True,
        }
        armed = mavlink.MAV_MODE_FLAG_SAFETY_ARMED * commander.armed
        return {
            "type": mavlink.MAV_TYPE_QUADROTOR,
            "autopilot": mavlink.MAV_AUTOPILOT_PX4,
            "base_mode": mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | armed,
            "custom_mode": main << 16 | sub << 24,
            "system_status": next(state for state, holds in states.items() if holds),
            "mavlink_version": 3,
        }


def imu_fields(stamp_us: int, accelerometer: Vec3, gyro: Vec3) -> dict[str, Any]:
    """Return the fields that HIGHRES_IMU and HIL_SENSOR share."""
    (xacc, yacc, zacc), (xgyro, ygyro, zgyro) = flipped(accelerometer), flipped(gyro)
    return {
        "time_usec": stamp_us,
        "xacc": xacc,
        "yacc": yacc,
        "zacc": zacc,
        "xgyro": xgyro,
        "ygyro": ygyro,
        "zgyro": zgyro,
        "fields_updated": 0x3F,
    }
