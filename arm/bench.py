"""The arm on the bench, as the `arm` command drives it: slowly, and stopping at any fault."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from arm.kinematics import build_delta, joint_angles, platform_position, workspace_excess
from arm.servos import Servos, describe_faults
from arm.settings import ArmCalibration, ServoSettings
from common import pacing
from common.errors import InputError
from common.records import Array
from common.settings import Settings, read_settings
from common.vectors import Vec3, vec
from common.vehicle import Vehicle, load_vehicle
from estimation.mocap import MocapSettings

_PERIOD = 0.005  # s
_SPEED = 0.8  # rad/s
_SETTLING = 0.4  # s
_BLOCKED = 0.25  # rad behind its goal; a free joint trails by a fifth of this


class Stopped(RuntimeError):
    """The arm could not go on. The message says why."""


class BenchConfig(Settings, frozen=True):
    """The keys of the service's configuration that concern the arm."""

    servos: ServoSettings
    vehicle: str
    mocap: MocapSettings | None = None


class Setup:
    def __init__(self, path: Path) -> None:
        config = read_settings(path, BenchConfig, ignore_others=True)
        if not config.servos.calibration:
            raise InputError(f"{path}: servos.calibration is missing; name a file to keep it in")
        self.servos, self.mocap = config.servos, config.mocap
        self.calibration_path = path.parent / config.servos.calibration
        self.vehicle_path = path.parent / config.vehicle
        self.vehicle = load_vehicle(self.vehicle_path)


def joints_for(vehicle: Vehicle, e: Vec3) -> Vec3:
    delta = build_delta(vehicle.arm)
    if not np.isfinite(e).all() or max(map(abs, e)) > 10 or workspace_excess(delta, e)[0] > 1e-6:
        raise InputError(
            f"the platform cannot reach {list(e)}; give metres from the centre of the servo "
            f"shafts, nearer to its rest at {list(vehicle.arm.rest)}"
        )
    return joint_angles(delta, e)


class Bench:
    """Turns the servos on. They stay on afterward, holding their place."""

    def __init__(self, setup: Setup, calibration: ArmCalibration) -> None:
        self._settings, self._delta = setup.servos, build_delta(setup.vehicle.arm)
        self._servos = Servos(setup.servos, calibration, setup.vehicle)
        self.status = self._servos.status
        self.each_tick: Callable[[float], object] = lambda now: None

    def __enter__(self) -> Self:
        self._servos.start()
        self._goals = np.array(self._servos.goals)
        self._ticks = pacing.ticks(_PERIOD)
        self._began = next(self._ticks)
        return self

    def __exit__(self, *exception: object) -> None:
        self._servos.close()

    @property
    def platform(self) -> Vec3:
        return platform_position(self._delta, vec(self.status.joints))

    def move(self, joints: ArrayLike | None = None, finger: float | None = None) -> None:
        """Glide to the joint angles, then work the fingers, then wait until all is still."""
        if joints is not None:
            way = np.subtract(joints, self._goals[:3])
            steps = int(np.abs(way).max() / (_SPEED * _PERIOD)) + 1
            for _ in islice(self.holding(), steps):
                self._goals[:3] += way / steps
        if finger is not None:
            self._goals[3] = finger
        for _ in self.holding(_SETTLING):
            pass

    def holding(self, seconds: float | None = None) -> Iterator[float]:
        """Keep sending the goals, and yield the time of each reading."""
        for now in islice(self._ticks, None if seconds is None else round(seconds / _PERIOD)):
            self._servos.poll(now)
            self.each_tick(now)
            if now - self._began > _SETTLING / 2:
                self._check(now)
            self._servos.command(now, self._goals[:3], self._goals[3])
            yield now

    def _check(self, now: float) -> None:
        if faults := describe_faults(self.status, self._settings):
            raise Stopped(faults[0])
        behind: Array = np.abs(self.status.joints - self._goals[:3])
        if behind.max() > _BLOCKED:
            self._servos.command(now, self.status.joints, self._goals[3])  # stop pushing
            raise Stopped(
                f"{self._settings.label(int(behind.argmax()))} does not follow its goal; "
                "clear the arm's way, with the vehicle on a stand"
            )
