import numpy as np
import pytest
from msgspec.structs import replace
from scipy.spatial.transform import Rotation

from estimation.filter import Estimate, correct, filter_parameters, predict

DT = 0.005
ACCELEROMETER_BIAS, GYRO_BIAS = np.array([0.08, -0.05, 0.06]), np.array([0.004, -0.003, 0.002])
FREQUENCIES = np.array([1.5, 2.1, 1.1])


def truth(t):
    """Return position, velocity and attitude on a path that sways about every axis, from rest."""
    phase = FREQUENCIES * np.asarray(t)[..., None]
    return 1 - np.cos(phase), FREQUENCIES * np.sin(phase), Rotation.from_rotvec(0.4 * np.sin(phase))


class Run:
    def __init__(self, vehicle, delay=0.01):
        self.parameters, self.estimate = filter_parameters(vehicle), Estimate.new()
        self.mocap, self.delay = vehicle.mocap, delay
        self.t, self.rng = 0.0, np.random.default_rng(0)
        self.see(age=-delay)

    def see(self, age=0.002, shift=(0, 0, 0), turn=(0, 0, 0)):
        p, _, R = truth(self.t - age - self.delay)
        p = p + R.apply(self.mocap.offset) + shift + self.rng.normal(0, 5e-4, 3)
        R = R * Rotation.from_rotvec(self.mocap.rotation_deg, degrees=True)
        R = Rotation.from_rotvec(turn + self.rng.normal(0, 0.0035, 3)) * R
        q = tuple(R.as_quat(scalar_first=True))
        return correct(self.parameters, self.estimate, tuple(p), q, age, DT)

    def fly(self, seconds, blind=False):
        times = self.t + DT * np.arange(round(seconds / DT) + 1)
        _, v, R = truth(times)
        force = np.diff(v, axis=0) / DT + (0, 0, 9.81)
        force = truth(times[1:] - DT / 2)[2].inv().apply(force) + ACCELEROMETER_BIAS
        rate = (R[:-1].inv() * R[1:]).as_rotvec() / DT + GYRO_BIAS
        force, rate = self.rng.normal(force, 0.3), self.rng.normal(rate, 0.02)
        for index, self.t in enumerate(times[1:]):
            predict(self.parameters, self.estimate, tuple(force[index]), tuple(rate[index]), DT)
            assert blind or index % 2 == 0 or self.see()
        return self

    def errors(self):
        p, v, R = truth(self.t)
        turn = R.inv() * Rotation.from_quat(self.estimate.q_WB, scalar_first=True)
        return np.linalg.norm(
            [self.estimate.p_WB - p, self.estimate.v_WB - v, turn.as_rotvec()], axis=1
        )


def test_it_converges_on_the_state_and_the_biases(vehicle):
    run = Run(vehicle).fly(10)
    assert np.all(run.errors() < (0.002, 0.03, 0.005))
    assert run.estimate.accelerometer_bias == pytest.approx(ACCELEROMETER_BIAS, abs=0.025)
    assert run.estimate.gyro_bias == pytest.approx(GYRO_BIAS, abs=0.0015)
    covariance = run.estimate.covariance
    assert covariance == pytest.approx(covariance.T, abs=1e-12)
    assert np.linalg.eigvalsh(covariance).min() > 0


@pytest.mark.parametrize("delay", [0.005, 0.015])
def test_it_finds_the_mocap_delay(vehicle, delay):
    assert Run(vehicle, delay).fly(6).estimate.delay == pytest.approx(delay, abs=0.0015)


def test_it_allows_for_where_the_markers_are_mounted(vehicle):
    mocap = replace(vehicle.mocap, offset=(0.05, -0.02, 0.08), rotation_deg=(10, 0, 90))
    assert np.all(Run(replace(vehicle, mocap=mocap)).fly(3).errors() < (0.004, 0.03, 0.01))


@pytest.mark.parametrize(
    "flaw", [{"shift": (0.2, 0, 0)}, {"turn": (0, 0, 3.1)}, {"shift": (np.nan, 0, 0)}, {"age": 0.2}]
)
def test_a_jump_or_a_stale_pose_is_rejected_and_changes_nothing(vehicle, flaw):
    run = Run(vehicle).fly(0.5)
    before = run.estimate.tobytes()
    assert not run.see(**flaw)
    assert run.estimate.tobytes() == before
    assert run.see()


def test_it_coasts_through_half_a_second_without_poses(vehicle):
    run = Run(vehicle).fly(3).fly(0.5, blind=True)
    assert run.errors()[0] < 0.04
    assert run.fly(0.3).errors()[0] < 0.004


def test_it_is_still_sound_after_six_minutes(vehicle):
    parameters, estimate = filter_parameters(vehicle), Estimate.new()
    poses = np.random.default_rng(0).normal((0, 0, 1), 5e-4, (round(360 / DT / 2), 3))
    for p in poses.tolist():
        assert correct(parameters, estimate, tuple(p), (0.8, 0.0, 0.0, 0.6), 0.0, DT)
        for _ in range(2):
            predict(parameters, estimate, (0.0, 0.0, 9.81), (0.0, 0.0, 0.0), DT)
    assert np.abs(estimate.covariance - estimate.covariance.T).max() < 1e-15
    assert np.linalg.norm(estimate.v_WB) < 0.02
