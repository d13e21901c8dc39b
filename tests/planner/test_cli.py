import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from common.cli import run
from planner.cli import app
from planner.mission import load_mission, mission_toml
from tests.planner import oracle

WALL = "[[obstacle]]\ncenter = [1.5, 0, 1.5]\nsize = [0.02, 12, 4]\n[[object]]"
START, SIZE, CENTER = "start = [-3.0, 0.0, 1.2]", "[0.6, 0.6, 0.57]", "[0.0, 0.0, 0.6]"


@pytest.fixture
def example(examples):
    return examples / "grasp.toml"


@pytest.fixture
def complaint(capsys, planner):
    """Return a function that expects bad input, and returns the one line that it gets."""

    def complain(*arguments):
        capsys.readouterr()
        assert run(app, ["plan", *map(str, arguments), "--method", "heuristic", "--json"]) == 2
        out, err = capsys.readouterr()
        (line,) = (line for line in err.splitlines() if not line.startswith("Compiling"))
        assert not out
        return line

    return complain


def test_the_installed_command_prints_a_flyable_plan_and_nothing_else(example, mission, vehicle):
    command = [Path(sys.executable).with_name("planner"), "plan", example, "--json"]
    done = subprocess.run([*command, "--budget-ms", "1e6"], capture_output=True, check=True)
    plan = json.loads(done.stdout)
    assert plan["format"] == 1
    assert min(plan["planning_ms"], plan["optimizer_calls"], plan["iterations"]) > 0
    oracle.assert_flyable(plan, mission, vehicle)


def test_missions_get_a_line_each_in_order_and_a_refusal_exits_with_1(example, edited, capsys):
    blocked = edited(example, "[[object]]", WALL)
    assert run(app, ["plan", str(blocked), str(example), "--json", "--budget-ms", "1e6"]) == 1
    refusal, plan = map(json.loads, capsys.readouterr().out.splitlines())
    assert (refusal["ok"], plan["ok"]) == (False, True)
    assert "t = " in refusal["reason"]


@pytest.mark.parametrize("laps", [2, 8])
def test_a_plan_that_is_too_long_to_fly_is_said_to_be(examples, tmp_path, capsys, laps):
    shuttle, path = load_mission(examples / "shuttle.toml"), tmp_path / "laps.toml"
    path.write_text(mission_toml(replace(shuttle, steps=shuttle.steps * laps)))
    assert run(app, ["plan", str(path), "--method", "heuristic", "--budget-ms", "1e6"]) == 0
    assert ("too long for `sim` or the service" in capsys.readouterr().err) == (laps == 8)


def test_the_command_leaves_scipys_linear_algebra_unloaded_and_usable(example):
    script = (
        "import sys, planner.cli; planner.cli.main(); assert 'scipy.linalg' not in sys.modules; "
        "import scipy.linalg.cython_blas"
    )
    command = [sys.executable, "-c", script, "plan", example, "--budget-ms", "1e6"]
    subprocess.run(command, check=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("goal =", "gaol =", "unknown key 'gaol'; did you mean 'goal'"),
        ("mass =", "colour =", r"unknown key 'object\[1].colour'; use one of: name"),
        ("tilt_rate", "tiltrate", "'limits.tiltrate'; did you mean 'tilt_rate'"),
        (START, "", "start is missing; add it"),
        (START, "start = [nan, 0, 1]", "start .* nan; expected .* finite"),
        (START, "start = [-inf, 0, 1]", "start .* finite"),
        (START, "start = [1, 2]", "start .* expected a list of 3 numbers"),
        (START, 'start = ["1", 2, 1]', "start.*: expected a number"),
        (START, "start = [1 2 1]", "not valid TOML.*line 2"),
        (SIZE, "[0.6, -0.6, 0.57]", r"obstacle\[1].size .* -0.6; expected above 0"),
        (START, "start = [0.1, 0, 0.4]", r"start .* inside .* obstacle\[1]; move it"),
        (START, "start = [-4.9, 0, 1]", "start .* the room; move it"),
        (START, "start = [-30000, 0, 1200]", "start .* room; move it"),
        ("[3.0, 0.0, 1.2]", "[3.0, 0.0, 0.1]", "goal .* the room; move it"),
        (CENTER, "[0.0, 0.0, 0.3]", r"object\[1].center is out of reach.*; move"),
        (CENTER, "[0.0, 0.0, 2.9]", r"object\[1].center is out of reach.*; move"),
        (CENTER, "[0, 0, 60000]", r"object\[1].center .* room; move"),
        ("[0.044, 0.044,", "[0.2, 0.2,", r"object\[1].size .* needs it under"),
        ("[0.044, 0.044,", "[0.044, 0.05,", r"object\[1].size .* diameter"),
        ('"cylinder"', '"cilinder"', r"object\[1].shape .* did you mean 'cylinder'"),
        ('object = "can"', 'object = "cann"', r"step\[1].object .* did you mean 'can'"),
        ('do = "grasp"', 'do = "grab"', r"step\[1].do .* did you mean 'grasp'"),
        ('do = "grasp"', 'do = "grasp"\nmin_speed = 6', r"step\[1].min_speed .* under"),
        ("[[step]]", "[step]", r"write \[\[step]]"),
        ("tilt_rate = 1.5", "tilt_rate = 9", "limits.tilt_rate .* only tighten"),
        ("thrust_max = 15", "thrust_max = 5", "limits.thrust_max .* to climb"),
        ("max = [5, 5, 3]", "max = [5, -6, 3]", "room.min is not below room.max"),
    ],
)
def test_a_mistake_gets_one_line_with_file_key_and_remedy(
    complaint, example, edited, old, new, message
):
    path = edited(example, old, new)
    assert re.match(f"error: {re.escape(str(path))}: .*{message}", complaint(example, path))


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "empty; it needs start"), (b"# later\n", "empty"), (b"\xff\xfes\0", "UTF-8")],
)
def test_a_file_with_nothing_to_read_gets_one_line(complaint, tmp_path, content, message):
    path = tmp_path / "mission.toml"
    path.write_bytes(content)
    assert re.search(f"mission.toml: .*{message}", complaint(path))


def test_a_wrong_command_line_gets_one_line(complaint, example, tmp_path):
    assert "no mission" in complaint()
    assert "absent.toml: No such file" in complaint(tmp_path / "absent.toml")
    assert "check the path" in complaint(tmp_path)
    assert "absent.toml" in complaint(example, "--vehicle", tmp_path / "absent.toml")
    assert "budget" in complaint(example, "--budget-ms", "0")
    assert "soon" in complaint(example, "--budget-ms", "soon")
    assert "--fast" in complaint(example, "--fast")
