import math
from pathlib import Path

import pytest
from msgspec.structs import replace

from arm.kinematics import build_delta, joint_angles
from common.errors import InputError
from common.rotations import from_rotation_vector
from common.vectors import ZERO
from common.vehicle import load_vehicle
from planner.mission import Obstacle, load_mission
from sim.draws import draw
from sim.rig.hil import STOPPED
from sim.rig.world import World, parking_place

VEHICLE, MISSION = load_vehicle(), load_mission(Path(__file__).with_name("hop.toml"))


def new_world(mission=MISSION):
    return World(mission, VEHICLE, draw(mission))


def run(world, ticks, motors=STOPPED, joints=None):
    stowed, finger = world.arm()
    for _ in range(ticks):
        world.advance(ZERO, 0.0, motors, (*(joints or stowed), finger))
    return world.contacts


def dropped(height, tilt_deg=0.0):
    world = new_world()
    world.plant.p_WB[2] += height
    world.plant.q_WB[:] = from_rotation_vector((math.radians(tilt_deg), 0.0, 0.0))
    world.physics.place(world.plant)
    return run(world, 80)


def test_it_stands_on_the_floor_and_feels_gravity():
    world = new_world()
    contacts = run(world, 100)
    assert (contacts.standing, contacts.crash) == (True, "")
    assert world.imu()[0] == pytest.approx((0, 0, 9.81), abs=1.2)


def test_a_landing_is_a_crash_only_when_too_fast_or_too_tilted():
    gentle = dropped(0.08)
    assert (gentle.crash, gentle.touchdown_speed) == ("", pytest.approx(1.25, abs=0.05))
    assert dropped(0.15).crash.startswith("the feet hit at 1.7 m/s")
    assert dropped(0.05, tilt_deg=33).crash.endswith("33 degrees")


def test_fingers_on_the_floor_are_a_crash():
    at_rest = joint_angles(build_delta(VEHICLE.arm), VEHICLE.arm.rest)
    assert run(new_world(), 100, joints=at_rest).crash == "a finger struck the floor"


def test_the_body_against_an_obstacle_is_a_crash():
    world = new_world()
    world.plant.p_WB[:], world.plant.v_WB[:] = (-0.52, 0.0, 0.5), (1.0, 0.0, 0.0)
    world.physics.place(world.plant)
    assert run(world, 10).crash == "the body struck an obstacle"


def test_the_front_left_rotor_turns_clockwise_as_px4_expects():
    world = new_world()
    world.plant.p_WB[2] = 2.0
    world.physics.place(world.plant)
    run(world, 10, motors=(0.5, 0.0, 0.0, 0.0))
    roll, pitch, yaw = world.plant.w_WB_B
    assert (roll > 0, pitch < 0, yaw > 0) == (True, True, True)


def test_every_object_is_filmed_until_it_is_taken_away():
    spare = replace(MISSION.objects[0], name="spare", center=(0.2, 0.2, 0.6))
    world = new_world(replace(MISSION, objects=(*MISSION.objects, spare)))

    def filmed():
        run(world, 4)
        return (world.poses("drone") or (run(world, 1), world.poses("drone"))[1])[1]

    assert filmed()["spare"][0] == pytest.approx(spare.center, abs=0.01)
    world.remove_object(0)
    assert list(filmed()) == ["drone", "spare"]


def test_it_is_parked_under_start_or_else_on_the_nearest_clear_floor():
    assert parking_place(MISSION, VEHICLE) == (-1.2, 0.0, 0.2)
    x, y, _ = parking_place(replace(MISSION, start=(0.0, 0.0, 1.2)), VEHICLE)
    assert 0.65 <= math.hypot(x, y) < 0.8
    everywhere = Obstacle(center=(0.0, 0.0, 0.1), size=(20.0, 20.0, 0.2))
    with pytest.raises(InputError, match="no clear floor"):
        parking_place(replace(MISSION, obstacles=(everywhere,)), VEHICLE)
