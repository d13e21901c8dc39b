"""The tick, flying a point mass that does exactly what it is told."""

from copy import copy

import numpy as np
import pytest

from common import rotations
from flight.reference import Reference, build_reference
from flight.signals import Request
from flight.supervisor import Event, Phase
from flight.tick import TICK_PERIOD, Command, Inputs, initial_state, tick, tick_parameters

GRAVITY = np.array([0, 0, 9.81])


class Bench:
    def __init__(self, vehicle, position):
        self.vehicle, self.parameters = vehicle, tick_parameters(vehicle)
        self.state, self.command = initial_state(self.parameters), Command.new()
        self.plan, self.now = Reference.new(), 0.0
        self.p, self.v, self.q = np.array(position), np.zeros(3), rotations.IDENTITY
        self.thrust, self.rates = 9.81, np.zeros(3)

    def fly(self, seconds, **spoilt):
        """`spoilt` replaces inputs. Every command is checked on the way."""
        for _ in range(round(seconds / TICK_PERIOD)):
            self._move()
            honest = {
                "now": self.now,
                "accelerometer": (0, 0, self.thrust),
                "gyro": self.rates,
                "has_pose": True,
                "pose_arrived": self.now,
                "p_WM": self.p - self.vehicle.mocap.delay * self.v,
                "q_WM": self.q,
            }
            tick(
                self.parameters, self.state, Inputs.new(**honest | spoilt), self.plan, self.command
            )
            self._obey(self.command)
        return self

    def _move(self):
        a = rotations.rotate(self.q, (0, 0, self.thrust)) - GRAVITY
        self.p = self.p + TICK_PERIOD * (self.v + TICK_PERIOD / 2 * a)
        self.v = self.v + TICK_PERIOD * a
        self.q = rotations.compose(self.q, rotations.from_rotation_vector(TICK_PERIOD * self.rates))
        self.now += TICK_PERIOD

    def _obey(self, command):
        low, high = np.radians(self.vehicle.arm.joint_range_deg)
        assert all(abs(rate) < 10 for rate in command.rates)
        assert all(low <= joint <= high for joint in command.joints)
        assert 0 <= command.thrust <= 1
        assert self.parameters.finger_closed <= command.finger <= self.parameters.finger_open
        if self.state.phase != Phase.WAITING:
            full = 4 * self.vehicle.rotors.max_thrust / self.vehicle.body.mass
            self.thrust += 0.13 * (full * command.thrust - self.thrust)
            self.rates = self.rates + 0.13 * (command.rates - self.rates)


@pytest.fixture
def idle(vehicle, mission):
    return Bench(vehicle, mission.start)


@pytest.fixture
def hovering(idle):
    return idle.fly(0.2)


@pytest.fixture
def offered(hovering, trajectory, mission, vehicle):
    hovering.plan = build_reference(trajectory, mission, vehicle, hovering.now + 0.2)
    return hovering


@pytest.fixture
def under_way(offered):
    assert offered.fly(0.9).state.phase == Phase.EXECUTE
    return offered


@pytest.mark.parametrize(
    "spoilt", [{"has_pose": False}, {"p_WM": np.nan}, {"q_WM": 0.0}, {"pose_arrived": -5.0}]
)
def test_there_is_no_thrust_before_a_good_pose(idle, spoilt):
    idle.fly(0.1, **spoilt)
    assert (idle.state.phase, idle.command.thrust) == (Phase.WAITING, 0)


def test_it_holds_a_hover(hovering, mission):
    assert hovering.fly(1).state.phase == Phase.HOVER
    assert hovering.p == pytest.approx(mission.start, abs=1e-3)


def test_it_flies_a_plan_and_closes_the_gripper_just_before_the_grasp(offered, trajectory, mission):
    grasp = trajectory.events[0].t
    assert offered.fly(0.2 + grasp - 0.2).command.finger == offered.parameters.finger_open
    assert offered.fly(0.18).command.finger == offered.parameters.finger_closed
    assert offered.fly(trajectory.duration - grasp + 1).state.phase == Phase.HOVER
    assert offered.p == pytest.approx(mission.goal, abs=0.03)
    assert offered.command.finger == offered.parameters.finger_closed


def test_the_same_state_and_inputs_give_the_same_result(under_way):
    twin = copy(under_way)
    twin.state, twin.command = copy(under_way.state), Command.new()
    assert twin.fly(0.3).command.tobytes() == under_way.fly(0.3).command.tobytes()


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e9])
@pytest.mark.parametrize("field", ["accelerometer", "gyro", "p_WM", "q_WM", "pose_arrived"])
def test_a_burst_of_nonsense_does_not_end_the_flight(under_way, trajectory, field, value):
    under_way.fly(0.03, **{field: value}).fly(0.3)
    assert under_way.state.phase == Phase.EXECUTE
    planned = trajectory.sample(under_way.now - under_way.plan.begins).position
    assert under_way.p == pytest.approx(planned, abs=0.1)


@pytest.mark.parametrize("spoilt", [{"accelerometer": (150, 0, 0)}, {"gyro": (0, -34, 0)}])
def test_saturated_sensors_give_commands_within_range(under_way, spoilt):
    assert under_way.fly(0.5, **spoilt).state.phase != Phase.EXECUTE


@pytest.mark.parametrize("spoilt", [{"has_pose": False}, {"pose_arrived": 0.0}, {"p_WM": 40.0}])
def test_without_fresh_poses_it_brakes_and_sinks(under_way, spoilt):
    assert under_way.fly(2.5, **spoilt).state.phase == Phase.DESCEND
    assert np.linalg.norm(under_way.v[:2]) < 0.4
    assert -1 < under_way.v[2] < -0.1


def test_a_hold_request_stops_it_with_the_gripper_open(under_way):
    under_way.fly(TICK_PERIOD, hold=True).fly(3)
    assert (under_way.state.phase, under_way.state.cause) == (Phase.HOLD, Event.HOLD_REQUESTED)
    assert np.linalg.norm(under_way.v) < 0.05
    assert under_way.command.finger == under_way.parameters.finger_open


def test_a_plan_that_runs_away_from_the_vehicle_is_abandoned(offered):
    offered.plan.coefficients[1:, 0, 1] += 1.0
    offered.fly(0.3 + offered.plan.durations[0])
    assert (offered.state.phase, offered.state.cause) == (Phase.HOLD, Event.TRACKING_LOST)


def test_a_plan_that_begins_elsewhere_is_not_flown(offered, mission):
    offered.plan.coefficients[:, 0, 1] += 1.0
    assert offered.fly(0.6).state.phase == Phase.HOVER
    assert offered.p == pytest.approx(mission.start, abs=1e-3)


@pytest.mark.parametrize("axis", [0, 4, 6])
def test_a_plan_with_nan_in_it_leaves_the_vehicle_under_control(offered, axis):
    offered.plan.coefficients[1, 2, axis] = np.nan
    offered.fly(4)
    assert offered.state.phase in (Phase.HOVER, Phase.HOLD)
    assert np.linalg.norm(offered.v) < 0.1
    assert np.isfinite(offered.state.arm.goals).all()


def test_one_tick_with_no_time_leaves_the_vehicle_under_control(under_way):
    under_way.fly(TICK_PERIOD, now=np.nan).fly(4)
    assert np.linalg.norm(under_way.v) < 0.1
    assert np.isfinite(under_way.state.arm.goals).all()


def test_a_dead_gyro_does_not_wind_up_its_bias(hovering):
    hovering.state.estimate.gyro_bias[:] = 0.005
    hovering.fly(0.3, gyro=np.nan, has_pose=False)
    assert np.linalg.norm(hovering.state.estimate.w_WB_B) < 0.02


def test_an_imu_that_stays_dead_hands_over_to_the_autopilot(hovering):
    hovering.fly(0.25, gyro=np.nan).fly(1)
    assert (hovering.state.phase, hovering.state.cause) == (Phase.FAILSAFE, Event.LINK_LOST)
    assert hovering.command.request == Request.SILENT


def test_the_filter_makes_up_for_skipped_ticks(under_way):
    for _ in range(10):
        under_way._move()
    assert under_way.fly(TICK_PERIOD).state.last_pose == under_way.now


def test_a_hold_cancels_a_plan_that_is_yet_to_begin(offered):
    offered.fly(TICK_PERIOD, hold=True).fly(1)
    assert (offered.state.phase, offered.state.dropped_serial) == (Phase.HOLD, offered.plan.serial)


def test_a_plan_that_is_due_before_the_first_pose_is_still_flown(idle, trajectory, mission):
    idle.plan = build_reference(trajectory, mission, idle.vehicle, 0.0)
    assert idle.fly(0.02, has_pose=False).fly(0.1).state.phase == Phase.EXECUTE


def test_a_vehicle_that_was_dragged_away_does_not_dash_back(hovering):
    hovering.p[1] += 2.0
    hovering.state.estimate.p_WB[1] += 2.0
    dragged_to = hovering.p
    assert hovering.fly(2).state.phase == Phase.HOLD
    assert hovering.p == pytest.approx(dragged_to, abs=0.05)
