import pytest

from common.errors import InputError
from common.vehicle import REFERENCE_VEHICLE, load_vehicle


def test_the_reference_vehicle_is_the_benchmarks(vehicle):
    body, arm, gripper, limits = vehicle.body, vehicle.arm, vehicle.gripper, vehicle.limits
    assert (body.mass, body.inertia) == (1.45, (0.01, 0.01, 0.014))
    assert (body.radius, body.half_height, body.foot) == (0.2, 0.04, (0.1, 0.1, -0.2))
    rotors = vehicle.rotors
    assert (rotors.position, rotors.max_thrust, rotors.yaw_torque) == ((0.09, 0.09), 9, 0.015)
    assert (arm.base_radius, arm.platform_radius) == (0.08, 0.025)
    assert (arm.upper_arm, arm.rod, arm.mount, arm.rest) == (0.1, 0.16, 0.04, (0, 0, -0.1))
    assert (arm.leg_deg, arm.joint_range_deg) == ((0, 120, 240), (-30, 95))
    assert (arm.servo.stall_torque, arm.servo.free_speed, arm.servo.stiffness) == (1.4, 6, 5)
    assert (gripper.tool, gripper.mass, vehicle.max_payload) == (0.07, 0.09, 0.15)
    assert gripper.servo.stall_torque <= 0.25
    assert gripper.servo.free_speed <= 6.8
    assert gripper.finger_length <= 0.09
    assert gripper.finger_width <= 0.02
    assert gripper.opening <= 0.12
    assert (limits.speed, limits.thrust_min, limits.thrust_max) == (5, 3, 18)
    assert (limits.tilt_rate, limits.arm_speed) == (3, 0.4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mass = 1.45", "mas = 1.45", "unknown key 'body.mas'; did you mean 'mass'"),
        ("mass = 1.45", "", "body.mass is missing"),
        ("mass = 1.45", "mass = nan", "body.mass .* finite"),
        ("mass = 1.45", "mass = -1.45", "body.mass .* above 0"),
        ("mass = 1.45", "mass = true", "body.mass: expected a number"),
        ("mass = 1.45", "mass = 1450", "body.mass .* kg"),
        ("rod = 0.16", "rod = 160", "arm.rest .* check the arm's lengths"),
        ("[-30, 95]", "[95, -30]", "arm.joint_range_deg .* rising"),
        ("[0, 120, 240]", "[0, 2.09, 4.19]", "arm.leg_deg .* degrees"),
        ("opening = 0.11", "opening = 0.5", "gripper.opening"),
        ("thrust_max = 18.0", "thrust_max = 9", "limits.thrust_max .* to climb"),
        ("0.10, -0.20]", "0.10, 0.20]", "body.foot .* below"),
        ("radius = 0.20", "radius = 0.10", "body.radius .* rotors.position"),
        ("delay = 0.01 ", "delay = 10 ", "mocap.delay .* at most"),
        ("delay = 0.0075", "delay = 7.5", "autopilot.delay .* at most"),
        ("lag = 0.03", "lag = 30", "rotors.lag .* at most"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_key(edited, old, new, message):
    path = edited(REFERENCE_VEHICLE, old, new)
    with pytest.raises(InputError, match=message) as raised:
        load_vehicle(path)
    assert str(raised.value).startswith(f"{path}: ")
