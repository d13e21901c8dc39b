"""Where a flight is watched from, in reports, videos and the viewer."""

import math

import mujoco

from common.vectors import scale, sub
from common.vehicle import Vehicle
from planner.mission import Mission, Room
from planner.trajectory import Trajectory
from sim.draws import draw_for
from sim.geometry import lay_out
from sim.mjcf import build_mjcf
from sim.world import World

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
    """A world with sky, floor tiles and shadows to draw in place of the one that is flown.

    Neither drawing nor the mouse can then change the flight.
    """

    def __init__(self, mission: Mission, vehicle: Vehicle) -> None:
        layout = lay_out(mission, vehicle, draw_for(vehicle, mission))
        spec = mujoco.MjSpec.from_string(build_mjcf(layout))
        _furnish(spec, mission.room)
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)

    def reflect(self, world: World) -> None:
        self.data.qpos = world.configuration()
        mujoco.mj_fwdPosition(self.model, self.data)


def _furnish(spec: mujoco.MjSpec, room: Room) -> None:
    kinds, patterns = mujoco.mjtTexture, mujoco.mjtBuiltin
    sky, tiles = spec.add_texture(name="sky"), spec.add_texture(name="tiles")
    sky.type, sky.builtin = kinds.mjTEXTURE_SKYBOX, patterns.mjBUILTIN_FLAT
    sky.rgb1 = sky.rgb2 = (0.92, 0.94, 0.97)
    tiles.type, tiles.builtin = kinds.mjTEXTURE_2D, patterns.mjBUILTIN_CHECKER
    tiles.rgb1, tiles.rgb2 = (0.86, 0.88, 0.9), (0.8, 0.82, 0.85)
    sky.width = sky.height = tiles.width = tiles.height = 512
    material = spec.add_material(name="floor", texuniform=True, specular=0.0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "tiles"
    floor = spec.worldbody.first_geom()
    x, y, _ = scale(0.5, sub(room.max, room.min))
    floor.pos, floor.size = (room.min[0] + x, room.min[1] + y, 0.0), (x, y, 1.0)
    floor.material, floor.rgba = "floor", (1.0, 1.0, 1.0, 1.0)
    # Shadows are sharp only over a few metres, so the light travels with the vehicle.
    spec.delete(spec.worldbody.first_light())
    light = spec.body("frame").add_light(pos=(0, 0, 2), dir=(0.1, 0.15, -1), diffuse=(0.3,) * 3)
    light.type, light.mode = (
        mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        mujoco.mjtCamLight.mjCAMLIGHT_TRACK,
    )
    spec.stat.extent, spec.visual.quality.shadowsize = 2.0, 2048
    spec.visual.headlight.ambient = (0.55,) * 3
