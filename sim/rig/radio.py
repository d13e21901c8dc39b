"""The safety pilot's transmitter, which reaches the autopilot as RC_CHANNELS_OVERRIDE."""

from flight.px4 import messages
from flight.px4.messages import Writer, mavlink
from flight.px4.parameters import KILL_SWITCH, Values
from flight.px4.standin.autopilot import (
    KILL_CHANNEL,
    PITCH_CHANNEL,
    ROLL_CHANNEL,
    STICK_CENTRE,
    STICK_TRAVEL,
    THROTTLE_CHANNEL,
    YAW_CHANNEL,
)

# What calibrating it in QGroundControl would set.
RADIO_PARAMETERS: Values = {
    "RC_CHAN_CNT": 8,
    "RC_MAP_ROLL": ROLL_CHANNEL,
    "RC_MAP_PITCH": PITCH_CHANNEL,
    "RC_MAP_THROTTLE": THROTTLE_CHANNEL,
    "RC_MAP_YAW": YAW_CHANNEL,
    KILL_SWITCH: KILL_CHANNEL,
    f"RC{THROTTLE_CHANNEL}_TRIM": float(STICK_CENTRE - STICK_TRAVEL),
}

_PERIOD = 0.0199  # s


class Radio:
    def __init__(self) -> None:
        self.on = True
        self.sticks = dict.fromkeys(range(1, 9), 0.0) | {KILL_CHANNEL: -1.0}  # -1 to 1, by channel
        self._writer = Writer(1, mavlink.MAV_COMP_ID_MISSIONPLANNER)
        self._sent = 0.0

    def transmit(self, now: float, ask_for_heartbeat: bool) -> bytes:
        if now - self._sent < _PERIOD:
            return b""
        self._sent = now
        if ask_for_heartbeat:
            self._writer.command(mavlink.MAV_CMD_REQUEST_MESSAGE, messages.HEARTBEAT.id)
        if self.on:
            pulses = {
                f"chan{channel}_raw": round(STICK_CENTRE + STICK_TRAVEL * value)
                for channel, value in self.sticks.items()
            }
            self._writer.add(messages.RC_CHANNELS_OVERRIDE, **pulses)
        return self._writer.take()
