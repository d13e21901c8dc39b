"""Asks PX4 for the streams that flight needs, and for its version and parameters."""

import math
from collections import deque

from flight.px4 import messages
from flight.px4.messages import Writer, mavlink
from flight.px4.parameters import WATCHED
from flight.px4.status import Px4Status

STREAMS = {  # Hz
    messages.HIGHRES_IMU: 250,  # above the 200 that it can reach, so that no sample is skipped
    messages.TIMESYNC: 20,  # PX4 needs 500 replies before it believes our stamps
    messages.MANUAL_CONTROL: 20,  # sent only while PX4 hears the transmitter
    messages.ODOMETRY: 10,
    messages.EXTENDED_SYS_STATE: 10,
    messages.SYS_STATUS: 5,
    messages.ESTIMATOR_STATUS: 5,
    messages.BATTERY_STATUS: 5,
}
_UNUSED_STREAMS = (
    "ATTITUDE ATTITUDE_QUATERNION ATTITUDE_TARGET GLOBAL_POSITION_INT LOCAL_POSITION_NED ALTITUDE "
    "POSITION_TARGET_LOCAL_NED SERVO_OUTPUT_RAW VFR_HUD RC_CHANNELS"
)
_INTERVALS = [(kind.id, round(1e6 / rate)) for kind, rate in STREAMS.items()] + [
    (getattr(mavlink, f"MAVLINK_MSG_ID_{name}"), -1) for name in _UNUSED_STREAMS.split()
]
_SPACING = 0.009  # s between requests
_ROUND_PERIOD = 5.0  # s; on the ground it is all repeated, to follow changes and make up losses


class Configurer:
    def __init__(self) -> None:
        self.complete = False  # each thing has been asked for once
        self._to_ask: deque[tuple[int, int] | str] = deque()
        self._due = -math.inf

    def ask_next(self, now: float, writer: Writer, status: Px4Status) -> None:
        """Add one request, if one is due."""
        if now < self._due:
            return
        if not self._to_ask:
            if self.complete and status.armed:
                self._due = now + _ROUND_PERIOD
                return
            self._to_ask.extend([*_INTERVALS, *WATCHED])
            writer.command(mavlink.MAV_CMD_REQUEST_MESSAGE, messages.AUTOPILOT_VERSION.id)
        elif isinstance(item := self._to_ask.popleft(), str):
            writer.add(
                messages.PARAM_REQUEST_READ,
                target_system=writer.system,
                target_component=mavlink.MAV_COMP_ID_AUTOPILOT1,
                param_id=item.encode(),
                param_index=-1,
            )
        else:
            writer.command(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, *item)
        self.complete |= not self._to_ask
        self._due = now + (_SPACING if self._to_ask else _ROUND_PERIOD)
