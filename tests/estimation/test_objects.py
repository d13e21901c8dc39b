import numpy as np
import pytest

from estimation.objects import ObjectTrack


def watched(position_at, seconds, track=None):
    """Return a track that has seen a motion at 25 Hz, with motion capture's noise."""
    track, rng = track or ObjectTrack(), np.random.default_rng(0)
    for t in np.arange(0, seconds, 0.04).tolist():
        track.see(t, tuple(rng.normal(position_at(t), 0.0005).tolist()))
    return track


def test_a_standing_object_has_no_velocity_and_less_noise_than_one_look():
    track = watched(lambda t: (1.0, 2.0, 0.6), 2.0)
    assert track.velocity == (0, 0, 0)
    assert track.position_at(5.0) == pytest.approx((1.0, 2.0, 0.6), abs=3e-4)


def test_a_cart_is_predicted_a_second_ahead_to_2_mm():
    track = watched(lambda t: (0.3 * t, 1 - 0.4 * t, 0.6), 2.0)
    assert track.velocity == pytest.approx((0.3, -0.4, 0.0), abs=1e-3)
    assert track.position_at(3.0) == pytest.approx((0.9, -0.2, 0.6), abs=2e-3)


def test_a_jump_is_believed_at_once_and_is_no_velocity():
    track = watched(lambda t: (0.2 * (t > 0.98), 0.0, 0.6), 1.02)
    assert track.position_at(2.0) == pytest.approx((0.2, 0.0, 0.6), abs=2e-3)


def test_a_change_of_course_is_followed():
    track = watched(lambda t: (0.4 * min(t, 1.0), 0.3 * max(t - 1.0, 0.0), 0.6), 1.6)
    assert track.velocity == pytest.approx((0.0, 0.3, 0.0), abs=0.01)


def test_the_velocity_given_stands_until_there_is_enough_to_go_by():
    assert watched(lambda t: (0, 0, 0), 0.1, ObjectTrack((0.2, 0, 0))).velocity == (0.2, 0, 0)
