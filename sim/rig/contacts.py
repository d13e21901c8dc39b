"""Tells a landing from a crash, as docs/benchmarks.md defines one."""

import math

import mujoco
import numpy as np

from common.vectors import Vec3
from sim.mujoco_world import MujocoWorld
from sim.outcome import MAX_BRUSH_FORCE

MAX_LANDING_SPEED = 1.5  # m/s
MAX_LANDING_TILT_DEG = 30.0


class Contacts:
    def __init__(self, physics: MujocoWorld) -> None:
        self.crash = ""  # the first thing that made it one
        self.standing = True
        self.touchdowns = 0
        self.touchdown_speed = 0.0  # the highest
        self._model, self._data = model, _ = physics.model, physics.data
        self._handled, self._supports = physics.handled, physics.supports
        self._links = [model.body(body).name for body in model.geom_bodyid]
        frame = model.body("frame").id
        self._ours = (model.body_rootid[model.geom_bodyid] == frame).tolist()
        spheres = model.geom_type == mujoco.mjtGeom.mjGEOM_SPHERE
        self._feet = ((model.geom_bodyid == frame) & spheres).tolist()

    def update(self, touching: bool, v_WB: Vec3) -> None:
        """Take in a step's contacts. `v_WB` is the velocity before it."""
        was_standing, self.standing = self.standing, False
        for index, pair in enumerate(self._data.contact.geom.tolist() if touching else ()):
            ours, other = pair if self._ours[pair[0]] else reversed(pair)
            if self._feet[ours]:
                self.standing = True
            elif self._ours[ours] and not self._is_allowed(index, ours, other):
                self._crashed(f"{self._part(ours)} struck {self._thing(other)}")
        if self.standing and not was_standing:
            self.touchdowns += 1
            self.touchdown_speed = max(self.touchdown_speed, speed := math.hypot(*v_WB))
            tilt_deg = math.degrees(math.acos(min(self._data.body("frame").xmat[8], 1.0)))
            if speed > MAX_LANDING_SPEED or tilt_deg > MAX_LANDING_TILT_DEG:
                self._crashed(f"the feet hit at {speed:.1f} m/s and {tilt_deg:.0f} degrees")

    def _is_allowed(self, contact: int, ours: int, other: int) -> bool:
        if self._links[other] in self._handled:
            return True
        force = np.zeros(6)
        mujoco.mj_contactForce(self._model, self._data, contact, force)
        brushing = self._links[ours].startswith("finger") and force[0] < MAX_BRUSH_FORCE
        return brushing and self._links[other] in self._supports

    def _part(self, geom: int) -> str:
        link = self._links[geom].rstrip("0123456789")
        return {"frame": "the body", "finger": "a finger"}.get(link, "the arm")

    def _thing(self, geom: int) -> str:
        link = self._links[geom].rstrip("0123456789")
        return "the floor" if link == "world" else f"an {link}"

    def _crashed(self, how: str) -> None:
        self.crash = self.crash or how
