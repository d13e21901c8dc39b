import json
import math
import shutil
from contextlib import ExitStack, closing, nullcontext
from itertools import count

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from arm import cli, scan
from arm import registers as reg
from arm.bus import Bus
from arm.gripper import closed_angle, open_angle
from arm.kinematics import build_delta, joint_angles, platform_position
from arm.settings import load_calibration, write_calibration
from common import pacing
from common.vehicle import REFERENCE_VEHICLE, load_vehicle
from estimation.mocap import open_mocap
from estimation.mocap_servers import VrpnServer

NOMINAL = load_vehicle()
# The arm as it was really built, and where its markers really are.
BUILT = replace(
    NOMINAL,
    arm=replace(
        NOMINAL.arm, base_radius=0.082, upper_arm=0.0985, rod=0.163, leg_deg=(2.0, 122.0, 242.0)
    ),
    gripper=replace(NOMINAL.gripper, tool=0.077),
    mocap=replace(NOMINAL.mocap, offset=(0.006, -0.004, 0.0)),
)
R_WB = Rotation.from_euler("zyx", (0.7, 0.05, -0.03))


def tool_from_markers(vehicle, joints):
    e = platform_position(build_delta(vehicle.arm), tuple(joints))
    return np.subtract(e, (0, 0, vehicle.tool_drop)) - vehicle.mocap.offset


class Lab:
    """Emulated servos and cameras on a stepped clock, and a user who does as asked."""

    def __init__(self, folder, emulator, server):
        self.emulator, self.server, self.serving = emulator, server, ExitStack()
        self.rng, self.clock = np.random.default_rng(0), count()
        self.angles, self.most = np.zeros(4), np.full(4, np.inf)
        self.least, self.poses, self.visible = -self.most, [], ["osprey", "wand"]
        self.config, self.vehicle = folder / "flight.toml", folder / "vehicle.toml"
        self.calibration = folder / "arm.toml"
        shutil.copy(REFERENCE_VEHICLE, self.vehicle)
        self.config.write_text(
            f'vehicle = "vehicle.toml"\nretries = 2\n'
            f'[servos]\nport = "{emulator.port}"\ncalibration = "arm.toml"\n'
            f'[mocap]\nprotocol = "vrpn"\nhost = "127.0.0.1"\nport = {server.port}\n'
            'vehicle = "osprey"\n'
        )

    def run(self, command, *options):
        target = self.emulator.port if command in ("scan", "assign") else self.config
        with self.serving:
            self.press_enter()
            return cli.main([command, str(target), *map(str, options)])

    def press_enter(self):
        self.serving.close()
        if self.poses:
            self.angles = np.array(self.poses.pop(0), float)
        self.emulator.sense(self.angles[:3], self.angles[3])
        self.serving.enter_context(self.emulator.running(follow=False))

    def ticks(self, period):
        self.serving.close()
        delta = build_delta(BUILT.arm)
        for step in self.clock:
            self.emulator.serve(now := step * period)
            self.angles = np.clip(self.emulator.goals, self.least, self.most)
            self.emulator.sense(self.angles[:3], self.angles[3])
            if step % 2:
                e = platform_position(delta, tuple(self.angles[:3]))
                tool = np.subtract(e, (0, 0, BUILT.tool_drop))
                places = R_WB.apply([BUILT.mocap.offset, tool]) + self.rng.normal(1, 5e-4, (2, 3))
                q = R_WB.as_quat(scalar_first=True)
                seen = dict(zip(("osprey", "wand"), ((p, q) for p in places), strict=True))
                self.server.publish(now, {name: seen[name] for name in self.visible})
            yield now


@pytest.fixture
def lab(tmp_path, emulator, monkeypatch):
    with closing(VrpnServer(["osprey", "wand"])) as server:
        lab = Lab(tmp_path, emulator, server)
        monkeypatch.setattr(pacing, "ticks", lab.ticks)
        monkeypatch.setattr("builtins.input", lab.press_enter)
        monkeypatch.setattr(cli, "open_mocap", lambda settings: open_mocap(settings, stepped=True))
        yield lab


@pytest.fixture
def calibrated(lab, horns):
    write_calibration(lab.calibration, horns)
    return lab


@pytest.fixture
def instant(lab, monkeypatch):
    """Servos that have answered before a request returns, so that a scan need not wait for them."""
    send = Bus.send
    monkeypatch.setattr(Bus, "send", lambda *call: (send(*call), lab.emulator.serve(0.0)))
    monkeypatch.setattr(lab.emulator, "running", lambda follow: nullcontext())
    monkeypatch.setattr(scan, "PING_TIME", 0.01)


def by_hand(lowered=(0.8, 0.7, 0.9)):
    fingers = open_angle(NOMINAL.gripper), closed_angle(NOMINAL.gripper)
    return [(0, 0, 0, 0)] * 3 + [(*lowered, angle) for angle in (0, *fingers)]


@pytest.mark.usefixtures("instant")
def test_scan_finds_servos_at_any_baud_rate_and_names_their_faults(lab, capsys):
    lab.emulator.servos[3].put(reg.BAUD, reg.BAUD_RATES.index(57_600))
    lab.emulator.overload(1)
    assert lab.run("scan", "--json") == 1
    found = {servo["id"]: servo for servo in json.loads(capsys.readouterr().out)["servos"]}
    assert (found[4]["baud"], found[4]["model"], found[1]["ticks"]) == (57_600, "XC330-T288", 1700)
    assert ["overloaded" in found[i]["fault"] for i in (1, 2, 3, 4)] == [False, True, False, False]


@pytest.mark.usefixtures("instant")
def test_a_new_servo_is_given_its_id_and_baud_rate(lab):
    first, *_, new = lab.emulator.servos
    new.put(reg.ID, 1)
    new.put(reg.BAUD, reg.BAUD_RATES.index(57_600))
    assert lab.run("assign", 1, 4) == 0
    assert (first.get(reg.ID), new.get(reg.ID), new.get(reg.BAUD)) == (1, 4, first.get(reg.BAUD))


def test_calibration_by_hand_finds_how_the_horns_are_fitted(lab, horns):
    lab.poses = by_hand()
    assert lab.run("calibrate") == 0
    found = load_calibration(lab.calibration)
    assert (found.direction, found.zero) == (horns.direction, pytest.approx(horns.zero, abs=1))
    assert found.finger_ratio == pytest.approx(1.5, abs=0.005)


def test_a_leg_that_did_not_move_is_named_and_the_file_is_kept(calibrated, horns, capsys):
    calibrated.poses = by_hand(lowered=(0.8, 0.0, 0.8))
    assert calibrated.run("calibrate") == 2
    assert "leg 2 servo (ID 2) turned 0 degrees" in capsys.readouterr().err
    assert load_calibration(calibrated.calibration) == horns


def test_fitting_to_mocap_takes_out_planted_errors(lab, horns, capsys):
    by_eye = replace(horns, zero=tuple(np.add(horns.zero, (35, -25, 15, 0))))  # up to 3 degrees
    write_calibration(lab.calibration, by_eye)
    assert lab.run("calibrate", "--tool", "wand", "--json") == 0
    assert json.loads(capsys.readouterr().out)["error_before"] > 0.01
    vehicle, found = load_vehicle(lab.vehicle), load_calibration(lab.calibration)
    for e in [(0, 0, -0.1), (0.05, 0.02, -0.13), (-0.03, -0.05, -0.16), (0, 0.03, -0.09)]:
        true = joint_angles(build_delta(BUILT.arm), e)
        read = [found.angle(leg, horns.ticks(leg, angle)) for leg, angle in enumerate(true)]
        assert math.dist(tool_from_markers(vehicle, read), tool_from_markers(BUILT, true)) < 5e-4
    assert "# m; between the ball joints of a rod" in lab.vehicle.read_text()
    assert load_vehicle(f"{lab.vehicle}.old") == NOMINAL


def test_legs_wired_in_the_wrong_order_change_nothing(calibrated, horns, capsys):
    text = calibrated.config.read_text().replace("[servos]", "[servos]\nids = [3, 2, 1, 4]")
    calibrated.config.write_text(text)
    write_calibration(calibrated.calibration, replace(horns, zero=(1950, 2400, 1700, 2210)))
    assert calibrated.run("calibrate", "--tool", "wand") == 1
    assert "the order of servos.ids" in capsys.readouterr().err
    assert load_vehicle(calibrated.vehicle) == NOMINAL


def test_a_tool_that_is_not_seen_stops_the_fit_before_the_arm_moves(calibrated, capsys):
    calibrated.visible = ["osprey"]
    assert calibrated.run("calibrate", "--tool", "wand") == 1
    assert "no body named 'wand'" in capsys.readouterr().err
    assert calibrated.angles[:3] == pytest.approx([0, 0, 0])


def test_move_takes_the_platform_there_and_feels_what_it_grips(calibrated, capsys):
    calibrated.least[3] = -0.1
    assert calibrated.run("move", "--to", 0.02, -0.03, -0.14, "--grip", "close", "--json") == 0
    state = json.loads(capsys.readouterr().out)
    reached = platform_position(build_delta(NOMINAL.arm), tuple(calibrated.angles[:3]))
    assert [*reached, *state["platform"]] == pytest.approx([0.02, -0.03, -0.14] * 2, abs=3e-4)
    assert state["grip"] == "held"


def test_a_blocked_arm_stops_pushing(calibrated, capsys):
    calibrated.most[1] = 0.1
    assert calibrated.run("move", "--to", 0, 0, -0.2) == 1
    assert "leg 2 servo (ID 2) does not follow" in capsys.readouterr().err
    calibrated.emulator.serve(0.0)
    assert calibrated.emulator.goals[1] == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("place", [(0, 0, -140), (0.2, 0, -0.1), (0, 0, "nan")])
def test_a_place_out_of_reach_is_refused_with_the_servos_off(calibrated, capsys, place):
    assert calibrated.run("move", "--to", *place) == 2
    assert "cannot reach" in capsys.readouterr().err
    assert not any(calibrated.emulator.powered)


def test_move_asks_for_a_calibration_first(lab, capsys):
    assert lab.run("move", "--pose", "rest") == 2
    assert "`arm calibrate` writes it" in capsys.readouterr().err
