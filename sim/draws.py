"""What is drawn for each episode and hidden from planner and controller."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from common.records import Array
from common.vectors import ZERO, Vec3, vec
from common.vehicle import Vehicle, load_vehicle
from planner.mission import Mission

# Columns of the standard normal noise that an episode consumes, one row a tick.
GUST, ACCELEROMETER, GYRO, MOCAP_POSITION, MOCAP_ANGLE = range(0, 15, 3)

_reference = cache(load_vehicle)


@dataclass(frozen=True)
class Draws:
    """The ranges are the benchmark's."""

    seed: int
    mass_scale: float
    thrust_scale: float
    center_of_mass: Vec3
    rotor_lag: float
    drag: float
    mocap_delay: float
    command_delay: float
    accelerometer_bias: Vec3
    gyro_bias: Vec3
    finger_friction: float
    object_masses: tuple[float, ...]
    object_shifts: tuple[Vec3, ...]
    gust: float = 0.15  # N rms an axis
    gust_correlation: float = 1.0  # s
    accelerometer_noise: float = 0.3
    gyro_noise: float = 0.02
    mocap_position_noise: float = 0.0005
    mocap_angle_noise: float = float(np.radians(0.2))
    servo_delay: float = 0.005
    # Errors of calibration, in the body frame. The benchmark has none.
    mocap_origin_error: Vec3 = ZERO
    tool_error: Vec3 = ZERO
    backlash: float = 0.0  # rad of free play in each arm joint

    def noise(self, ticks: int) -> Array:
        """A longer episode begins with the same rows, so methods meet the same gusts."""
        return np.random.default_rng([self.seed, 1]).standard_normal((ticks, 15))


Drawer = Callable[[Vehicle, Mission], Draws]


def draw(mission: Mission, seed: int | None = None) -> Draws:
    """Draw from `seed`, by default the mission's own."""
    seed = mission.sim.seed if seed is None else seed
    rng = np.random.default_rng([seed, 0])

    def level(spread: float) -> Vec3:
        return rng.normal(0, spread), rng.normal(0, spread), 0.0

    return Draws(
        seed=seed,
        mass_scale=rng.uniform(0.95, 1.05),
        thrust_scale=rng.uniform(0.95, 1.05),
        center_of_mass=level(0.003),
        rotor_lag=rng.uniform(0.02, 0.04),
        drag=rng.uniform(0.1, 0.2),
        mocap_delay=rng.uniform(0.005, 0.015),
        command_delay=rng.uniform(0.005, 0.01),
        accelerometer_bias=vec(rng.normal(0, 0.05, 3)),
        gyro_bias=vec(rng.normal(0, 0.002, 3)),
        finger_friction=rng.uniform(0.7, 1.0),
        object_shifts=tuple(level(0.002) for _ in mission.objects),
        object_masses=tuple(item.mass or rng.uniform(0.02, 0.12) for item in mission.objects),
    )


def draw_for(vehicle: Vehicle, mission: Mission) -> Draws:
    """Move the draws from about the reference vehicle's lag, drag and delays to about its own."""
    drawn, usual = draw(mission), _reference()

    def moved(value: float, own: float, reference: float) -> float:
        return max(value + (own - reference), own / 4)

    return replace(
        drawn,
        rotor_lag=moved(drawn.rotor_lag, vehicle.rotors.lag, usual.rotors.lag),
        drag=moved(drawn.drag, vehicle.body.drag, usual.body.drag),
        command_delay=moved(drawn.command_delay, vehicle.autopilot.delay, usual.autopilot.delay),
        mocap_delay=moved(drawn.mocap_delay, vehicle.mocap.delay, usual.mocap.delay),
        servo_delay=moved(drawn.servo_delay, vehicle.arm.servo.delay, usual.arm.servo.delay),
    )
