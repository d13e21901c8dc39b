"""Turns a scanned point cloud into boxes, which everything downstream treats as obstacles."""

from pathlib import Path

import numpy as np

from common.errors import InputError
from common.kernel import kernel
from common.records import Array, Table
from common.vectors import vec
from planner.mission import Cloud, Mission, Obstacle
from planner.scenery import with_steps
from planner.solids import Solid, build_solids, distance, is_beyond

MAX_BOXES = 20_000
MAX_CELLS = 10**8

_SUNK = 0.2  # m under the floor, where a scan has only stray points unless its axes are wrong
_KNOWN = 0.05  # m; a point this near the floor, or a listed obstacle or object, is a part of it


def cloud_obstacles(mission: Mission, cloud: Cloud, folder: Path, name: str) -> list[Obstacle]:
    """Return boxes that hold every point inside the room that the mission does not describe."""
    points = read_points(folder / cloud.file) * cloud.scale
    points = points[np.isfinite(points).all(axis=1)]  # scanners mark a missing return with NaN
    low, high = np.array(mission.room.min), np.array(mission.room.max)
    within = (low <= points) & (points <= high)
    inside = within.all(axis=1)
    if not inside.sum() > len(points) / 20:
        raise InputError(
            f"{inside.sum()} of its {len(points)} points are in the room; "
            "set `scale` so that they are in metres, and give them the world's axes, z up"
        )
    over_floor = within[:, :2].all(axis=1)
    if (sunk := (over_floor & (points[:, 2] < -_SUNK)).sum()) > over_floor.sum() / 20:
        raise InputError(
            f"{sunk} of its {len(points)} points lie below the floor; "
            "give them the world's axes, with z up and the floor at z = 0"
        )
    points = points[inside & (points[:, 2] > _KNOWN)]
    unknown = np.ones(len(points), bool)
    still = with_steps(mission, ())
    _drop_known(
        build_solids(None, [*still.obstacles, *still.objects, *still.walls]), points, unknown
    )
    if not unknown.any():
        return []
    cells = np.floor(points[unknown] / cloud.resolution).astype(int)
    corner = cells.min(axis=0)
    shape, boxes = cells.max(axis=0) - corner + 1, np.zeros((MAX_BOXES + 1, 2, 3), int)
    count = MAX_BOXES + 1
    if shape.prod(dtype=float) <= MAX_CELLS:
        filled = np.zeros(shape, bool)
        filled[tuple((cells - corner).T)] = True
        count = _merge(filled, boxes)
    if count > MAX_BOXES:
        raise InputError(f"it is too intricate at {cloud.resolution:g} m; raise `resolution`")
    first, last = cloud.resolution * (boxes[:count] + corner).transpose(1, 0, 2)
    centers, sizes = ((first + last) / 2).tolist(), (last - first).tolist()
    return [Obstacle(vec(c), vec(s), name=name) for c, s in zip(centers, sizes, strict=True)]


def read_points(path: Path) -> Array:
    if path.suffix.lower() not in (".pcd", ".ply"):
        raise InputError(f"{path.name} is neither a .pcd nor a .ply file; convert it")
    try:
        with path.open("rb") as file:
            if path.suffix.lower() == ".pcd":
                from pypcd4 import PointCloud

                cloud = PointCloud.from_fileobj(file)
                points, promised = cloud.numpy(("x", "y", "z")), cloud.metadata.points
            else:
                from trimesh.exchange.ply import load_ply

                ply = load_ply(file, skip_materials=True)
                points, promised = ply["vertices"], ply["metadata"]["_ply_raw"]["vertex"]["length"]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except Exception as error:  # the readers raise whatever their parsing meets
        raise InputError(
            f"{path.name} cannot be read ({type(error).__name__}); export it again"
        ) from None
    if len(points) != promised:
        raise InputError(f"{path.name} has {len(points)} of its {promised} points; copy it again")
    return np.asarray(points, float)


@kernel
def _drop_known(solids: Table[Solid], points: Array, unknown: Array) -> None:
    for i in range(len(points)):
        for index in range(1, len(solids)):
            p_W, solid = vec(points[i]), solids[index]
            if not is_beyond(solid, p_W, _KNOWN) and distance(solid, p_W)[0] < _KNOWN:
                unknown[i] = False
                break


@kernel
def _merge(filled: Array, boxes: Array) -> int:
    """Cover the filled cells with boxes, each grown along z, y and x in turn. Empties `filled`."""
    count = 0
    for x, y, z in np.ndindex(filled.shape):
        if filled[x, y, z] and count < len(boxes):
            x1, y1, z1 = x + 1, y + 1, z + 1
            while z1 < filled.shape[2] and filled[x, y, z1]:
                z1 += 1
            while y1 < filled.shape[1] and _is_full(filled, x, y1, y1 + 1, z, z1):
                y1 += 1
            while x1 < filled.shape[0] and _is_full(filled, x1, y, y1, z, z1):
                x1 += 1
            for i, k, n in np.ndindex((x1 - x, y1 - y, z1 - z)):
                filled[x + i, y + k, z + n] = False
            boxes[count, 0, 0], boxes[count, 0, 1], boxes[count, 0, 2] = x, y, z
            boxes[count, 1, 0], boxes[count, 1, 1], boxes[count, 1, 2] = x1, y1, z1
            count += 1
    return count


@kernel
def _is_full(filled: Array, x: int, y0: int, y1: int, z0: int, z1: int) -> bool:
    for y in range(y0, y1):
        for z in range(z0, z1):
            if not filled[x, y, z]:
                return False
    return True
