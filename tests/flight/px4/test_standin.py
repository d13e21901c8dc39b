"""The stand-in behaves as PX4 1.14.0 was seen to."""

import os
import struct
from itertools import groupby
from pathlib import Path

import pytest

from common.vectors import GRAVITY
from flight.px4 import messages, parameters
from flight.px4.frames import flipped, flipped_attitude
from flight.px4.messages import Reader, Writer, mavlink
from flight.px4.status import Mode

OFFBOARD, HOLD = (176, 1, 6), (176, 1, 4, 3)
ARM, DISARM = (400, 1), (400, 0)


def ask(pair, kind, answer, **fields):
    writer = Writer(1, 191)
    writer.add(kind, **fields)
    pair.theirs.waiting, pair.theirs.sent = writer.take(), b""
    pair.px4.step(pair.now)
    return [frame.message for frame in Reader().feed(pair.theirs.sent) if frame.kind is answer]


def result(pair, command):
    numbers = {f"param{i}": value for i, value in enumerate(command[1:], start=1)}
    (ack,) = ask(pair, messages.COMMAND_LONG, messages.COMMAND_ACK, command=command[0], **numbers)
    return ack.result


def test_offboard_without_setpoints_is_accepted_only_while_disarmed(pair):
    commands = OFFBOARD, ARM, HOLD, ARM, OFFBOARD, DISARM
    assert [result(pair, command) for command in commands] == [0, 1, 0, 0, 1, 0]


def test_the_last_setpoint_is_held_then_it_lands_and_resumes_by_itself(pair):
    pair.take_off()
    assert result(pair, DISARM) == 1
    pair.thrust = None
    pair.run(0.28)
    assert (pair.px4.commander.mode, pair.px4.thrust) == (Mode.OFFBOARD, pytest.approx(0.4))
    pair.run(0.05)
    assert (pair.px4.commander.mode, pair.px4.commander.failsafe) == (Mode.LAND, True)
    pair.thrust = 0.4
    pair.run(0.02)
    assert pair.px4.commander.mode == Mode.OFFBOARD


def test_it_disarms_two_seconds_after_a_landing_that_needs_the_thrust_cut(pair):
    pair.take_off()
    pair.thrust = 0.1
    pair.run(3.0)
    assert not pair.px4.commander.landed
    pair.thrust = 0.0
    pair.run(2.9)
    assert (pair.px4.commander.landed, pair.px4.armed) == (True, True)
    pair.run(0.2)
    assert not pair.px4.armed


def test_armed_and_idle_it_disarms(pair):
    result(pair, ARM)
    pair.run(10.5)
    assert pair.px4.armed
    pair.run(1.0)
    assert not pair.px4.armed


def test_the_kill_switch_stops_the_motors_and_disarms_only_after_five_seconds(pair):
    pair.take_off()
    pair.px4.commander.switch_kill(True)
    pair.run(4.9)
    assert (pair.px4.spinning, pair.px4.armed) == (False, True)
    pair.run(0.2)
    assert not pair.px4.armed


def test_sticks_override_offboard_only_if_the_parameter_says_so(pair):
    pair.take_off()
    pair.px4.parameters["COM_RC_OVERRIDE"] = 1
    pair.px4.commander.move_sticks()
    pair.run(0.1)
    assert pair.px4.commander.mode == Mode.OFFBOARD


def test_integer_parameters_travel_bytewise(pair):
    def set_to(name, value, kind):
        fields = {"param_id": name, "param_value": value, "param_type": kind}
        answers = ask(pair, messages.PARAM_SET, messages.PARAM_VALUE, **fields)
        return [parameters.decode(answer) for answer in answers]

    assert set_to(b"COM_OBL_RC_ACT", 2.0, mavlink.MAV_PARAM_TYPE_REAL32) == [4]
    assert set_to(b"COM_OBL_RC_ACT", 4.0, mavlink.MAV_PARAM_TYPE_INT32) == [1082130432]
    assert set_to(b"NO_SUCH_THING", 1.0, mavlink.MAV_PARAM_TYPE_REAL32) == []


def test_the_heartbeats_rate_cannot_be_changed(pair):
    assert result(pair, (mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, 0, 1e5)) == 4


def read_tlog(path):
    data, at = path.read_bytes(), 0
    while at < len(data):
        stamp, marker, length = struct.unpack_from(">QBB", data, at)
        end = at + 8 + length + (12 if marker == 0xFD else 8)
        for frame in Reader().feed(data[at + 8 : end]):
            yield stamp / 1e6, frame
        at = end


def story(timed_frames):
    """Return each acknowledgement, and each change of mode or of being on the ground."""
    plots = {
        messages.HEARTBEAT: lambda m: (m.custom_mode, m.base_mode & 128, m.system_status),
        messages.EXTENDED_SYS_STATE: lambda m: m.landed_state == 1,
        messages.COMMAND_ACK: lambda m: (m.command, m.result),
    }
    return {
        kind.name: [
            (value, next(run)[0])
            for value, run in groupby(
                ((t, frame.message) for t, frame in timed_frames if frame.kind is kind),
                key=lambda item, plot=plot: plot(item[1]),
            )
        ]
        for kind, plot in plots.items()
    }


def test_it_answers_a_recorded_session_as_px4_did(cold):
    if not (path := os.environ.get("OSPREY_PX4_TLOG")):
        pytest.skip("set OSPREY_PX4_TLOG to a recording of PX4 in Offboard")
    recorded, ours, px4 = list(read_tlog(Path(path))), [], cold.px4
    theirs = [(t, frame) for t, frame in recorded if frame.component == 1]
    for _, frame in reversed(theirs):  # so that the first value of each stands
        if frame.kind is messages.PARAM_VALUE:
            px4.parameters[messages.text_of(frame.message.param_id)] = parameters.decode(
                frame.message
            )
    now = story(theirs)["HEARTBEAT"][0][1]
    for t, (kind, system, component, m) in recorded:
        while now < t:
            px4.step(now := now + 0.005)
            ours += [(now, frame) for frame in Reader().feed(cold.ours.read())]
        if component != 1:
            cold.theirs.waiting += kind.pack(m, system, component, 0)
        elif kind is messages.ODOMETRY:
            q, v = flipped_attitude((m.q_0, m.q_1, m.q_2, m.q_3)), flipped((m.vx, m.vy, m.vz))
            w = flipped((m.rollspeed, m.pitchspeed, m.yawspeed))
            px4.sense(flipped((m.x, m.y, m.z)), q, v, (0.0, 0.0, GRAVITY), w)
    for name, events in story(theirs).items():
        assert [value for value, _ in story(ours)[name]] == [value for value, _ in events]
        # Heartbeats are 1 s apart, and the stand-in's landing does not steer the recorded vehicle.
        tolerance = 0.05 if name == "COMMAND_ACK" else 2.0
        times = [t for _, t in events]
        assert [t for _, t in story(ours)[name]] == pytest.approx(times, abs=tolerance)
