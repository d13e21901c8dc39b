"""MAVLink 2 frames, built on pymavlink's message definitions and checksum.

Its message objects cost 20-40 us each, several times a tick, and after a corrupt length its parser
discards the good frames that follow. So messages are named tuples here, and framing is our own.
"""

import struct
from collections import namedtuple
from functools import cache
from typing import Any, NamedTuple

from pymavlink.dialects.v20 import common as mavlink

_MARKER = mavlink.PROTOCOL_MARKER_V2
# Marker, length, two bytes of flags, sequence, system, component, and the id in two parts.
_HEADER = struct.Struct("<BBBBBBBHB")
_CHECKSUM_SIZE = 2


class Kind:
    """A type of message. Fields default to zero, and an array `q` becomes `q_0`, `q_1` and on."""

    def __init__(self, definition: Any) -> None:
        self.id: int = definition.id
        self.name: str = definition.msgname
        self._layout: struct.Struct = definition.unpacker
        self._seed = bytes([definition.crc_extra])
        names: list[str] = []
        for name, length in zip(definition.ordered_fieldnames, definition.lengths, strict=True):
            names += [name] if length == 1 else [f"{name}_{i}" for i in range(length)]
        zeros = self._layout.unpack(bytes(self._layout.size))
        self.new: Any = namedtuple(self.name, names, defaults=zeros)  # type: ignore[misc]

    def checksum(self, body: bytes) -> bytes:
        return mavlink.mcrf4xx(body + self._seed, 0xFFFF).to_bytes(_CHECKSUM_SIZE, "little")

    def unpack(self, payload: bytes) -> Any:
        # Senders leave off trailing zeros, and newer ones may add fields.
        return self.new._make(self._layout.unpack_from(payload.ljust(self._layout.size, b"\0")))

    def pack(self, message: Any, system: int, component: int, sequence: int) -> bytes:
        payload = self._layout.pack(*message).rstrip(b"\0") or b"\0"
        header = _HEADER.pack(_MARKER, len(payload), 0, 0, sequence, system, component, self.id, 0)
        return header + payload + self.checksum(header[1:] + payload)


@cache
def _kind(name: str) -> Kind:
    return Kind(getattr(mavlink, f"MAVLink_{name}_message"))


ATT_POS_MOCAP = _kind("att_pos_mocap")
AUTOPILOT_VERSION = _kind("autopilot_version")
BATTERY_STATUS = _kind("battery_status")
COMMAND_ACK = _kind("command_ack")
COMMAND_LONG = _kind("command_long")
ESTIMATOR_STATUS = _kind("estimator_status")
EXTENDED_SYS_STATE = _kind("extended_sys_state")
HEARTBEAT = _kind("heartbeat")
HIGHRES_IMU = _kind("highres_imu")
HIL_ACTUATOR_CONTROLS = _kind("hil_actuator_controls")
HIL_SENSOR = _kind("hil_sensor")
MANUAL_CONTROL = _kind("manual_control")
ODOMETRY = _kind("odometry")
PARAM_REQUEST_READ = _kind("param_request_read")
PARAM_SET = _kind("param_set")
PARAM_VALUE = _kind("param_value")
RC_CHANNELS_OVERRIDE = _kind("rc_channels_override")
SET_ATTITUDE_TARGET = _kind("set_attitude_target")
STATUSTEXT = _kind("statustext")
SYS_STATUS = _kind("sys_status")
TIMESYNC = _kind("timesync")
VISION_POSITION_ESTIMATE = _kind("vision_position_estimate")

_KINDS = {kind.id: kind for kind in list(globals().values()) if isinstance(kind, Kind)}


class Frame(NamedTuple):
    kind: Kind
    system: int
    component: int
    message: Any


class Reader:
    """Finds frames of the kinds above in a stream of bytes, and passes over everything else."""

    def __init__(self) -> None:
        self.corrupt = 0
        self._rest = b""

    def feed(self, data: bytes) -> list[Frame]:
        data, frames, at = self._rest + data, [], 0
        while 0 <= (at := data.find(_MARKER, at)) <= len(data) - _HEADER.size:
            _, length, flags, _, _, system, component, id, high = _HEADER.unpack_from(data, at)
            if flags or high or (kind := _KINDS.get(id)) is None:
                at += 1
                continue
            end = at + _HEADER.size + length
            if end + _CHECKSUM_SIZE > len(data):
                break
            if kind.checksum(data[at + 1 : end]) == data[end : end + _CHECKSUM_SIZE]:
                frames.append(Frame(kind, system, component, kind.unpack(data[end - length : end])))
                at = end + _CHECKSUM_SIZE
            else:
                self.corrupt += 1
                at += 1
        self._rest = data[at:] if at >= 0 else b""
        return frames


class Writer:
    """Gathers one sender's frames, so that they leave in a single write."""

    def __init__(self, system: int, component: int) -> None:
        self.system, self.component = system, component
        self._sequence = 0
        self._gathered = b""

    def add(self, kind: Kind, **fields: Any) -> None:
        self._gathered += kind.pack(kind.new(**fields), self.system, self.component, self._sequence)
        self._sequence = (self._sequence + 1) % 256

    def command(self, command: int, *parameters: float) -> None:
        """Add a command to the autopilot of this sender's own system."""
        numbered = {f"param{number}": value for number, value in enumerate(parameters, start=1)}
        self.add(
            COMMAND_LONG,
            target_system=self.system,
            target_component=mavlink.MAV_COMP_ID_AUTOPILOT1,
            command=command,
            **numbered,
        )

    def take(self) -> bytes:
        gathered, self._gathered = self._gathered, b""
        return gathered


def text_of(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")
