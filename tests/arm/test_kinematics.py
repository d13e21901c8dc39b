import numpy as np
import pytest

from arm import kinematics
from tests.planner.oracle import within_workspace


@pytest.fixture(scope="module")
def delta(any_vehicle):
    return kinematics.build_delta(any_vehicle.arm)


@pytest.fixture(scope="module")
def points(delta):
    """Platform positions in and well around the workspace."""
    reach = delta.upper_arm + delta.rod
    return np.random.default_rng(0).uniform([-0.5, -0.5, -1.1], [0.5, 0.5, 0], (1500, 3)) * reach


def test_the_platform_hangs_a_rod_from_each_elbow(any_vehicle, delta):
    arm = any_vehicle.arm
    for joints in np.random.default_rng(0).uniform(-0.4, 1.5, (100, 3)):
        e = kinematics.platform_position(delta, joints)
        for bearing, angle in zip(np.radians(arm.leg_deg), joints, strict=True):
            outward = np.array([np.cos(bearing), np.sin(bearing), 0])
            link = arm.upper_arm * (np.cos(angle) * outward - [0, 0, np.sin(angle)])
            rod = arm.base_radius * outward + link - (e + arm.platform_radius * outward)
            assert np.linalg.norm(rod) == pytest.approx(arm.rod)


def test_positions_survive_the_round_trip_through_joint_angles(delta, points):
    inside = [e for e in points if kinematics.workspace_excess(delta, e)[0] < 0]
    assert len(inside) > 50
    for e in inside:
        joints = kinematics.joint_angles(delta, e)
        assert delta.joint_min < min(joints) <= max(joints) < delta.joint_max
        assert kinematics.platform_position(delta, joints) == pytest.approx(e)


def test_the_workspace_is_what_the_joints_reach_within_sweep_and_ceiling(
    any_vehicle, delta, points
):
    inside = [kinematics.workspace_excess(delta, e)[0] < 0 for e in points]
    assert inside == within_workspace(any_vehicle.arm, points).tolist()


def test_points_outside_are_brought_to_the_boundary_and_others_left_alone(delta, points):
    for e in points:
        excess = kinematics.workspace_excess(delta, e)[0]
        moved = kinematics.into_workspace(delta, e)
        assert kinematics.workspace_excess(delta, moved)[0] < 1e-3
        assert np.linalg.norm(moved - e) <= 2.5 * max(excess, 0)
