import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from common import rotations

vectors = st.tuples(*[st.floats(-1.8, 1.8)] * 3)  # as rotation vectors, just under half a turn
yaws = st.floats(-3.1, 3.1)


def quaternion(rotation):
    return tuple(rotation.as_quat(scalar_first=True))


def assert_same(q, rotation):
    assert np.linalg.norm(q) == pytest.approx(1)
    assert Rotation.from_quat(q, scalar_first=True).approx_equal(rotation, atol=1e-9)


@given(vectors, vectors)
def test_quaternions_compose_invert_and_rotate_as_scipy_does(first, second):
    a, b = Rotation.from_rotvec([first, second])
    assert_same(rotations.compose(quaternion(a), quaternion(b)), a * b)
    assert_same(rotations.inverse(quaternion(a)), a.inv())
    assert rotations.rotate(quaternion(a), second) == pytest.approx(a.apply(second))
    assert rotations.unrotate(quaternion(a), second) == pytest.approx(a.inv().apply(second))


@given(vectors, st.sampled_from([1, -1]))
def test_rotation_vectors_convert_both_ways_for_either_sign(vector, sign):
    q = rotations.from_rotation_vector(vector)
    assert_same(q, Rotation.from_rotvec(vector))
    assert rotations.to_rotation_vector(sign * np.array(q)) == pytest.approx(vector, abs=1e-9)


@given(vectors, yaws)
def test_the_flat_attitude_is_the_shortest_tilt_after_the_yaw(vector, yaw):
    acceleration = 5 * np.array(vector)
    tilt = Rotation.align_vectors(acceleration + np.array([0, 0, 9.81]), [0, 0, 1])[0]
    q = rotations.flat_attitude(acceleration, yaw)
    assert_same(q, tilt * Rotation.from_euler("z", yaw))
    assert rotations.yaw_of(q) == pytest.approx(yaw, abs=1e-9)


@given(vectors, yaws)
def test_turning_is_a_rotation_about_z(vector, yaw):
    expected = Rotation.from_euler("z", yaw).apply(vector)
    assert rotations.turned(vector, np.cos(yaw), np.sin(yaw)) == pytest.approx(expected)
