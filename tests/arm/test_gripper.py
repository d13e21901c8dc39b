import math

import pytest

from arm import gripper as geometry


def test_the_open_tips_stand_the_opening_apart_and_the_closed_ones_do_not_touch(any_vehicle):
    gripper = any_vehicle.gripper

    def tip_radius(angle):
        return gripper.hinge_radius + geometry.finger_reach(gripper) * math.sin(angle)

    widest = 2 * tip_radius(geometry.open_angle(gripper)) - gripper.finger_width
    assert widest == pytest.approx(gripper.opening)
    assert math.sqrt(3) * tip_radius(geometry.closed_angle(gripper)) > gripper.finger_width


def test_a_narrower_object_takes_longer_to_close_on(vehicle):
    narrow, wide = (geometry.closing_time(vehicle.gripper, width) for width in (0.03, 0.06))
    assert narrow > wide > vehicle.gripper.servo.delay
