import math
import os
import random
from contextlib import closing

import pytest

from arm import registers as reg
from arm.gripper import closed_angle, finger_angle, open_angle
from arm.servos import Grip, Servos, describe_faults
from arm.settings import ArmCalibration, ServoSettings, load_calibration, write_calibration
from common.errors import InputError
from common.vehicle import load_vehicle

VEHICLE = load_vehicle()
OPEN, CLOSED = open_angle(VEHICLE.gripper), closed_angle(VEHICLE.gripper)
POSE = (0.2, 0.4, 0.6)


class Bench:
    """Driver and emulator on a stepped clock, with joints that move at the servos' speed."""

    def __init__(self, emulator, calibration):
        self.emulator, self.now, self.angles = emulator, 0.0, [0.0] * 4
        self.finger_stop = -math.inf
        self.settings = ServoSettings(port=emulator.port)
        self.servos = Servos(self.settings, calibration, VEHICLE)
        self.status = self.servos.status
        with emulator.running(follow=False):
            self.servos.start()

    def run(self, seconds, joints=POSE, finger=OPEN):
        for _ in range(round(seconds / 0.005)):
            self.servos.command(self.now, joints, finger)
            self.emulator.serve(self.now)
            for index, goal in enumerate(self.emulator.goals):
                self.angles[index] += min(max(goal - self.angles[index], -0.03), 0.03)
            self.angles[3] = max(self.angles[3], self.finger_stop)
            self.emulator.sense(self.angles[:3], self.angles[3])
            self.now += 0.005
            self.servos.poll(self.now)


@pytest.fixture
def bench(emulator, horns):
    bench = Bench(emulator, horns)
    with closing(bench.servos):
        yield bench


def test_joints_reach_their_goals_and_report_them(bench):
    bench.run(0.6)
    assert bench.angles == pytest.approx([*POSE, OPEN], abs=1e-3)
    assert [*bench.status.joints, bench.status.finger] == pytest.approx(bench.angles, abs=1e-3)
    assert (bench.status.grip, bench.status.voltage) == (Grip.OPEN, pytest.approx(11.1))
    assert describe_faults(bench.status, bench.settings) == []


def test_the_arm_eases_to_its_first_goal_and_is_then_quick(bench):
    bench.run(0.1)
    assert max(bench.angles[:3]) < 0.16
    bench.run(0.5)
    bench.run(0.005, joints=(1.0, 1.0, 1.0))
    assert bench.emulator.goals[:3] == pytest.approx((1, 1, 1), abs=1e-3)


def test_wild_goals_are_clamped_or_ignored(bench):
    bench.run(0.6)
    bench.run(0.005, joints=(1e300, -9.0, math.nan), finger=-math.inf)
    expected = (math.radians(95), math.radians(-30), POSE[2], OPEN)
    assert bench.emulator.goals == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("width", "grip"), [(0.06, Grip.HELD), (0.03, Grip.HELD), (0, Grip.EMPTY)])
def test_a_held_object_is_told_from_an_empty_hand(bench, width, grip):
    bench.run(0.3)
    bench.finger_stop = finger_angle(VEHICLE.gripper, width)
    bench.run(0.04, finger=CLOSED)
    assert bench.status.grip == Grip.MOVING
    bench.run(0.25, finger=CLOSED)
    assert bench.status.grip == grip
    assert bench.emulator.servos[3].get(reg.GOAL_CURRENT) == 500
    bench.finger_stop = -math.inf  # it slips out
    bench.run(0.15, finger=CLOSED)
    assert bench.status.grip == Grip.EMPTY


def test_the_watchdog_stops_the_arm_keeps_the_grip_and_is_cleared(bench):
    bench.finger_stop = 0.0
    bench.run(0.6, finger=CLOSED)
    bench.run(0.01, joints=(1.5, 1.5, 1.5), finger=CLOSED)
    bench.now += 0.2
    bench.emulator.serve(bench.now)
    assert bench.emulator.goals == pytest.approx((*bench.angles[:3], CLOSED), abs=1e-3)
    bench.run(0.005)
    assert bench.emulator.goals[:3] == pytest.approx(POSE, abs=1e-3)


@pytest.mark.parametrize("dead", [(0,), (2,), (3,), (0, 1), (0, 1, 2, 3)])
def test_silent_servos_are_singled_out_and_taken_back(bench, dead):
    bench.run(0.6)
    for index in dead:
        bench.emulator.silence(index)
    bench.run(0.15)
    assert bench.status.silent == sum(1 << index for index in dead)
    assert (bench.status.grip == Grip.UNKNOWN) == (3 in dead)
    assert f"(ID {dead[0] + 1}) is silent" in describe_faults(bench.status, bench.settings)[0]
    for index in dead:
        bench.emulator.silence(index, False)
    bench.run(0.3, joints=(0.5, 0.5, 0.5))
    assert bench.status.silent == 0
    assert bench.angles[:3] == pytest.approx([0.5] * 3, abs=1e-3)


def test_an_overload_is_flagged_at_once_and_then_named(bench):
    bench.run(0.1)
    bench.emulator.overload(1)
    bench.run(0.005)
    assert bench.status.faulted == 0b10
    bench.run(0.1)
    assert "leg 2 servo (ID 2): overloaded" in describe_faults(bench.status, bench.settings)[0]


def test_a_servo_that_browned_out_is_flagged(bench):
    bench.emulator.servos[2].reboot()
    bench.run(0.11)
    assert bench.status.faulted == 0b100


def test_noise_on_the_line_loses_no_servo(bench):
    rng = random.Random(0)
    bench.run(0.005)  # behind noise, the very first reply could be read a tick late
    for _ in range(120):
        os.write(bench.emulator.fileno(), b"\xff\xff\xfd\x00" + rng.randbytes(rng.randrange(40)))
        bench.run(0.005)
        assert (bench.status.silent, bench.status.faulted) == (0, 0)
    assert bench.status.joints == pytest.approx(POSE, abs=1e-3)


def test_starting_again_keeps_hold_of_the_object(bench):
    bench.finger_stop = 0.0
    bench.run(0.3, finger=CLOSED)
    with bench.emulator.running(follow=False):
        bench.servos.start()
    assert bench.emulator.goals[3] == pytest.approx(CLOSED, abs=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"ids": (1, 2, 3, 9)}, "servo 9 does not answer"),
        ({"ids": (4, 2, 3, 1)}, "XL430-W250, which cannot limit its grip"),
        ({"grip_current": 2.0}, "limit of 0.91 A"),
    ],
)
def test_wrong_settings_are_named_at_the_start(emulator, horns, changes, message):
    servos = Servos(ServoSettings(port=emulator.port, **changes), horns, VEHICLE)
    with closing(servos), emulator.running(), pytest.raises(InputError, match=message):
        servos.start()


def test_a_port_that_is_missing_or_taken_is_named(bench, horns, tmp_path):
    with pytest.raises(InputError, match="another program has it"):
        Servos(bench.settings, horns, VEHICLE)
    with pytest.raises(InputError, match="no such device"):
        Servos(ServoSettings(port=str(tmp_path / "none")), horns, VEHICLE)


def test_travel_across_the_end_of_a_turn_is_refused(emulator):
    calibration = ArmCalibration(zero=(2048, 3900, 2048, 2048), direction=(1, 1, 1, 1))
    with pytest.raises(InputError, match=r"leg 2 .* refit its horn"):
        Servos(ServoSettings(port=emulator.port), calibration, VEHICLE)


def test_a_calibration_is_read_back_and_the_one_before_is_kept(tmp_path, horns):
    path, other = tmp_path / "arm.toml", ArmCalibration(zero=(1, 2, 3, 4), direction=(1, 1, 1, 1))
    write_calibration(path, other)
    write_calibration(path, horns)
    assert (load_calibration(path), load_calibration(f"{path}.old")) == (horns, other)
