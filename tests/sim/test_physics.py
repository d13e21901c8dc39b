import mujoco
import numpy as np
import pytest

from arm.kinematics import build_delta, platform_position
from flight.tick import initial_state, tick_parameters
from sim.draws import draw
from sim.mujoco_world import MujocoWorld
from sim.plant import STEP, Plant

JOINTS, PLATFORM = slice(7, 10), slice(10, 13)


@pytest.fixture
def world(any_vehicle, mission):
    """The vehicle at rest, high above the table, with no controller."""
    world = MujocoWorld(mission, any_vehicle, draw(mission))
    joints = initial_state(tick_parameters(any_vehicle)).arm.goals
    world.place(
        Plant.new(p_WB=(2, 2, 20), q_WB=(1, 0, 0, 0), joints=joints, e=any_vehicle.arm.rest)
    )
    world.data.ctrl[:3] = joints
    return world


def step(world, seconds):
    mujoco.mj_step(world.model, world.data, round(seconds / STEP))
    assert not world.diverged


def test_the_model_weighs_what_was_drawn(world, any_vehicle, mission):
    mass = world.model.body("frame").subtreemass[0]
    assert mass == pytest.approx(any_vehicle.body.mass * draw(mission).mass_scale)


def test_without_thrust_it_falls_freely(world):
    step(world, 1.0)
    assert world.data.qvel[:3] == pytest.approx([0, 0, -9.81], abs=0.01)
    assert world.data.qpos[:3] == pytest.approx([2, 2, 20 - 9.81 / 2], abs=0.015)


@pytest.mark.parametrize(
    "goals", [(0.6, 0.6, 0.6), (1.0, 0.4, 0.7), (0.2, 0.9, 0.3), (1.4, 1.3, 1.5)]
)
def test_the_arms_pose_matches_the_closed_form(world, any_vehicle, goals):
    world.data.ctrl[:3] = goals
    step(world, 0.8)  # in free fall, so nothing sags
    assert world.data.qpos[JOINTS] == pytest.approx(goals, abs=2e-3)
    expected = platform_position(build_delta(any_vehicle.arm), world.data.qpos[JOINTS])
    assert world.data.qpos[PLATFORM] == pytest.approx(expected, abs=1e-4)


def test_a_servo_is_no_faster_than_its_free_speed(world, any_vehicle):
    world.data.ctrl[:3], speeds = 1.5, []
    for _ in range(100):
        step(world, STEP)
        speeds.append(world.data.qvel[6])
    assert 0.8 < np.max(speeds) / any_vehicle.arm.servo.free_speed < 1.03
