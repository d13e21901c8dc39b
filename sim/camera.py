"""Where a flight is watched from, in reports, videos and the viewer."""

import copy
import math

import mujoco

from planner.trajectory import Trajectory
from sim.mujoco_world import MujocoWorld

CLOSE_ELEVATION = 0.2  # rad; low enough to see under the frame


def side_bearing(trajectory: Trajectory) -> float:
    """Return a bearing from which the first event is passed from left to right, and a little on."""
    instant = trajectory.events[0].t if trajectory.events else trajectory.duration / 2
    before, after = trajectory.sample([instant - 0.3, instant + 0.3]).position
    return math.atan2(after[1] - before[1], after[0] - before[0]) - 1.25


def aim(camera: mujoco.MjvCamera, bearing: float, elevation: float, distance: float) -> None:
    camera.azimuth, camera.elevation = math.degrees(bearing) + 180, -math.degrees(elevation)
    camera.distance = distance


class Mirror:
    """A copy of a world to draw, so that neither drawing nor the mouse can change the flight."""

    def __init__(self, world: MujocoWorld) -> None:
        self._world = world
        self.model = copy.copy(world.model)
        self.data = mujoco.MjData(self.model)
        self.update()

    def update(self) -> None:
        self.data.qpos, self.data.time = self._world.data.qpos, self._world.data.time
        mujoco.mj_fwdPosition(self.model, self.data)
