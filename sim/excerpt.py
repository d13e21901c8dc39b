"""Flies only from just before a grasp until it or a throw is settled. Evaluation never does."""

import math

import numpy as np

from arm.kinematics import joint_angles
from common.rotations import (
    compose,
    flat_attitude,
    inverse,
    quat,
    specific_thrust,
    to_rotation_vector,
    unrotate,
)
from common.vectors import Vec3, add_scaled, norm, scale, sub, vec
from estimation.filter import start_at
from flight.reference import setpoint_at
from flight.supervisor import Phase
from flight.tick import TICK_PERIOD
from planner.mission import Mission
from planner.trajectory import Trajectory
from sim.draws import Draws
from sim.episode import CLOSING_HOVER
from sim.outcome import Outcome
from sim.plant import Plant
from sim.session import Session
from sim.simulator import Simulator

_LEAD_IN = 0.4  # s before the grasp
_FIRST_LOOK, _LOOK_EVERY = 0.25, 0.1  # s after it
_GIVE_UP = 0.55  # s after it, if the object is not in hand
_IN_THE_BIN = 0.9  # s after a throw, by when the object has fallen and bounced
_AT_REST = 0.0015  # m that a securely held object moves in the gripper between looks
# What whole flights have by then, in standard deviations: m, m/s and s.
_POSITION_ERROR, _VELOCITY_ERROR, _DELAY_ERROR = 0.006, 0.02, 0.001


def fly_excerpts(
    simulator: Simulator, mission: Mission, trajectories: list[Trajectory], draws: Draws
) -> list[Outcome]:
    """Fly each trajectory in one scene under the same draws, until its outcome is settled."""
    outcomes, world = [], None
    for trajectory in trajectories:
        skipped = max(trajectory.events[0].t - _LEAD_IN, 0.0)
        length = trajectory.duration + CLOSING_HOVER - skipped
        session = simulator.prepare(mission, trajectory, draws, -skipped, world=world)
        _join_in_flight(session, simulator, draws)
        kind, t = trajectory.events[-1]
        if kind == "throw":
            session.run(round((t - skipped + _IN_THE_BIN) / TICK_PERIOD))
        else:
            _run_until_settled(session, t - skipped, length)
        outcomes.append(session.outcome(mission, check_goal=False))
        world = session.world
    return outcomes


def _run_until_settled(session: Session, grasp_time: float, length: float) -> None:
    plant, watch, before = session.episode.plant, session.watches.gripper[0], None
    for t in np.arange(grasp_time + _FIRST_LOOK, length + _LOOK_EVERY, _LOOK_EVERY):
        session.run(round(t / TICK_PERIOD))
        grip, fingers = _object_in_gripper(plant), plant.fingers_on_object
        secure = watch.done and fingers == 3 and before and math.dist(grip, before) < _AT_REST
        lost = fingers == 0 and (norm(grip) > 0.2 or t > grasp_time + _GIVE_UP)
        if secure or lost or session.episode.struck:
            return
        before = grip


def _object_in_gripper(plant: Plant) -> Vec3:
    return sub(unrotate(quat(plant.q_WB), sub(vec(plant.p_WO), vec(plant.p_WB))), vec(plant.e))


def _join_in_flight(session: Session, simulator: Simulator, draws: Draws) -> None:
    """Put vehicle and tick where a whole flight would have brought them, observers settled."""
    episode, vehicle = session.episode, simulator.vehicle
    plant, state, airframe = episode.plant, episode.state, episode.airframe
    rng = np.random.default_rng([draws.seed, 2])
    now, soon = setpoint_at(episode.plan, 0.0), setpoint_at(episode.plan, TICK_PERIOD)
    mass = draws.mass_scale * vehicle.body.mass
    pushed = add_scaled(now.a, draws.drag / mass, now.v)
    q_WB = flat_attitude(pushed, now.yaw)
    q_soon = flat_attitude(add_scaled(soon.a, draws.drag / mass, soon.v), soon.yaw)
    rates = scale(1 / TICK_PERIOD, to_rotation_vector(compose(inverse(q_WB), q_soon)))
    p_WB, v_WB = rng.normal(now.p, _POSITION_ERROR), rng.normal(now.v, _VELOCITY_ERROR)
    joints = joint_angles(simulator.parameters.arm.delta, now.e)
    plant.p_WB[:], plant.v_WB[:], plant.q_WB[:], plant.w_WB_B[:] = p_WB, v_WB, q_WB, rates
    plant.e[:], plant.joints[:] = now.e, joints
    session.world.place(plant)

    thrust = norm(specific_thrust(pushed))
    throttle = mass * thrust / (4 * airframe.max_thrust)
    x, y, _ = draws.center_of_mass
    airframe.integral[:] = mass * thrust * np.array([y, -x, 0.0]) / airframe.authority
    airframe.rotors[:], airframe.rate[:] = throttle, rates
    airframe.in_transit[:, :7] = *rates, throttle, *joints
    episode.sensors.last_v_WB[:] = v_WB - TICK_PERIOD * np.array(now.a)
    episode.sensors.last_q_WB[:] = q_before = compose(q_WB, compose(inverse(q_soon), q_WB))

    estimate = state.estimate
    start_at(simulator.parameters.filter, estimate, vec(p_WB - TICK_PERIOD * v_WB), q_before)
    estimate.v_WB[:] = episode.sensors.last_v_WB
    estimate.delay = rng.normal(draws.mocap_delay, _DELAY_ERROR)
    estimate.covariance[:] *= 0.1
    state.cruise_scale = state.disturbances.thrust_scale = draws.thrust_scale / draws.mass_scale
    state.disturbances.thrust = state.control.thrust = thrust / state.disturbances.thrust_scale
    state.arm.goals[:], state.arm_authority = joints, 1.0
    state.phase, state.reference, state.last_serial = Phase.EXECUTE, episode.plan, 1
