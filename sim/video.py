"""Films a flight as a GIF, closing in and slowing down for the grasp."""

import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from common.cli import progress
from common.errors import InputError
from flight.tick import TICK_PERIOD
from planner.trajectory import Trajectory
from sim.camera import CLOSE_ELEVATION, Mirror, aim, side_bearing
from sim.simulator import SETTLING_TIME, Flight, Session, Simulator
from sim.viewer import can_open_window

SIZE = (640, 360)
_FRAME_PERIOD = 0.04  # s; a GIF counts in hundredths
_NEAR = 0.35  # s either side of an event, in which the camera closes in
_MARGIN = 0.1  # s of hover at either end
_COLOURS = 72


def open_gl() -> Any:
    """Return an offscreen OpenGL context: MuJoCo's own choice, or OSMesa without a display."""
    try:
        needs_window = sys.platform == "linux" and mujoco.GLContext.__module__ == "mujoco.glfw"
        if needs_window and not can_open_window():
            from mujoco.osmesa import GLContext

            return GLContext(*SIZE)
        return mujoco.GLContext(*SIZE)
    except (ImportError, AttributeError, RuntimeError) as error:  # PyOpenGL raises any of these
        raise InputError(
            "--video found no OpenGL; without a display, install OSMesa (apt install libosmesa6)"
        ) from error


def write_video(flight: Flight, path: Path) -> None:
    """Fly the same flight again, which repeats exactly, and film it."""
    images: list[Image.Image] = []

    def film(session: Session) -> None:
        images.extend(_film(flight, session))

    gl = open_gl()
    try:
        gl.make_current()
        simulator = Simulator(flight.vehicle, flight.backend)
        simulator.fly(flight.mission, flight.trajectory, flight.draws, conductor=film)
    finally:
        gl.free()
    # One palette and no dithering, so that what stands still costs nothing.
    samples = Image.fromarray(np.vstack([np.asarray(image) for image in images[::12]]))
    palette = samples.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    first.save(path, "GIF", save_all=True, append_images=rest, duration=1e3 * _FRAME_PERIOD, loop=0)


def _film(flight: Flight, session: Session) -> Iterator[Image.Image]:
    trajectory, mirror = flight.trajectory, Mirror(flight.mission, flight.vehicle)
    model, bearing, size = mirror.model, side_bearing(trajectory), flight.vehicle.body.radius
    scene = mujoco.MjvScene(model, maxgeom=model.ngeom + 100)
    camera, options = mujoco.MjvCamera(), mujoco.MjvOption()
    context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_100)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    viewport, font = mujoco.MjrRect(0, 0, *SIZE), ImageFont.load_default(15)
    pixels = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    shots = list(_shots(trajectory))
    for t, rate in progress(shots, len(shots), "Filming"):
        session.run(round((SETTLING_TIME + t) / TICK_PERIOD))
        mirror.reflect(session.world)
        camera.lookat = (
            0.3 * mirror.data.body("frame").xpos + 0.7 * mirror.data.body("platform").xpos
        )
        aim(camera, bearing, CLOSE_ELEVATION, size * (7.5 - 4.4 * _nearness(trajectory, t)))
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, mirror.data, options, None, camera, everything, scene)
        mujoco.mjr_render(viewport, scene, context)
        mujoco.mjr_readPixels(pixels, None, viewport, context)
        image = Image.fromarray(pixels[::-1])
        speed = "real time" if rate == 1 else f"{rate:.0%} speed"
        caption = f"Simulated   {max(t, 0):.2f} s   {speed}"
        ImageDraw.Draw(image).text((12, SIZE[1] - 26), caption, (29, 37, 48), font)
        yield image
    context.free()


def _shots(trajectory: Trajectory) -> Iterator[tuple[float, float]]:
    """Yield each frame's time, which is that of a tick, and the speed of playback there."""
    t = -_MARGIN
    while t < trajectory.duration + _MARGIN:
        ticks = max(round((1 - _nearness(trajectory, t)) * _FRAME_PERIOD / TICK_PERIOD), 1)
        yield t, ticks / round(_FRAME_PERIOD / TICK_PERIOD)
        t += ticks * TICK_PERIOD


def _nearness(trajectory: Trajectory, t: float) -> float:
    """Return 1 at an event, falling smoothly to 0 away from it."""
    away = min((abs(t - event.t) for event in trajectory.events), default=math.inf)
    return math.exp(-((away / _NEAR) ** 2))
