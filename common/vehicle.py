"""The vehicle description. `vehicle.toml` beside this file documents each key."""

import math
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from common.errors import InputError
from common.settings import Extents, NonNegative, Positive, Settings, read_settings
from common.vectors import GRAVITY, Vec3

REFERENCE_VEHICLE = Path(__file__).with_name("vehicle.toml")
QUADRANTS = ((1, 1), (-1, 1), (-1, -1), (1, -1))  # signs of x and y, for rotors and feet

_USABLE_THRUST = 0.85  # the rest is left for steering and for correcting errors

# Bounded, so that a time given in milliseconds is caught. The filter keeps no longer a history.
Delay = Annotated[float, Meta(ge=0, le=0.06)]
Lag = Annotated[float, Meta(gt=0, le=0.5)]


class Body(Settings, frozen=True):
    mass: Positive
    inertia: Extents
    radius: Positive
    half_height: Positive
    foot: Vec3
    drag: NonNegative

    def __post_init__(self) -> None:
        if self.foot[2] > -self.half_height:
            raise InputError(
                f"body.foot is {list(self.foot)}; expected below the frame, at a negative height"
            )

    @property
    def feet(self) -> list[Vec3]:
        return [(x * self.foot[0], y * self.foot[1], self.foot[2]) for x, y in QUADRANTS]


class Rotors(Settings, frozen=True):
    position: tuple[Positive, Positive]
    max_thrust: Positive
    yaw_torque: Positive
    lag: Lag


class Autopilot(Settings, frozen=True):
    rate_p: Extents
    rate_i: tuple[NonNegative, NonNegative, NonNegative]
    rate_d: tuple[NonNegative, NonNegative, NonNegative]
    delay: Delay


class Servo(Settings, frozen=True):
    stall_torque: Positive
    free_speed: Positive
    stiffness: Positive
    inertia: Positive
    delay: Delay

    @property
    def damping(self) -> float:
        """The back-EMF that takes the torque from stall to none at free speed, in N m s/rad."""
        return self.stall_torque / self.free_speed


class Arm(Settings, frozen=True):
    base_radius: Positive
    platform_radius: Positive
    upper_arm: Positive
    rod: Positive
    mount: NonNegative
    leg_deg: Vec3
    joint_range_deg: tuple[float, float]
    rest: Vec3
    stow_height: float
    max_sweep: Positive
    upper_arm_mass: Positive
    servo: Servo

    def __post_init__(self) -> None:
        low, high = self.joint_range_deg
        if not -90 <= low < high <= 135:
            raise InputError(
                f"arm.joint_range_deg is [{low:g}, {high:g}]; expected rising, within -90 to 135"
            )
        _check_surround("arm.leg_deg", self.leg_deg)
        for angle, too_far in ((low, False), (high, True)):
            elbow = self.base_radius - self.platform_radius
            elbow += self.upper_arm * math.cos(math.radians(angle))
            drop = -self.upper_arm * math.sin(math.radians(angle))
            for leg in map(math.radians, self.leg_deg):
                span = math.dist(self.rest, (elbow * math.cos(leg), elbow * math.sin(leg), drop))
                if (span > self.rod) == too_far:
                    raise InputError(
                        f"arm.rest is {list(self.rest)}, which the joints cannot reach; "
                        "move it, or check the arm's lengths"
                    )
        if not self.rest[2] < self.stow_height < 0:
            raise InputError(
                f"arm.stow_height is {self.stow_height:g}; expected between arm.rest's height and 0"
            )
        if math.hypot(*self.rest[:2]) >= self.max_sweep:
            raise InputError("arm.rest lies beyond arm.max_sweep; move it toward the axis")


class Gripper(Settings, frozen=True):
    mass: Positive
    tool: Positive
    finger_deg: Vec3
    hinge_radius: Positive
    finger_length: Positive
    finger_width: Positive
    finger_mass: Positive
    opening: Positive
    servo: Servo

    def __post_init__(self) -> None:
        _check_surround("gripper.finger_deg", self.finger_deg)
        spread = max(
            abs(self.opening + self.finger_width) / 2 - self.hinge_radius, self.hinge_radius
        )
        if spread >= self.finger_length - self.finger_width / 2:
            raise InputError(
                f"gripper.finger_length is {self.finger_length:g}, too short to open to "
                "gripper.opening and to close; check both, and gripper.hinge_radius"
            )
        if self.mass <= 3 * self.finger_mass:
            raise InputError(
                "gripper.mass is less than its fingers'; include them and the platform"
            )


class Mocap(Settings, frozen=True):
    offset: Vec3
    rotation_deg: Vec3
    delay: Delay
    position_noise: Positive
    angle_noise_deg: Positive


class Imu(Settings, frozen=True):
    accelerometer_noise: Positive
    gyro_noise: Positive


class Limits(Settings, frozen=True):
    speed: Positive
    thrust_min: Positive
    thrust_max: Positive
    tilt_rate: Positive
    arm_speed: Positive
    clearance: NonNegative


class Vehicle(Settings, frozen=True):
    max_payload: NonNegative
    body: Body
    rotors: Rotors
    autopilot: Autopilot
    arm: Arm
    gripper: Gripper
    mocap: Mocap
    imu: Imu
    limits: Limits

    def __post_init__(self) -> None:
        check_can_hover(self.limits.thrust_min, self.limits.thrust_max)
        if self.loaded_thrust_max < 1.1 * GRAVITY:
            raise InputError(
                f"rotors.max_thrust is {self.rotors.max_thrust:g} N, too little to manoeuvre with "
                "body.mass and max_payload; check all three (masses are in kg)"
            )
        if self.body.radius <= math.hypot(*self.rotors.position):
            raise InputError(
                f"body.radius is {self.body.radius:g}, which leaves rotors.position outside; "
                "measure it to the farthest propeller tip"
            )
        if self.body.mass <= 2 * (self.gripper.mass + 3 * self.arm.upper_arm_mass):
            raise InputError("body.mass is too small beside the arm's; give the whole vehicle's")

    @property
    def loaded_thrust_max(self) -> float:
        """The acceleration that the rotors can safely give with the heaviest payload."""
        return _USABLE_THRUST * 4 * self.rotors.max_thrust / (self.body.mass + self.max_payload)

    @property
    def tool_drop(self) -> float:
        """How far the tool point lies below the body origin, beyond the platform's own position."""
        return self.arm.mount + self.gripper.tool

    @property
    def torque_authority(self) -> Vec3:
        """Torque about each axis for a unit output of PX4's rate loop, in N m."""
        x, y = self.rotors.position
        thrust = 4 * self.rotors.max_thrust
        # PX4's allocator scales roll and pitch to 1/sqrt(2) a motor on a quadrotor, and yaw to 1.
        return thrust * y / math.sqrt(2), thrust * x / math.sqrt(2), thrust * self.rotors.yaw_torque


def load_vehicle(path: str | Path | None = None) -> Vehicle:
    """Read a vehicle file, by default the reference vehicle's."""
    return read_settings(path or REFERENCE_VEHICLE, Vehicle)


def check_can_hover(thrust_min: float, thrust_max: float) -> None:
    if thrust_min > 0.95 * GRAVITY:
        raise InputError(f"limits.thrust_min is {thrust_min:g}; to descend, keep it under 9.3 m/s2")
    if thrust_max < 1.05 * GRAVITY:
        raise InputError(f"limits.thrust_max is {thrust_max:g}; to climb, keep it over 10.4 m/s2")


def _check_surround(key: str, bearings_deg: Vec3) -> None:
    a, b, c = sorted(bearing % 360 for bearing in bearings_deg)
    if max(b - a, c - b, a + 360 - c) >= 180:
        raise InputError(f"{key} is {list(bearings_deg)}; expected degrees, under 180 apart")
