"""`sim fly` with --report, --video and --viewer."""

import ctypes.util
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image, ImageSequence

from common.cli import run
from flight.report.flown import rotation
from planner.mission import GraspStep, load_mission, mission_toml
from planner.planning import Planner
from planner.trajectory import Trajectory
from sim.camera import Mirror
from sim.cli import EXAMPLE_MISSION, app
from sim.report import bodies, write_report
from sim.simulator import Simulator
from tests.browser import ask, needs_chromium

EXAMPLE = load_mission(EXAMPLE_MISSION)
SHORT = replace(EXAMPLE, start=(-0.5, 0.0, 1.0), goal=(0.5, 0.0, 1.0))
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems have a display")


def saved(mission, folder):
    path = folder / "mission.toml"
    path.write_text(mission_toml(mission))
    return str(path)


def fly_in_a_process(*arguments, through=()):
    """OpenGL's back end is chosen once in a process, here with no display unless `through` has."""
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "MUJOCO_GL", "PYOPENGL_PLATFORM")
    environment = {key: value for key, value in os.environ.items() if key not in hidden}
    program = "import sys, sim.cli; sys.exit(sim.cli.main())"
    command = [*through, sys.executable, "-c", program, "fly", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


@needs_chromium
def test_the_report_draws_every_plot_and_opens_on_the_grasp(tmp_path):
    assert run(app, ["fly", "--report", str(tmp_path / "report.html")]) == 0
    verdict, lines, object_pixels = ask(
        tmp_path / "report.html",
        """const lines = all(".plot").map((plot) => [plot.firstElementChild.textContent,
          [...plot.querySelectorAll(".scatterlayer .js-line")].filter((l) => l.getTotalLength())]);
        dispatchEvent(new Event("resize")); step();
        const canvas = all("canvas")[1], gl = canvas.getContext("webgl");
        const rgba = new Uint8Array(4 * canvas.width * canvas.height);
        gl.readPixels(0, 0, canvas.width, canvas.height, gl.RGBA, gl.UNSIGNED_BYTE, rgba);
        const red = rgba.filter((value, i) => i % 4 == 0 && value > 120 && rgba[i + 1] < 60);
        const counts = Object.fromEntries(lines.map(([title, drawn]) => [title, drawn.length]));
        return [all(".verdict")[0].textContent, counts, red.length];""",
    )
    assert verdict == "Complete"
    limits = ["Speed", "Tilt rate", "Arm speed", "Arm workspace to spare", "Spare clearance"]
    assert lines == {"Body": 2, "Tool": 2, "Thrust": 4} | dict.fromkeys(limits, 3)
    assert object_pixels > 300


def test_the_report_poses_each_link_where_mujoco_has_it():
    simulator, tick = Simulator(), 600
    mirror = Mirror(EXAMPLE, simulator.vehicle)

    def pause_once(session):
        session.run(tick)
        mirror.reflect(session.world)
        session.run()

    flight = simulator.fly(EXAMPLE, Planner().plan(EXAMPLE, None), conductor=pause_once)
    posed = bodies(flight)
    assert len(posed) == 13
    for name, body in posed.items():
        position, q = (np.atleast_2d(rows)[: tick + 1][-1] for rows in body[1:])
        if name.startswith("rod"):
            end = position + rotation(q).apply(body.solids[0].end)
            assert position == pytest.approx(mirror.data.site(f"elbow{name[-1]}").xpos)
            assert end == pytest.approx(mirror.data.site(f"wrist{name[-1]}").xpos, abs=1e-3)
        else:
            assert position == pytest.approx(mirror.data.body(name).xpos)
            assert abs(q @ mirror.data.body(name).xquat) == pytest.approx(1)


@pytest.mark.parametrize(
    ("mission", "held_speed"),
    [
        (replace(EXAMPLE, steps=(), objects=()), False),
        (replace(EXAMPLE, steps=(GraspStep(do="grasp", object="can", min_speed=1.0),)), True),
    ],
)
def test_the_report_fits_the_mission(tmp_path, mission, held_speed):
    run(app, ["fly", saved(mission, tmp_path), "--report", str(tmp_path / "report.html")])
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Spare clearance, min" in page
    assert ("Level speed at the grasp, min" in page) == held_speed
    assert ("Go to grasp" in page) == bool(mission.steps)


def test_a_failed_flight_says_why(tmp_path):
    heavy = replace(EXAMPLE, objects=(replace(EXAMPLE.objects[0], mass=5.0),))
    assert run(app, ["fly", saved(heavy, tmp_path), "--report", str(tmp_path / "r.html")]) == 1
    assert '"verdict bad">Failed: ' in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_a_refusal_gives_its_reason_as_text(tmp_path):
    flight = Simulator().fly(EXAMPLE, Trajectory("too close to object '<b>'"))
    write_report(flight, "<b>.toml", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Refused" in page
    assert "too close to object &#39;&lt;b&gt;&#39;" in page
    assert "<b>" not in page


@pytest.mark.parametrize(
    ("option", "name"),
    [
        ("--report", "absent/report.html"),
        ("--report", "folder.html"),
        ("--report", "mission.toml"),
        ("--video", "absent/video.gif"),
        ("--video", "video.mp4"),
    ],
)
def test_a_bad_output_path_is_found_before_planning(tmp_path, capsys, option, name):
    (tmp_path / "folder.html").mkdir()
    assert run(app, ["fly", saved(EXAMPLE, tmp_path), option, str(tmp_path / name)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith(f"error: {option} {tmp_path / name}: ")


def test_a_bad_mission_leaves_an_old_report_alone_and_makes_no_new_one(tmp_path):
    (tmp_path / "old.html").write_text("old")
    for name in ("old.html", "new.html"):
        assert run(app, ["fly", str(tmp_path / "no.toml"), "--report", str(tmp_path / name)]) == 2
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.html": "old"}


def test_the_command_starts_without_the_plotting_libraries():
    program = "import sys, sim.cli; print({'plotly', 'jinja2', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@linux_only
@pytest.mark.skipif(not ctypes.util.find_library("OSMesa"), reason="OSMesa is not installed")
def test_the_video_shows_the_object_from_close_by(tmp_path):
    result = fly_in_a_process(saved(SHORT, tmp_path), "--video", tmp_path / "video.gif")
    assert result.returncode == 0, result.stderr
    with Image.open(tmp_path / "video.gif") as video:
        frames = (np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(video))
        red = np.array([((rgb[..., 0] > 120) & (rgb[..., 1] < 60)).sum() for rgb in frames])
    assert (red > 300).sum() > 25  # for over a second
    assert red[-1] > 0  # still in the gripper


@linux_only
def test_the_viewer_without_a_display_says_so_in_one_line():
    result = fly_in_a_process("--viewer")
    assert result.returncode == 2
    assert result.stderr.splitlines() == [
        "error: --viewer found no display with OpenGL; use --report or --video instead"
    ]


@pytest.mark.skipif(not shutil.which("xvfb-run"), reason="Xvfb is not installed")
def test_watching_does_not_change_the_flight(tmp_path, capsys):
    mission = saved(SHORT, tmp_path)
    watched = fly_in_a_process(mission, "--viewer", "--json", through=["xvfb-run", "-a"])
    assert watched.returncode == run(app, ["fly", mission, "--json"]), watched.stderr
    assert json.loads(watched.stdout) == json.loads(capsys.readouterr().out)
