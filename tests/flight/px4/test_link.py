import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from common.rotations import IDENTITY
from common.vectors import ZERO
from flight.px4 import messages
from flight.px4.link import MAX_RATE
from flight.px4.messages import Reader, Writer, mavlink
from flight.px4.status import Landed, Mode

anything = settings(
    derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


def commands(pair, number):
    return [sent for sent in pair.sent(messages.COMMAND_LONG) if sent.command == number]


def inject(pair, kind, system=1, component=1, **fields):
    writer = Writer(system, component)
    writer.add(kind, **fields)
    pair.ours.waiting += writer.take()


def without(number):
    """Return a cable fault that loses every command of this number."""

    def tamper(data):
        kept = [f for f in Reader().feed(data) if getattr(f.message, "command", 0) != number]
        return b"".join(f.kind.pack(f.message, f.system, f.component, 0) for f in kept)

    return tamper


def test_it_learns_px4s_state_by_itself(pair):
    status = pair.link.status
    assert (status.connected, status.armed, status.rc_live) == (True, False, True)
    assert (status.mode, status.landed) == (Mode.HOLD, Landed.GROUND)
    assert (status.battery, status.voltage) == pytest.approx((0.95, 16.68))
    assert status.p_WB == pytest.approx(pair.p, abs=1e-5)
    assert status.q_WB == pytest.approx(pair.q, abs=1e-5)
    assert pair.link.version == "1.14.0"
    assert pair.link.parameters["COM_OF_LOSS_T"] == 0.3
    assert pair.link.parameters["COM_OBL_RC_ACT"] == 4
    assert pair.link.clock_offset == pytest.approx(-100.005, abs=0.005)


def test_imu_samples_arrive_as_their_mean_in_our_axes(pair):
    inject(pair, messages.HIGHRES_IMU, time_usec=10**7, xacc=1, yacc=2, zacc=-9, ygyro=1, zgyro=2)
    inject(pair, messages.HIGHRES_IMU, time_usec=10**7, xacc=3, yacc=4, zacc=-11, xgyro=1)
    inject(pair, messages.HIGHRES_IMU, time_usec=10**7, xacc=math.nan)
    pair.link.poll(pair.now)
    assert pair.link.status.accelerometer.tolist() == [2, -3, 10]
    assert pair.link.status.gyro.tolist() == [0.5, -0.5, -1]


def test_rates_leave_as_forward_right_down(pair):
    pair.link.send_rates((1.0, 2.0, 3.0), 0.5)
    pair.link.flush()
    (sent,) = pair.sent(messages.SET_ATTITUDE_TARGET)
    assert (sent.body_roll_rate, sent.body_pitch_rate, sent.body_yaw_rate) == (1, -2, -3)


def test_a_pose_leaves_as_north_east_down(pair):
    attitude = Rotation.from_euler("ZYX", [2.0, 0.3, -0.4])
    pair.sent(None)
    pair.link.send_pose(200.0, 199.99, (1.0, 2.0, 3.0), attitude.as_quat(scalar_first=True))
    pair.link.flush()
    (sent,) = pair.sent(messages.VISION_POSITION_ESTIMATE)
    assert (sent.x, sent.y, sent.z) == (1, -2, -3)
    assert (sent.yaw, sent.pitch, sent.roll) == pytest.approx((-2.0, -0.3, -0.4))
    assert sent.usec == 199_990_000


@anything
@given(rates=st.tuples(*[st.floats()] * 3), thrust=st.floats())
def test_no_setpoint_is_ever_non_finite_out_of_range_or_of_another_mask(cold, rates, thrust):
    accepted = cold.link.send_rates(rates, thrust)
    cold.link.flush()
    sent = cold.sent(messages.SET_ATTITUDE_TARGET)
    assert len(sent) == accepted
    for target in sent:
        assert target.type_mask == 128
        assert 0 <= target.thrust <= 1
        for rate in (target.body_roll_rate, target.body_pitch_rate, target.body_yaw_rate):
            assert abs(rate) <= MAX_RATE


@pytest.mark.parametrize(
    ("age", "p", "q"),
    [
        (0.5, ZERO, IDENTITY),
        (-1.0, ZERO, IDENTITY),
        (math.nan, ZERO, IDENTITY),
        (0.01, (math.nan, 0.0, 0.0), IDENTITY),
        (0.01, (1e39, 0.0, 0.0), IDENTITY),
        (0.01, ZERO, (0.0, 0.0, 0.0, 0.0)),
        (0.01, ZERO, (math.inf, 0.0, 0.0, 0.0)),
    ],
)
def test_an_absurd_pose_or_stamp_is_not_passed_on(cold, age, p, q):
    cold.link.send_pose(100.0, 100.0 - age, p, q)
    cold.link.flush()
    assert cold.sent(messages.VISION_POSITION_ESTIMATE) == []


@anything
@given(data=st.data())
def test_any_content_in_a_valid_frame_is_survived(pair, data):
    kinds = [kind for kind in vars(messages).values() if isinstance(kind, messages.Kind)]
    kind = data.draw(st.sampled_from(kinds))
    payload = data.draw(st.binary(min_size=1, max_size=255))
    body = bytes([len(payload), 0, 0, 0, 1, 1, *kind.id.to_bytes(3, "little")]) + payload
    pair.ours.waiting += b"\xfd" + body + kind.checksum(body)
    pair.link.poll(pair.now)
    pair.link.flush()
    pair.failures()
    assert all(map(math.isfinite, pair.link.status.accelerometer))


def test_offboard_waits_for_setpoints_and_arming_waits_for_offboard(pair):
    pair.link.request_mode(Mode.OFFBOARD)
    pair.link.request_armed(True)
    pair.run(1.0)
    assert {sent.command for sent in pair.sent(messages.COMMAND_LONG)}.isdisjoint({176, 400})
    pair.thrust = 0.0
    pair.run(0.6)
    assert (pair.link.status.mode, pair.link.status.armed) == (Mode.OFFBOARD, True)
    assert (pair.link.pending, pair.link.failure) == (False, "")


def test_an_acknowledged_mode_that_is_never_entered_fails_with_a_reason(pair):
    pair.ours.tamper, pair.thrust = without(mavlink.MAV_CMD_DO_SET_MODE), 0.0
    pair.link.request_mode(Mode.OFFBOARD)
    pair.link.request_armed(True)
    pair.run(1.0)
    inject(pair, messages.COMMAND_ACK, command=mavlink.MAV_CMD_DO_SET_MODE, result=0)
    pair.run(2.5)
    assert len(commands(pair, mavlink.MAV_CMD_DO_SET_MODE)) > 5
    assert pair.link.failure == "PX4 did not enter Offboard: it accepted, but nothing changed"
    pair.ours.tamper = lambda data: data
    pair.run(1.0)
    assert (pair.px4.commander.mode, pair.px4.armed) == (Mode.HOLD, False)


def test_a_refusal_carries_px4s_own_words(pair):
    pair.px4.commander.switch_kill(True)
    pair.link.request_armed(True)
    pair.run(3.2)
    assert pair.link.status.killed
    assert pair.link.failure == "PX4 did not arm: it refused (Preflight Fail: Kill switch engaged)"
    assert "Preflight Fail: Kill switch engaged" in pair.link.take_messages()


def test_a_take_over_shows_within_a_fifth_of_a_second_and_ends_retries(pair):
    pair.take_off()
    pair.ours.tamper = without(mavlink.MAV_CMD_DO_SET_MODE)
    pair.link.request_mode(Mode.LAND)
    pair.run(0.05)
    pair.px4.commander.move_sticks()
    pair.run(0.15)
    assert (pair.link.status.mode, pair.link.pending) == (Mode.POSITION, False)


def test_land_is_asked_for_even_when_the_failsafe_already_shows_it(pair):
    pair.take_off()
    pair.thrust = None
    pair.run(0.5)
    assert (pair.link.status.mode, pair.link.status.failsafe) == (Mode.LAND, True)
    pair.sent(None)
    for _ in range(60):
        pair.link.request_mode(Mode.LAND)
        pair.run(0.005)
    assert len(commands(pair, mavlink.MAV_CMD_DO_SET_MODE)) == 1
    pair.thrust = 0.4
    pair.run(0.3)
    assert pair.link.status.mode == Mode.LAND


def test_only_a_forced_disarm_works_in_the_air(pair):
    pair.take_off()
    pair.link.request_armed(False)
    pair.run(0.5)
    assert pair.link.status.armed
    pair.link.request_armed(False, force=True)
    pair.run(0.2)
    assert not pair.link.status.armed


def test_other_senders_are_ignored(pair):
    armed = {"base_mode": 128, "autopilot": mavlink.MAV_AUTOPILOT_PX4}
    inject(pair, messages.HEARTBEAT, system=2, **armed)
    inject(pair, messages.HEARTBEAT, component=190, **armed)
    pair.link.poll(pair.now)
    assert not pair.link.status.armed


def test_px4s_requests_for_the_time_are_answered(pair):
    pair.sent(None)
    inject(pair, messages.TIMESYNC, ts1=77)
    pair.link.poll(pair.now)
    pair.link.flush()
    assert messages.TIMESYNC.new(int(pair.now * 1e9), 77)[:2] in [
        sent[:2] for sent in pair.sent(messages.TIMESYNC)
    ]


def test_a_reboot_is_noticed_and_everything_set_up_again(pair):
    pair.theirs.tamper = lambda _: b""
    pair.run(1.0)
    assert not pair.link.status.connected
    pair.px4.reboot()
    pair.theirs.tamper = lambda data: data
    pair.run(0.1)
    assert (pair.link.status.boots, pair.link.parameters_complete) == (1, False)
    pair.run(2.2)
    assert pair.failures() == {}
    assert pair.link.clock_offset == pytest.approx(-102.505, abs=0.005)


def test_a_clock_that_jumps_back_is_no_reboot(pair):
    inject(pair, messages.HIGHRES_IMU, time_usec=10**12)
    pair.run(0.1)
    assert (pair.link.status.boots, pair.link.parameters_complete) == (0, True)


def test_the_lockdown_of_hitl_is_not_taken_for_the_kill_switch(pair):
    inject(pair, messages.HEARTBEAT, base_mode=32, system_status=8)
    pair.link.poll(pair.now)
    assert (pair.link.simulated, pair.link.status.killed) == (True, False)


@pytest.mark.parametrize(("number", "charge"), [(0, 0.7), (255, 0.7), (1, 0.95)])
def test_only_the_main_battery_counts_which_in_hitl_has_no_number(pair, number, charge):
    inject(pair, messages.BATTERY_STATUS, id=number, battery_remaining=70)
    pair.link.poll(pair.now)
    assert pair.link.status.battery == charge


def test_it_does_not_arm_in_a_mode_that_someone_else_has_chosen_meanwhile(pair):
    pair.ours.tamper, pair.thrust = without(mavlink.MAV_CMD_COMPONENT_ARM_DISARM), 0.0
    pair.link.request_mode(Mode.OFFBOARD)
    pair.link.request_armed(True)
    pair.run(0.6)
    pair.px4.commander.set_mode(Mode.POSITION)
    pair.run(0.2)
    pair.ours.tamper = lambda data: data
    pair.run(3.0)
    assert (pair.px4.armed, pair.link.failure) == (
        False,
        "PX4 did not arm: someone changed its mode",
    )
