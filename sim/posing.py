"""Where each link lies in the world, given the vehicle's joints."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from common.records import Array
from sim.geometry import Hinge, Link

Pose = tuple[Array, Rotation]


def pose_links(
    links: list[Link], plant: Any, t: Array | float, free: dict[str, Pose]
) -> dict[str, Pose]:
    """`plant` is one `Plant` at time `t`, or an array of each. `free` overrides links by name."""
    angles = iter(np.hstack([plant["joints"], plant["fingers"]]).T)  # in the links' order
    poses: dict[str, Pose] = {}
    for link in links:
        position = np.array(link.position)
        turn = Rotation.from_quat(link.orientation, scalar_first=True)
        if isinstance(link.joint, Hinge):
            turn *= Rotation.from_rotvec(np.multiply.outer(next(angles), (0, link.joint.sign, 0)))
        elif link.joint == "slides":
            position = position + plant["e"]
        elif link.joint == "glides":
            position = position + np.multiply.outer(t, link.velocity)
        if link.parent:
            position, turn = in_world(poses[link.parent], position), poses[link.parent][1] * turn
        poses[link.name] = free.get(link.name, (position, turn))
    return poses


def in_world(pose: Pose, point: Array) -> Array:
    return pose[0] + pose[1].apply(point)
