import math

import pytest

from flight.px4.timesync import ClockOffset


def test_a_jump_is_followed_after_three_samples_and_one_outlier_is_not():
    clock, offsets = ClockOffset(), []
    for now, offset in enumerate([5, 5, 5, 900, 5, 5, 5, 70, 70, 70]):
        clock.add(now - 0.004, now - 0.002 + offset, now)
        offsets.append(clock.offset)
    assert offsets == pytest.approx([5] * 9 + [70])


def test_a_slow_round_trip_is_measured_but_not_believed():
    clock = ClockOffset()
    clock.add(1.0, 50.0, 1.2)
    assert math.isnan(clock.offset)
    assert clock.round_trip == pytest.approx(0.2)
