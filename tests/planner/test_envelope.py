import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from arm.gripper import closed_angle, open_angle
from arm.kinematics import build_delta, into_workspace, joint_angles
from planner.envelope import LINK_RADIUS, carried_sphere, vehicle_spheres
from planner.mission import Object
from sim.draws import draw
from sim.geometry import Hinge, rods, vehicle_links

_RNG = np.random.default_rng(0)
DIRECTIONS = np.vstack([np.eye(3), -np.eye(3), Rotation.random(30, _RNG).apply([0, 0, 1])])


def capsule(begin, end, radius):
    return (np.linspace(begin, end, 24)[:, None] + radius * DIRECTIONS).reshape(-1, 3)


def surface(shape):
    radius, _, half_height = shape.half_size
    if shape.form == "cylinder":
        rim = radius * Rotation.from_euler("z", np.arange(32)[:, None] / 5).apply([1, 0, 0])
        return shape.position + np.vstack(
            [rim + np.array([0, 0, s * half_height]) for s in (1, -1)]
        )
    return capsule(shape.position, shape.end if shape.form == "capsule" else shape.position, radius)


def surfaces(vehicle, links, e, finger):
    """Return points on each link and rod, in the body frame."""
    angles = {f"leg{i}": a for i, a in enumerate(joint_angles(build_delta(vehicle.arm), e))}
    poses, points = {None: (np.zeros(3), None)}, {}
    for link in links:
        turn = Rotation.from_quat(link.orientation, scalar_first=True)
        if isinstance(link.joint, Hinge):
            turn *= Rotation.from_euler("y", link.joint.sign * angles.get(link.name, finger))
        origin = poses[link.parent][0] + link.position + np.multiply(link.joint == "slides", e)
        poses[link.name] = origin, turn
        solid = [surface(shape) for shape in link.shapes if shape.material != "rotor"]
        points[link.name] = origin + turn.apply(np.vstack(solid))
    for rod in rods(vehicle):
        origin, turn = poses[rod.upper_arm]
        elbow, wrist = origin + turn.apply(rod.elbow), poses["platform"][0] + rod.wrist
        assert np.linalg.norm(elbow - wrist) == pytest.approx(rod.length, abs=1e-3)
        points[f"rod of {rod.upper_arm}"] = capsule(elbow, wrist, LINK_RADIUS)
    return points


@pytest.fixture(scope="module")
def postures(any_vehicle, mission):
    """The spheres' centres and the vehicle's surfaces, in and all round the workspace."""
    delta, gripper = build_delta(any_vehicle.arm), any_vehicle.gripper
    spheres, links = vehicle_spheres(any_vehicle), vehicle_links(any_vehicle, draw(mission))
    targets = np.random.default_rng(0).uniform([-0.13, -0.13, -0.42], [0.13, 0.13, 0], (120, 3))
    fingers = np.resize(np.linspace(closed_angle(gripper), open_angle(gripper), 7), len(targets))
    return [
        (
            np.array([sphere.offset + sphere.follows_arm * e for sphere in spheres]),
            surfaces(any_vehicle, links, e, finger),
        )
        for e, finger in zip(
            (np.array(into_workspace(delta, e)) for e in targets), fingers, strict=True
        )
    ]


def test_the_spheres_enclose_the_vehicle_throughout_the_workspace(any_vehicle, postures):
    radii = np.array([s.keep_out for s in vehicle_spheres(any_vehicle)])
    radii -= any_vehicle.limits.clearance
    exposed = {}
    for centres, parts in postures:
        for name, points in parts.items():
            outside = (np.linalg.norm(points[:, None] - centres, axis=2) - radii).min(axis=1).max()
            exposed[name] = max(exposed.get(name, 0), round(float(outside), 4))
    assert not {name: metres for name, metres in exposed.items() if metres}


def test_nothing_hangs_below_the_spheres_that_keep_off_a_support(any_vehicle, postures):
    radii = np.array([sphere.keep_out_of_support for sphere in vehicle_spheres(any_vehicle)])
    leans = Rotation.from_euler("zy", [(b, 30) for b in range(0, 360, 30)], degrees=True)
    downs = np.vstack([[0, 0, -1], leans.inv().apply([0, 0, -1])]).T
    for centres, parts in postures:
        lowest = (np.vstack(list(parts.values())) @ downs).max(axis=0)
        assert np.all(lowest <= (centres @ downs + radii[:, None]).max(axis=0) + 1e-3)


def test_the_carried_sphere_encloses_a_boxs_corners(vehicle):
    box = Object(name="box", center=(0, 0, 0), size=(0.03, 0.04, 0.07))
    radius = carried_sphere(vehicle, box, 0.0).keep_out - vehicle.limits.clearance
    assert radius == pytest.approx(np.linalg.norm(box.size) / 2)
