"""The MAVLink link to PX4 1.14 and newer. It reads no clock, never blocks, and never raises.

Each tick calls `poll`, then any of the `send` and `request` methods, then `flush`.
"""

import math
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from common.records import Array
from common.vectors import clamp
from flight.px4 import messages
from flight.px4.configuring import Configurer
from flight.px4.frames import flipped, flipped_attitude, to_euler
from flight.px4.messages import Frame, Reader, Writer, mavlink, text_of
from flight.px4.parameters import Values
from flight.px4.requests import Requests
from flight.px4.status import Mode, Px4Status, unknown_status
from flight.px4.telemetry import Telemetry
from flight.px4.timesync import ClockOffset
from flight.px4.transport import Px4Settings, SerialPort, Transport, open_transport

RATES_AND_THRUST = mavlink.ATTITUDE_TARGET_TYPEMASK_ATTITUDE_IGNORE
MAX_RATE = 10.0  # rad/s; PX4 itself passes on any number
_MAX_DISTANCE = 1e4  # m
_MAX_POSE_AGE = 0.2  # s; EKF2 keeps no longer a history
_POSE_PERIOD = 0.018  # s; EKF2 drops poses under 10 ms apart
_SILENCE = 0.25  # s
_STREAM_LEAD = 0.2  # s of setpoints before Offboard is asked for; PX4 looks at 10 Hz
_HEARTBEAT_PERIOD = 0.1  # s; unasked, PX4 tells of a take-over or a kill up to 1 s late
_RATE_WINDOW = 1.0  # s

Numbers = Sequence[float] | Array


class Snapshot(NamedTuple):
    """Everything that the pre-flight check looks at."""

    now: float
    status: Px4Status
    version: tuple[int, ...]
    parameters: Values
    parameters_complete: bool
    rates: dict[str, float]  # Hz, by message
    corrupt: float  # frames a second
    round_trip: float


class Px4Link:
    def __init__(self, settings: Px4Settings, transport: Transport | None = None) -> None:
        self.status = unknown_status()
        self._transport = transport or open_transport(settings)
        self._reader = Reader()
        self._writer = Writer(1, mavlink.MAV_COMP_ID_ONBOARD_COMPUTER)
        self._requests = Requests(self.status)
        self._texts: deque[str] = deque(maxlen=32)
        self._now = 0.0
        self._heard = self._pose_sent = self._setpoint_sent = self._stream_began = -math.inf
        self._found = self._connected = False
        self._heartbeat_due = self._greeting_due = self._sync_due = -math.inf
        self._forget()

    def stand_by(self) -> None:
        """For a forked process that shares the port, to call in place of `poll`."""
        if isinstance(self._transport, SerialPort):
            self._transport.stand_by()

    def resume(self) -> None:
        """Go on from a `status` that another process has filled in, on the same port."""
        self._found, self._connected = True, bool(self.status.connected)
        self._writer.system = int(self.status.system)
        self._configurer.complete = True  # each request would hold up PX4's receiver

    def poll(self, now: float) -> None:
        self._now = self._telemetry.now = now
        for frame in self._reader.feed(self._transport.read()):
            self._take(frame)
        self._telemetry.average_imu()
        if self._telemetry.rebooted:
            self.status.boots += 1
            self._forget()
        if self._heard == now:
            self._telemetry.status["heard"] = now
        if self._connected != (now - self._heard < _SILENCE):
            self.status.connected = self._connected = not self._connected
        if now >= self._counts_began + _RATE_WINDOW:
            self._measure_rates()

    def send_rates(self, rates: Numbers, thrust: float) -> bool:
        """Send body rates and a thrust from 0 to 1, limited to their ranges, if they are finite."""
        x, y, z = flipped(_floats(rates))
        if not math.isfinite(x + y + z + thrust):
            return False
        if self._now - self._setpoint_sent > _STREAM_LEAD:
            self._stream_began = self._now
        self._setpoint_sent = self._now
        self._writer.add(
            messages.SET_ATTITUDE_TARGET,
            target_system=self._writer.system,
            target_component=mavlink.MAV_COMP_ID_AUTOPILOT1,
            type_mask=RATES_AND_THRUST,
            q_0=1.0,
            body_roll_rate=clamp(x, -MAX_RATE, MAX_RATE),
            body_pitch_rate=clamp(y, -MAX_RATE, MAX_RATE),
            body_yaw_rate=clamp(z, -MAX_RATE, MAX_RATE),
            thrust=clamp(float(thrust), 0.0, 1.0),
        )
        return True

    def send_pose(self, now: float, exposed: float, p_WB: Numbers, q_WB: Numbers) -> None:
        """Give EKF2 the body's pose at the time `exposed`, unless it or its stamp is absurd."""
        if now - self._pose_sent < _POSE_PERIOD or not now - _MAX_POSE_AGE < exposed <= now:
            return
        p, q = flipped(_floats(p_WB)), flipped_attitude(_floats(q_WB))
        if exposed >= 0 and math.hypot(*p) < _MAX_DISTANCE and abs(math.hypot(*q) - 1) < 0.01:
            self._pose_sent = now
            roll, pitch, yaw = to_euler(q)
            self._writer.add(
                messages.VISION_POSITION_ESTIMATE,
                usec=int(exposed * 1e6),
                x=p[0],
                y=p[1],
                z=p[2],
                roll=roll,
                pitch=pitch,
                yaw=yaw,
            )

    def request_mode(self, mode: Mode) -> None:
        self._requests.mode(self._now, mode)

    def request_armed(self, armed: bool, force: bool = False) -> None:
        """`force` disarms even if PX4 believes that it is flying."""
        self._requests.armed(self._now, armed, force)

    def cancel(self) -> None:
        self._requests.cancel()

    def flush(self) -> None:
        now = self._now
        if self._requests.pending:
            steady = now - self._setpoint_sent < _STREAM_LEAD <= now - self._stream_began
            if self._requests.send_due(now, self._writer, steady):
                self._heartbeat_due = min(self._heartbeat_due, now + 0.03)
        self._do_one_chore(now)
        if data := self._writer.take():
            self._transport.write(data)

    @property
    def pending(self) -> bool:
        return self._requests.pending

    @property
    def failure(self) -> str:
        """Why the last request failed, if it did."""
        return self._requests.failure

    @property
    def parameters(self) -> Values:
        return self._telemetry.parameters

    @property
    def parameters_complete(self) -> bool:
        """Whether each has been asked for in turn. PX4 ignores a name that it does not have."""
        return self._configurer.complete

    @property
    def version(self) -> str:
        return ".".join(map(str, self._telemetry.version))

    @property
    def simulated(self) -> bool:
        return self._telemetry.simulated

    @property
    def clock_offset(self) -> float:
        return self._clock.offset

    def take_messages(self) -> list[str]:
        texts = list(self._texts)
        self._texts.clear()
        return texts

    def snapshot(self, now: float) -> Snapshot:
        status: Any = self.status
        return Snapshot(
            now,
            status.copy(),
            self._telemetry.version,
            dict(self.parameters),
            self._configurer.complete,
            self._rates,
            self._corrupt,
            self._clock.round_trip,
        )

    def close(self) -> None:
        self._transport.close()

    def _forget(self) -> None:
        """Start afresh, as PX4 does when it boots."""
        self._telemetry, self._clock = Telemetry(self.status), ClockOffset()
        self._requests.cancel()
        self.status.position_valid = False
        self._counts: Counter[str] = Counter()
        self._rates: dict[str, float] = {}
        self._corrupt = 0.0
        self._counts_began = self._now
        self._configurer = Configurer()

    def _take(self, frame: Frame) -> None:
        kind, system, component, message = frame
        if component != mavlink.MAV_COMP_ID_AUTOPILOT1:
            return
        if not self._found and kind is messages.HEARTBEAT:
            self._found = message.autopilot == mavlink.MAV_AUTOPILOT_PX4
            if self._found:
                self._writer.system = self.status.system = system
        if not self._found or system != self._writer.system:
            return
        self._heard = self._now
        self._counts[kind.name] += 1
        if handle := self._telemetry.handlers.get(kind):
            handle(message)
        elif kind is messages.HEARTBEAT:
            self._telemetry.heartbeat(message)
            self._requests.heartbeat()
        elif kind is messages.COMMAND_ACK:
            self._requests.acknowledged(message.command, message.result)
        elif kind is messages.TIMESYNC and message.tc1 == 0:
            self._writer.add(kind, tc1=max(int(self._now * 1e9), 1), ts1=message.ts1)
        elif kind is messages.TIMESYNC:
            self._clock.add(message.ts1 / 1e9, message.tc1 / 1e9, self._now)
        elif kind is messages.STATUSTEXT:
            self._texts.append(text_of(message.text).strip())
            if message.severity <= mavlink.MAV_SEVERITY_WARNING:
                self._requests.explanation = self._texts[-1]

    def _measure_rates(self) -> None:
        elapsed = self._now - self._counts_began
        self._rates = {name: count / elapsed for name, count in self._counts.items()}
        self._corrupt = self._reader.corrupt / elapsed
        self._counts.clear()
        self._reader.corrupt, self._counts_began = 0, self._now

    def _do_one_chore(self, now: float) -> None:
        """One a tick, so that no tick is much longer than the others."""
        writer = self._writer
        if now >= self._greeting_due:
            self._greeting_due = now + 0.5
            # Only a ground station is told why arming was refused.
            writer.add(
                messages.HEARTBEAT,
                type=mavlink.MAV_TYPE_GCS,
                autopilot=mavlink.MAV_AUTOPILOT_INVALID,
                system_status=mavlink.MAV_STATE_ACTIVE,
                mavlink_version=3,
            )
        elif now >= self._heartbeat_due:
            self._heartbeat_due = now + _HEARTBEAT_PERIOD
            writer.command(mavlink.MAV_CMD_REQUEST_MESSAGE, messages.HEARTBEAT.id)
        elif not self._connected:
            return
        elif now >= self._sync_due:
            self._sync_due = now + 0.2
            writer.add(messages.TIMESYNC, ts1=int(now * 1e9))
        else:
            self._configurer.ask_next(now, writer, self.status)


def _floats(values: Numbers) -> Any:
    """Python's own floats are several times quicker to work with than NumPy's."""
    return values.tolist() if hasattr(values, "tolist") else values
