"""EKF2 seen from outside: the truth, plus an error that follows the poses it is given."""

import math

from common.rotations import IDENTITY, Quat, about_z, compose, yaw_of
from common.vectors import ZERO, Vec3, add, add_scaled, norm, scale, sub

_FUSION_BEGINS = 0.5  # s of poses
_FUSION_ENDS = 0.4  # s without
_DEAD_RECKONING = 5.0  # s; EKF2_NOAID_TOUT
_RESET_AFTER = 1.0  # s of rejecting poses
_GATE = 0.3  # m
_GAIN = 0.1  # a pose
_DRIFT = (0.03, -0.03, 0.0)  # m/s2 unaided; a guess. The barometer holds the height


class Estimator:
    def __init__(self) -> None:
        self.p_WB, self.v_WB, self.q_WB = ZERO, ZERO, IDENTITY
        self.valid = False
        self._true_p, self._true_q = ZERO, IDENTITY
        self._p_error: Vec3 | None = None
        self._v_error, self._yaw_error = ZERO, 0.0
        self._heard = self._fused = self._began = -math.inf

    def predict(self, now: float, dt: float, p_WB: Vec3, q_WB: Quat, v_WB: Vec3) -> None:
        """Take in the true state."""
        if self._p_error is None:  # its origin and north are where it woke
            self._p_error, self._yaw_error = scale(-1.0, p_WB), -yaw_of(q_WB)
        self._true_p, self._true_q = p_WB, q_WB
        self.valid = now - self._fused < _DEAD_RECKONING
        if self.valid and now - self._fused > _FUSION_ENDS:
            self._v_error = add_scaled(self._v_error, dt, _DRIFT)
            self._p_error = add_scaled(self._p_error, dt, self._v_error)
        self.p_WB, self.v_WB = add(p_WB, self._p_error), add(v_WB, self._v_error)
        self.q_WB = compose(about_z(self._yaw_error), q_WB)

    def correct(self, now: float, p_WB: Vec3, q_WB: Quat) -> None:
        if now - self._heard > _FUSION_ENDS:
            self._began = now
        self._heard = now
        if self._p_error is None or now - self._began < _FUSION_BEGINS:
            return
        innovation = sub(sub(p_WB, self._true_p), self._p_error)
        gain = 1.0 if now - self._fused > _RESET_AFTER else _GAIN
        if gain == 1.0 or norm(innovation) < _GATE:
            turn = yaw_of(q_WB) - yaw_of(self._true_q) - self._yaw_error
            self._yaw_error += gain * math.remainder(turn, math.tau)
            self._p_error = add_scaled(self._p_error, gain, innovation)
            self._v_error, self._fused = ZERO, now
