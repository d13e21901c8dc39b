"""How PX4 flies by itself: its position and attitude loops, with their default gains."""

import math

from common.rotations import Quat, about_z, compose, inverse, rotate, tilt, to_rotation_vector
from common.vectors import (
    GRAVITY,
    UP,
    ZERO,
    Vec3,
    add,
    add_scaled,
    clamp,
    norm,
    shortened,
    sub,
    times,
    unit,
)
from flight.px4.standin.estimator import Estimator

LAND_SPEED = 0.7  # m/s

_ATTITUDE_P = (6.5, 6.5, 2.8)
_MAX_RATE = math.radians(220)
_POSITION_P, _VELOCITY_P, _VELOCITY_I = (0.95, 0.95, 1.0), (1.8, 1.8, 4.0), (0.4, 0.4, 2.0)
_ACCELERATION = 3.0  # m/s2
_MIN_THRUST = 0.12
_CONTACT_TIME = 0.35  # s of failing to descend


def attitude_rates(q_WB: Quat, wanted: Quat) -> Vec3:
    error = to_rotation_vector(compose(inverse(q_WB), wanted))
    return shortened(times(_ATTITUDE_P, error), _MAX_RATE)


class OwnFlight:
    """Brakes from where it takes over, then holds its place while it sinks at a given speed."""

    def __init__(self, estimator: Estimator, yaw: float, hover_thrust: float) -> None:
        self._estimator, self._heading, self._hover = estimator, about_z(yaw), hover_thrust
        self._p, self._v = estimator.p_WB, estimator.v_WB
        self._integral = ZERO
        self._stalled = 0.0

    def steer(self, dt: float, sink: float) -> tuple[Vec3, float]:
        """Return body rates and thrust."""
        estimator = self._estimator
        change = shortened(sub((0.0, 0.0, -sink), self._v), _ACCELERATION * dt)
        self._v = add(self._v, change)
        self._p = add_scaled(self._p, dt, self._v)
        if sink:
            self._p = self._p[0], self._p[1], estimator.p_WB[2]
        wanted = add(self._v, times(_POSITION_P, sub(self._p, estimator.p_WB)))
        error = sub(wanted, estimator.v_WB)
        self._integral = add_scaled(self._integral, dt, times(_VELOCITY_I, error))
        x, y, z = add_scaled(add(times(_VELOCITY_P, error), self._integral), 1 / dt, change)
        x, y, _ = shortened((x, y, 0.0), GRAVITY) if estimator.valid else ZERO
        thrust = self._hover * (1 + z / GRAVITY)
        # On the floor the integrator winds the thrust down, and then it is cut.
        resting = sink > 0 and norm(estimator.v_WB) < 0.25 and thrust < 0.5 * self._hover
        self._stalled = self._stalled + dt if resting else 0.0
        if self._stalled > _CONTACT_TIME:
            return ZERO, 0.0
        attitude = compose(tilt(unit((x, y, GRAVITY))), self._heading)
        thrust /= max(rotate(attitude, UP)[2], 0.5)
        return attitude_rates(estimator.q_WB, attitude), clamp(thrust, _MIN_THRUST, 1.0)
