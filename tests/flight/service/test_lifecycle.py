"""Starting, stopping, and losing one of the service's processes."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from arm.gripper import closed_angle
from arm.registers import GOAL_POSITION
from arm.settings import GRIPPER, NOMINAL_CALIBRATION
from common.cli import run
from common.errors import InputError
from common.vehicle import REFERENCE_VEHICLE
from flight import cli
from flight.client import ServiceError
from flight.log.reader import read_log
from flight.log.replay import replay
from flight.px4.status import Mode
from flight.service.clocks import DeadlineClock
from flight.service.config import load_config, load_hardware
from flight.service.handover import Handover
from flight.service.preflight import Preflight
from flight.service.standby import PATIENCE
from flight.service.stopwatch import Stopwatch
from flight.service.system import Privileges
from flight.signals import TICK_PERIOD
from flight.timing.measure import measure
from flight.timing.verdict import shortfalls, timing_text
from planner.mission import load_mission

CONFIG = """
px4 = { port = "px4" }
servos = { port = "servos", calibration = "arm.toml" }
mocap = { protocol = "vrpn", host = "127.0.0.1", vehicle = "osprey" }
"""


def hover(lab):
    replies = lab.client.follow("hover", mission=load_mission(lab.mission()), seconds=600)
    lab.call(next, (reply for reply in replies if reply.get("stage") == "at_start"))
    return replies


def test_sigterm_in_the_air_lands_first(own_lab):
    lab = own_lab
    replies = hover(lab)
    assert run(cli.app, ["serve", str(lab.config_file)]) == 2  # and a second one leaves it be
    for pid in lab.status()["pids"].values():  # as systemd signals a whole unit
        os.kill(pid, signal.SIGTERM)
    lab.until(lambda: not lab.autopilot.armed, 10.0)
    assert lab.autopilot.commander.mode == Mode.OFFBOARD
    lab.run_for(1.0)
    assert lab.service.wait() == 0
    assert any("EXTEND_TIMEOUT_USEC" in message for message in lab.notified)
    assert not (lab.folder / "flight.sock").exists()
    assert list(replies)[-1]["reason"] == "land requested"


def test_a_service_restarted_in_the_air_never_takes_control(own_lab, vehicle):
    lab = own_lab
    replies = hover(lab)
    lab.service.kill()
    lab.service.wait()
    with pytest.raises(ServiceError, match="take control"):  # so the other processes went too
        list(replies)
    lab.run_for(0.05)  # too briefly for PX4 to notice, so it is still in Offboard
    heard, servos = lab.autopilot.commander.setpoint_heard, lab.bench.servos
    gripping = NOMINAL_CALIBRATION.ticks(GRIPPER, closed_angle(vehicle.gripper))
    servos.servos[GRIPPER].put(GOAL_POSITION, gripping)
    lab.start()
    lab.run_for(0.5)
    assert servos.servos[GRIPPER].get(GOAL_POSITION) == gripping
    assert lab.status()["phase"] == "failsafe"
    assert not lab.call(list, lab.client.run(load_mission(lab.mission())))[-1]["complete"]
    lab.until(lambda: not lab.autopilot.armed, 20.0)
    assert lab.autopilot.commander.setpoint_heard == heard


def test_without_its_operator_process_it_comes_down_and_exits(own_lab):
    lab = own_lab
    replies = hover(lab)
    os.kill(lab.status()["pids"]["operator"], signal.SIGKILL)
    lab.until(lambda: not lab.autopilot.armed, 30.0)  # the loop lands it alone
    lab.run_for(1.0)
    assert lab.service.wait() == 1
    replies.close()


def test_a_loop_that_hangs_in_the_air_is_killed_and_the_standby_lands(own_lab):
    lab = own_lab
    replies, pids = hover(lab), lab.status()["pids"]
    os.kill(pids["control"], signal.SIGSTOP)
    lab.run_for((PATIENCE - 3) * TICK_PERIOD)
    os.kill(pids["control"], signal.SIGCONT)
    lab.run_for(0.5)
    assert (lab.status()["phase"], lab.status()["pids"]) == ("hover", pids)  # a hiccup passes

    os.kill(pids["control"], signal.SIGSTOP)
    lab.run_for(0.1)
    os.kill(pids["control"], signal.SIGCONT)
    lab.until(lambda: not lab.autopilot.armed or lab.autopilot.commander.failsafe, 15.0)
    assert not lab.autopilot.commander.failsafe
    lab.run_for(1.0)
    assert lab.service.wait() == 1
    ending = list(replies)[-1]
    assert (ending["reason"], ending["phase"]) == ("loop failed", "preflight")
    logs = [read_log(path) for path in (lab.folder / "logs").glob("*.mcap")]
    assert [replay(log).reproduced for log in logs] == [True, True]


def test_the_standby_leaves_the_vehicle_to_a_pilot_who_has_it(own_lab):
    lab, commander = own_lab, own_lab.autopilot.commander
    replies = hover(lab)
    os.kill(lab.status()["pids"]["control"], signal.SIGKILL)
    commander.move_sticks()  # too late for the loop to have heard of it
    lab.run_for(0.2)
    heard = commander.setpoint_heard
    lab.run_for(1.0)
    assert (commander.mode, commander.setpoint_heard) == (Mode.POSITION, heard)
    assert (lab.status()["phase"], lab.status()["failing"].count("PX4 pose")) == ("pilot", 0)
    replies.close()


def test_a_loop_that_dies_on_the_ground_ends_the_service(own_lab):
    os.kill(own_lab.status()["pids"]["control"], signal.SIGKILL)
    own_lab.run_for(0.1)
    assert own_lab.service.wait() == 1


def test_a_save_that_is_cut_short_leaves_the_one_before():
    first, second = memoryview(bytearray(b"a")), memoryview(bytearray(b"b"))
    handover = Handover(first, second)
    first[:] = b"c"
    second.release()
    for action in (handover.save, handover.restore):
        with pytest.raises(ValueError, match="released"):
            action()
    assert first == b"a"


def test_real_hardware_needs_its_own_vehicle_file_and_calibration(tmp_path):
    path = tmp_path / "service.toml"
    path.write_text(CONFIG)
    config = load_config(path)
    assert config.servos.calibration == str(tmp_path / "arm.toml")
    for vehicle in ("", str(REFERENCE_VEHICLE)):
        with pytest.raises(InputError, match="enter your own measurements"):
            load_hardware(replace(config, vehicle=vehicle))
    own = tmp_path / "own.toml"
    own.write_text(REFERENCE_VEHICLE.read_text().replace("mass = 1.45", "mass = 1.5"))
    with pytest.raises(InputError, match="arm calibrate"):
        load_hardware(replace(config, vehicle=str(own)))


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [("-0.25]", "-0.20]", "land on them"), ("= -0.10", "= -0.02", "cannot reach")],
)
def test_a_vehicle_must_be_able_to_stow_its_arm_above_its_feet(examples, edited, old, new, words):
    own = edited(examples / "heavy-vehicle.toml", old, new)
    (config := own.with_name("service.toml")).write_text(f'vehicle = "{own.name}"{CONFIG}')
    with pytest.raises(InputError, match=words):
        load_hardware(load_config(config))


@pytest.mark.parametrize(("realtime", "ok"), [(True, False), (False, True)])
def test_without_real_time_priority_it_arms_only_if_told_to(tmp_path, vehicle, realtime, ok):
    (tmp_path / "service.toml").write_text(CONFIG)
    config = replace(load_config(tmp_path / "service.toml"), realtime=realtime)
    cockpit = SimpleNamespace(listeners=[], report=SimpleNamespace(privileges=Privileges()))
    assert Preflight(config, vehicle, cockpit, None)._real_time().ok == ok


def test_a_mistyped_method_is_named_as_the_file_is_read(tmp_path):
    (tmp_path / "service.toml").write_text(f'method = "Heuristic"{CONFIG}')
    with pytest.raises(InputError, match="did you mean 'heuristic'"):
        load_config(tmp_path / "service.toml")


def test_hold_imports_nothing_slow_and_says_when_no_service_answers(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "flight", "hold", "--socket", "none"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "start `flight serve`" in done.stderr
    assert "numpy" not in done.stderr


def test_deadlines_stay_on_their_grid_after_a_late_tick(monkeypatch):
    wall = [100.0]
    monkeypatch.setattr("time.monotonic", lambda: wall[0])
    monkeypatch.setattr("time.sleep", lambda seconds: wall.append(wall.pop() + seconds))
    clock, stopwatch, times = DeadlineClock(), Stopwatch(), []
    for work in (0.001, 0.012, 0.001, 0.001):
        times.append(clock.wait())
        wall[0] += work
        stopwatch.add(clock.late, work, work)
    assert times == pytest.approx([100.005, 100.010, 100.020, 100.025])
    assert stopwatch.missed == 2


def timed(tries=4):
    """It flies on the real clock, so a machine that stalls rightly grounds it."""
    for _ in range(tries - 1):
        with suppress(ServiceError):
            return measure(1.0, None, None, None)
    return measure(1.0, None, None, None)


def test_timing_counts_every_tick_and_plan():
    timing = timed()
    assert sum(row["ticks"] for row in timing["histogram"]) == timing["ticks"] > 0
    assert timing["tick_us"].keys() == timing["wake_late_us"].keys() == {"p50", "p99", "max"}
    assert timing["pss_mb"].keys() == {"total", "control", "standby", "operator", "planner", "log"}
    assert f"of {timing['plans']} over the budget" in timing_text(timing)
    assert "deadlines were missed" in shortfalls(timing | {"missed": 1})
