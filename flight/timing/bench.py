"""The far end of the service's three wires, around a rigid body. It needs no physics engine."""

import math
import random
from contextlib import ExitStack, closing
from pathlib import Path

from arm.emulator import EmulatedServos
from arm.settings import ServoSettings
from common.rotations import (
    IDENTITY,
    about_z,
    compose,
    from_rotation_vector,
    quat,
    rotate,
    unrotate,
)
from common.vectors import GRAVITY, UP, ZERO, Vec3, add, add_scaled, scale, sub
from common.vehicle import Vehicle
from estimation.filter import filter_parameters
from estimation.mocap_servers import NatNetServer
from flight.controller import derive_gains
from flight.px4.standin import StandIn
from flight.service.config import ServiceConfig
from flight.signals import TICK_PERIOD

_POSE_PERIOD = 1 / 120  # s
_NAME = "osprey"


class Body:
    """Follows its commands with the vehicle file's lags, and stands on a rigid floor."""

    def __init__(self, vehicle: Vehicle) -> None:
        gains = derive_gains(vehicle, TICK_PERIOD)
        self._rate_response = 1.0 - math.exp(-TICK_PERIOD / gains.rate_lag[0])
        self._rotor_response = 1.0 - math.exp(-TICK_PERIOD / gains.rotor_lag)
        self._full_thrust, self._standing = float(gains.full_thrust), -vehicle.body.foot[2]
        self.p_WB: Vec3 = (0.0, 0.0, self._standing)
        self.q_WB, self.v_WB, self.w_WB_B = about_z(0.5), ZERO, ZERO
        self.felt: Vec3 = (0.0, 0.0, GRAVITY)
        self._thrust = 0.0

    def step(self, rates: Vec3, thrust: float) -> None:
        self._thrust += self._rotor_response * (thrust * self._full_thrust - self._thrust)
        self.w_WB_B = add_scaled(self.w_WB_B, self._rate_response, sub(rates, self.w_WB_B))
        a_WB = add_scaled((0.0, 0.0, -GRAVITY), self._thrust, rotate(self.q_WB, UP))
        v_WB = add_scaled(self.v_WB, TICK_PERIOD, a_WB)
        if self.p_WB[2] <= self._standing and v_WB[2] <= 0.0:
            v_WB = self.w_WB_B = ZERO
        a_WB = scale(1.0 / TICK_PERIOD, sub(v_WB, self.v_WB))
        self.p_WB = add_scaled(self.p_WB, TICK_PERIOD / 2, add(v_WB, self.v_WB))
        self.q_WB = compose(self.q_WB, from_rotation_vector(scale(TICK_PERIOD, self.w_WB_B)))
        self.v_WB, self.felt = v_WB, unrotate(self.q_WB, add_scaled(a_WB, GRAVITY, UP))


class Bench(ExitStack):
    def __init__(self, vehicle: Vehicle) -> None:
        super().__init__()
        self.body = Body(vehicle)
        self.can: Vec3 = (2.0, 2.0, 0.6)  # an object that mocap tracks too
        self.autopilot = self.enter_context(closing(StandIn(vehicle)))
        self.servos = self.enter_context(closing(EmulatedServos(vehicle)))
        self.mocap = self.enter_context(closing(NatNetServer([_NAME, "can"])))
        self._noise, self._random = vehicle.mocap.position_noise, random.Random(0)
        self._pose_due = -math.inf
        mounting = filter_parameters(vehicle)
        self._p_BM, self._q_BM = vehicle.mocap.offset, quat(mounting.q_BM.tolist())

    def config(self, folder: Path) -> ServiceConfig:
        return ServiceConfig(
            px4=self.autopilot.settings,
            servos=ServoSettings(port=self.servos.port),
            mocap=self.mocap.settings(_NAME),
            socket=str(folder / "flight.sock"),
            logs=str(folder / "logs"),
            simulated=True,
        )

    def step(self, now: float) -> None:
        body, autopilot, servos = self.body, self.autopilot, self.servos
        autopilot.listen(now)
        if now >= self._pose_due:
            self._pose_due = max(self._pose_due + _POSE_PERIOD, now)
            p_WM = add(body.p_WB, rotate(body.q_WB, self._p_BM))
            vehicle = self._seen(p_WM), compose(body.q_WB, self._q_BM)
            self.mocap.publish(now, {_NAME: vehicle, "can": (self._seen(self.can), IDENTITY)})
        body.step(autopilot.rates, autopilot.thrust * autopilot.spinning)
        autopilot.sense(body.p_WB, body.q_WB, body.v_WB, body.felt, body.w_WB_B)
        autopilot.report(now)
        *joints, finger = servos.goals
        servos.sense(joints, finger)
        servos.serve(now)

    def _seen(self, p: Vec3) -> Vec3:
        gauss = self._random.gauss
        return gauss(p[0], self._noise), gauss(p[1], self._noise), gauss(p[2], self._noise)
