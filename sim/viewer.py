"""Shows a flight in MuJoCo's viewer as it is flown."""

import os
import sys
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import glfw
import mujoco.viewer

from common.errors import InputError
from common.vehicle import Vehicle
from flight.tick import TICK_PERIOD
from planner.mission import Mission
from planner.trajectory import Trajectory
from sim.camera import Mirror, aim, side_bearing
from sim.simulator import Session

_FRAME_PERIOD = 1 / 60  # s
_DISTANCE = 8.0  # of the camera, in body radii


def check_display() -> None:
    """Raise an InputError where the viewer could not open; MuJoCo would hang or abort instead."""
    if sys.platform == "darwin":
        if "MJPYTHON_BIN" not in os.environ:
            raise InputError(f"on macOS --viewer needs `mjpython {Path(sys.argv[0])} fly --viewer`")
    elif not can_open_window():
        raise InputError("--viewer found no display with OpenGL; use --report or --video instead")


def can_open_window() -> bool:
    with warnings.catch_warnings(action="ignore"):
        if not glfw.init():
            return False
        glfw.window_hint(glfw.VISIBLE, False)
        opened = bool(glfw.create_window(1, 1, "", None, None))
        glfw.terminate()
    return opened


def watch(mission: Mission, vehicle: Vehicle, trajectory: Trajectory, session: Session) -> None:
    """Conduct a flight in real time. If the window is closed early, the rest is flown unseen."""
    mirror = Mirror(mission, vehicle)
    mirror.reflect(session.world)
    with _window(mirror) as viewer:
        with viewer.lock():
            viewer.cam.type = mujoco.mjtCamera.mjCAMERA_TRACKING
            viewer.cam.trackbodyid = mirror.model.body("frame").id
            aim(viewer.cam, side_bearing(trajectory), 0.3, _DISTANCE * vehicle.body.radius)
        began, tick = time.monotonic(), 0
        while viewer.is_running() and tick < len(session.noise):
            tick = int((time.monotonic() - began) / TICK_PERIOD)
            session.run(tick)
            with viewer.lock():
                mirror.reflect(session.world)
            viewer.sync()
            time.sleep(_FRAME_PERIOD)
    session.run()


@contextmanager
def _window(mirror: Mirror) -> Iterator[mujoco.viewer.Handle]:
    others = set(threading.enumerate())
    try:
        with mujoco.viewer.launch_passive(
            mirror.model, mirror.data, show_left_ui=False, show_right_ui=False
        ) as viewer:
            yield viewer
    finally:
        # It closes on its own threads, which must be done with GLFW before exit terminates that.
        for thread in set(threading.enumerate()) - others:
            thread.join(timeout=5)
