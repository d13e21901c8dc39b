"""The operator's commands, against one running service."""

import io
import json
import math
import signal
import socket
import stat
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from common.cli import INTERRUPTED, run
from common.rotations import about_z, compose, from_rotation_vector
from common.vectors import ZERO, scale
from flight.cli import app
from flight.log.reader import read_log
from flight.log.replay import replay
from flight.px4.status import Mode
from flight.service.desk import ABANDONED_HOLD
from flight.service.grounded import MOVES
from planner.mission import load_mission

ABOVE_THE_TABLE = "1.2, 0.0, 1.2"


def begin(lab, *arguments):
    return lab.pool.submit(run, app, [*map(str, arguments), "--socket", lab.socket, "--json"])


def finish(lab, capsys, command):
    code = lab.wait(command)
    return code, [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def flight(lab, capsys, *arguments):
    code, printed = finish(lab, capsys, begin(lab, *arguments))
    return code, printed[-1]


def follow_to(lab, replies, stage):
    lab.call(next, (reply for reply in replies if reply.get("stage") == stage))


def test_check_and_status_show_a_vehicle_fit_to_arm(lab, capsys):
    code, checked = flight(lab, capsys, "check")
    assert (code, checked["ok"]) == (0, True)
    assert {"RC", "mocap", "servos", "bundle", "log"} < {item["name"] for item in checked["checks"]}
    assert lab.call(run, app, ["status", "--socket", lab.socket]) == 0
    assert "armed      no" in capsys.readouterr().out
    assert stat.S_IMODE(Path(lab.socket).stat().st_mode) == 0o660
    assert {"READY=1", "WATCHDOG=1"} <= lab.notified


def test_a_failed_check_names_its_remedy_and_nothing_arms(lab, capsys):
    lab.body.p_WB = 0.0, 0.0, 0.2
    lab.autopilot.rc_live = False
    lab.bench.servos.silence(2)
    lab.run_for(1.0)
    failing = lab.failing()
    code, ending = flight(lab, capsys, "run", lab.mission())
    lab.autopilot.rc_live = True
    lab.bench.servos.silence(2, False)
    assert "transmitter" in failing["RC"].remedy
    assert "cable" in failing["servos"].remedy
    assert (code, ending["log"]) == (1, None)
    assert "no RC signal" in ending["reason"]
    assert not lab.autopilot.armed


def test_a_mission_that_cannot_be_flown_is_refused_on_the_ground(lab, capsys):
    assert lab.wait(begin(lab, "run", lab.mission(goal="1.2, 0.0, 0.4"))) == 2
    assert "goal puts the vehicle's" in capsys.readouterr().err
    assert lab.wait(begin(lab, "run", lab.mission(), "--speed-scale", 3)) == 2
    assert lab.wait(begin(lab, "run", lab.mission(), "--method", "psychic")) == 2
    assert not lab.autopilot.armed


@pytest.mark.parametrize("line", [b"\xff\n", b"[]\n", b'{"do": "fly"}\n', b'{"do": "run"}\n'])
def test_a_malformed_request_gets_an_error(lab, line):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(lab.socket)
        connection.sendall(line)
        assert "error" in json.loads(lab.call(connection.recv, 4096))


def test_a_flight_that_ends_over_a_table_lands_beside_it_and_replays(lab, capsys):
    code, ending = flight(lab, capsys, "run", lab.mission(ABOVE_THE_TABLE))
    assert (code, ending["phase"]) == (0, "preflight")
    assert max(abs(lab.body.p_WB[0] - 1.2), abs(lab.body.p_WB[1])) > 0.3 + 0.2
    assert not lab.autopilot.armed
    lab.until(lambda: read_log(ending["log"]).finished)
    assert replay(read_log(ending["log"])).reproduced


def test_a_miss_is_retried_where_mocap_says_and_then_given_up(lab, capsys):
    lab.bench.can = 1.3, 0.1, 0.6
    lab.run_for(0.3)
    code, ending = flight(lab, capsys, "run", lab.mission("2.2, 0.0, 1.0", grasp=True))
    assert (code, ending["attempts"], ending["reason"]) == (1, 2, "the grasp missed 2 times")
    attempts = [note.data for note in read_log(ending["log"]).notes["attempt"]]
    assert [attempt["outcome"] for attempt in attempts] == ["missed", "missed"]
    assert attempts[0]["object_position"] == pytest.approx(lab.bench.can, abs=0.003)


def test_an_object_seen_in_mid_air_is_not_flown_at(lab, capsys):
    lab.bench.can = 1.2, 0.0, 1.0
    lab.run_for(0.3)
    code, ending = flight(lab, capsys, "run", lab.mission("2.2, 0.0, 1.0", grasp=True))
    assert (code, ending["log"]) == (1, None)
    assert "'can' is at [1.20, " in ending["reason"]


def test_a_moving_object_has_to_be_tracked(lab, capsys):
    path = lab.mission("2.2, 0.0, 1.0", grasp=True)
    text = path.read_text().replace('"can"', '"jar"')
    path.write_text(text.replace("[[step]]", "velocity = [0, 0.2, 0]\n[[step]]"))
    code, ending = flight(lab, capsys, "run", path)
    assert (code, ending["log"]) == (1, None)
    assert "'jar' moves, and mocap does not see it" in ending["reason"]


def test_timing_will_not_run_beside_a_service(lab, capsys):
    assert lab.call(run, app, ["timing", "--socket", lab.socket]) == 2
    assert "stop it first" in capsys.readouterr().err


def test_repeat_waits_for_the_operator_between_flights(lab, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    code, endings = finish(lab, capsys, begin(lab, "run", lab.mission(), "--repeat", 3))
    assert [ending["complete"] for ending in endings] == [True, True]
    assert code == 1
    assert endings[0]["log"] != endings[1]["log"]


def test_hold_lasts_until_land_and_only_one_job_runs(lab, capsys):
    replies = lab.client.run(load_mission(lab.mission("-2.0, 2.0, 1.0")), speed_scale=0.3)
    ending = lab.pool.submit(list, replies)
    lab.until(lambda: lab.body.p_WB[1] > 0.1)  # in the middle of the mission
    lab.promptly(second := begin(lab, "hover", lab.mission()))
    assert "under way" in finish(lab, capsys, second)[1][-1]["reason"]
    assert lab.ask(lab.client.hold)["phase"] == "hold"
    assert lab.wait(ending)[-1]["reason"] == "an operator asked to hold"
    lab.run_for(ABANDONED_HOLD + 1.0)
    assert lab.status()["phase"] == "hold"
    assert math.hypot(*lab.body.v_WB) < 0.05
    assert flight(lab, capsys, "land")[0] == 0
    lab.until(lambda: not lab.autopilot.armed, 20.0)


def test_ctrl_c_leaves_a_hold_and_then_a_landing(lab):
    command = [sys.executable, "-m", "flight", "run", lab.mission("-2.0, 2.0, 1.0")]
    command += ["--speed-scale", "0.3", "--socket", lab.socket]
    # A test run in the background ignores SIGINT, and its children would inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, preexec_fn=heed) as client:
        lab.until(lambda: lab.body.p_WB[1] > 0.1)
        client.send_signal(signal.SIGINT)
    assert client.returncode == INTERRUPTED
    lab.run_for(ABANDONED_HOLD - 1.0)
    assert (lab.status()["phase"], lab.autopilot.armed) == ("hold", True)
    lab.until(lambda: not lab.autopilot.armed, 20.0)


def test_land_during_take_off_is_planned_like_any_other(lab):
    ending = lab.pool.submit(list, lab.client.run(load_mission(lab.mission("-2.0, 2.0, 1.0"))))
    lab.until(lambda: lab.body.p_WB[2] > 0.25)
    lab.ask(lab.client.land)
    lab.until(lambda: not lab.autopilot.armed, 12.0)  # sooner than an abort's time limit
    assert lab.wait(ending)[-1]["reason"] == "an operator asked to land"


def test_the_flying_rungs_pass_on_a_vehicle_that_matches_its_file(lab, capsys):
    code, hovered = flight(lab, capsys, "hover", lab.mission(), "--seconds", 1)
    assert code == 0
    assert hovered["thrust_scale"] == pytest.approx(1.0, abs=0.02)
    lab.await_ready()
    code, stepped = flight(lab, capsys, "rate-step", lab.mission())
    assert code == 0
    assert stepped["pitch"]["rise"] == pytest.approx(stepped["pitch"]["expected"], abs=0.015)
    lab.await_ready()
    code, grasped = flight(lab, capsys, "empty-grasp", lab.mission("2.2, 0.0, 1.0", grasp=True))
    assert code == 0
    assert grasped["body_error"] < 0.05


@pytest.mark.parametrize("gyro_sign", [1.0, -1.0])
def test_the_sign_check_tells_a_reversed_gyro(lab, monkeypatch, gyro_sign):
    body, turning = lab.body, [ZERO]

    def by_hand(*_):
        body.q_WB = compose(body.q_WB, from_rotation_vector(scale(0.005, turning[0])))
        body.w_WB_B = scale(gyro_sign, turning[0])

    monkeypatch.setattr(body, "step", by_hand)
    replies = lab.client.follow("signs")
    while not (reply := lab.call(next, replies)).get("done"):
        for axis in (axis for move, axis in MOVES.items() if move in reply["say"]):
            for turning[0] in (axis, scale(-1.0, axis)):
                lab.run_for(0.5)
            turning[0] = ZERO
    body.q_WB = about_z(0.5)
    assert reply["complete"] == (gyro_sign > 0)
    assert reply["complete"] or "SENS_BOARD_ROT" in reply["reason"]


def test_shadow_logs_the_pilot_and_sends_no_setpoint(lab):
    replies, commander = lab.client.follow("shadow"), lab.autopilot.commander
    follow_to(lab, replies, "waiting")
    heard = commander.setpoint_heard
    commander.set_mode(Mode.POSITION)
    assert not commander.arm()
    lab.run_for(1.0)
    assert lab.ask(lab.client.land)["phase"] == "pilot"
    commander.disarm(force=True)
    ending = lab.call(list, replies)[-1]
    assert ending["longest_pose_gap"] < 0.02
    assert Path(ending["log"]).is_file()
    assert commander.setpoint_heard == heard
