"""How PX4 flies by itself: its position and attitude loops, with their default gains."""

import math

from common.rotations import (
    Quat,
    about_z,
    compose,
    inverse,
    rotate,
    tilt,
    to_rotation_vector,
    yaw_of,
)
from common.vectors import (
    GRAVITY,
    UP,
    ZERO,
    Vec3,
    add,
    add_scaled,
    clamp,
    norm,
    scale,
    shortened,
    sub,
    times,
    unit,
)
from flight.px4.parameters import HOVER_THRUST, Values
from flight.px4.standin.estimator import Estimator

LAND_SPEED = 0.7  # m/s

_ATTITUDE_P = (6.5, 6.5, 2.8)
_MAX_RATE = math.radians(220)
_POSITION_P, _VELOCITY_P, _VELOCITY_I = (0.95, 0.95, 1.0), (1.8, 1.8, 4.0), (0.4, 0.4, 2.0)
_STICK_SPEED = 3.0  # m/s
_SMOOTHING = 8.0  # 1/s
_MIN_THRUST = 0.12
_CONTACT_TIME = 0.35  # s of failing to descend


def attitude_rates(q_WB: Quat, wanted: Quat) -> Vec3:
    error = to_rotation_vector(compose(inverse(q_WB), wanted))
    return shortened(times(_ATTITUDE_P, error), _MAX_RATE)


class OwnFlight:
    """Brakes from whatever it is handed, and then keeps a given velocity."""

    def __init__(self, estimator: Estimator, parameters: Values) -> None:
        self._estimator, self._heading = estimator, about_z(yaw_of(estimator.q_WB))
        self._hover = parameters[HOVER_THRUST]
        self._max_acceleration = parameters["MPC_ACC_HOR"]
        self._max_jerk = parameters["MPC_JERK_AUTO"]
        self._cruise_speed = parameters["MPC_XY_CRUISE"]
        self._p, self._v, self._a = estimator.p_WB, estimator.v_WB, ZERO
        self._integral = ZERO
        self._stalled = 0.0

    def land(self, dt: float) -> tuple[Vec3, float]:
        """Without GPS, 1.14 and 1.15 make for the origin as they sink."""
        x, y, _ = shortened((-self._p[0], -self._p[1], 0.0), self._cruise_speed)
        return self.steer(dt, (x, y, -LAND_SPEED))

    def follow(self, dt: float, sticks: Vec3) -> tuple[Vec3, float]:
        """`sticks` are forward, left and up, from -1 to 1."""
        x, y, z = rotate(self._heading, scale(_STICK_SPEED, sticks))
        return self.steer(dt, (x, y, max(z, -LAND_SPEED)))

    def steer(self, dt: float, v_WB: Vec3) -> tuple[Vec3, float]:
        """Return body rates and thrust."""
        estimator, sink = self._estimator, -v_WB[2]
        shortfall = sub(v_WB, self._v)
        # As hard as still leaves time to ease off.
        firmest = min(self._max_acceleration, math.sqrt(self._max_jerk * norm(shortfall)) + 1e-9)
        change = sub(shortened(scale(_SMOOTHING, shortfall), firmest), self._a)
        self._a = add(self._a, shortened(change, self._max_jerk * dt))
        self._v = add_scaled(self._v, dt, self._a)
        self._p = add_scaled(self._p, dt, self._v)
        if sink:
            self._p = self._p[0], self._p[1], estimator.p_WB[2]
        wanted = add(self._v, times(_POSITION_P, sub(self._p, estimator.p_WB)))
        error = sub(wanted, estimator.v_WB)
        self._integral = add_scaled(self._integral, dt, times(_VELOCITY_I, error))
        x, y, z = add(add(times(_VELOCITY_P, error), self._integral), self._a)
        x, y, _ = shortened((x, y, 0.0), GRAVITY) if estimator.valid else ZERO
        thrust = self._hover * (1 + z / GRAVITY)
        # On the floor the integrator winds the thrust down, and then it is cut.
        resting = sink > 0 and norm(estimator.v_WB) < 0.25 and thrust < 0.7 * self._hover
        self._stalled = self._stalled + dt if resting else 0.0
        if self._stalled > _CONTACT_TIME:
            return ZERO, 0.0
        attitude = compose(tilt(unit((x, y, GRAVITY))), self._heading)
        thrust /= max(rotate(attitude, UP)[2], 0.5)
        return attitude_rates(estimator.q_WB, attitude), clamp(thrust, _MIN_THRUST, 1.0)
