"""What the rig needs of an autopilot, and the stand-in in that role."""

from abc import ABC, abstractmethod

from common.vectors import ZERO, Vec3
from common.vehicle import Vehicle
from flight.px4.standin import StandIn
from sim.airframe import Motors
from sim.rig.world import World

_BOOT_TIME = 2.0  # s


class RigError(Exception):
    """Part of the rig itself broke down, so the flight says nothing about the service."""


class Autopilot(ABC):
    warm_up = 40.0  # s that it may take to pass the pre-flight check
    has_own_radio = False
    rates, thrust = ZERO, 0.0
    motors: Motors | None = None  # set by one that runs its own rate loop

    @abstractmethod
    def sense(self, now: float, world: World, accelerometer: Vec3, gyro: Vec3) -> bytes:
        """Take a tick's readings, and return what it sends to the service."""

    @abstractmethod
    def receive(self, now: float, world: World, data: bytes) -> None:
        """Take what the service sent."""

    @abstractmethod
    def reboot(self, now: float) -> None: ...

    @abstractmethod
    def close(self) -> None: ...


class StandInAutopilot(Autopilot):
    warm_up = 5.0

    def __init__(self, vehicle: Vehicle) -> None:
        self._port = _Port()
        self._standin = StandIn(vehicle, self._port)
        self._wakes = 0.0

    def sense(self, now: float, world: World, accelerometer: Vec3, gyro: Vec3) -> bytes:
        if now < self._wakes:
            return b""
        p_WB, q_WB, v_WB = world.state()
        self._standin.sense(p_WB, q_WB, v_WB, accelerometer, gyro)
        self._standin.report(now)
        return self._port.sent

    def receive(self, now: float, world: World, data: bytes) -> None:
        if now >= self._wakes:
            self._port.received = data
            self._standin.listen(now)
        spinning = self._standin.spinning
        self.rates, self.thrust = self._standin.rates, self._standin.thrust * spinning
        if self._standin.commander.landed:
            world.airframe.integral.fill(0.0)  # as PX4 keeps it from winding up on the floor

    def reboot(self, now: float) -> None:
        self._standin.reboot()
        self._wakes = now + _BOOT_TIME

    def close(self) -> None:
        self._standin.close()


class _Port:
    sent = received = b""

    def read(self) -> bytes:
        return self.received

    def write(self, data: bytes) -> None:
        self.sent = data

    def close(self) -> None:
        pass
