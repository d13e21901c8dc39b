"""Where motion capture has seen each body other than the vehicle, and how it moves."""

import math

from msgspec.structs import replace

from common.rotations import yaw_of
from estimation.objects import ObjectTrack
from estimation.poses import Pose
from planner.mission import Object

UNSEEN = 1.0  # s for which a hidden object is taken to keep its velocity


class Sightings:
    def __init__(self) -> None:
        self._poses: dict[str, Pose] = {}
        self._tracks: dict[str, ObjectTrack] = {}

    def see(self, poses: dict[str, Pose], delay: float) -> None:
        """Take in each body's last pose, new or not. `delay` is from exposure to arrival."""
        for name, pose in poses.items():
            if pose != self._poses.get(name):
                self._poses[name] = pose
                self._tracks.setdefault(name, ObjectTrack()).see(pose.arrived - delay, pose.p)

    def forget(self, name: str) -> None:
        self._tracks.pop(name, None)

    def last_seen(self, name: str) -> float:
        return self._poses[name].arrived if name in self._tracks else -math.inf

    def locate(self, item: Object, at: float) -> Object:
        """Return an object that has been seen, as it will be at this time."""
        track, pose = self._tracks[item.name], self._poses[item.name]
        center = track.position_at(min(at, pose.arrived + UNSEEN))
        yaw_deg = math.degrees(yaw_of(pose.q))
        return replace(item, center=center, velocity=track.velocity, yaw_deg=yaw_deg)
