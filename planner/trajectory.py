"""A planned whole-body trajectory, or the refusal to give one."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from common.kernel import kernel
from common.lanes import WIDTH
from common.records import Array
from common.rotations import flat_attitude, rotate
from common.vectors import GRAVITY, ZERO, Vec3, put, vec
from planner.motion import ARM, BODY, POWERS, YAW, locate

FORMAT = 1
GRIPPER_STEPS = "grasp", "place", "throw"
MOST_FLOWN_SEGMENTS, MOST_FLOWN_GRIPS = 255, 128  # that one flight has room for

_INSTANT = 1e-9  # s
# What differentiating each power so many times multiplies it by.
_FALLING = np.array([[math.perm(power, order) for power in range(POWERS)] for order in range(4)])


class StartState(NamedTuple):
    """A moving state to plan from. `arm` defaults to its rest position."""

    position: Vec3
    velocity: Vec3 = ZERO
    acceleration: Vec3 = ZERO
    arm: Vec3 | None = None
    arm_velocity: Vec3 = ZERO
    arm_acceleration: Vec3 = ZERO
    yaw: float = 0.0
    yaw_rate: float = 0.0


class Event(NamedTuple):
    kind: str  # the step's `do`
    t: float


class Samples(NamedTuple):
    """The trajectory at some times; each array's leading shape is theirs."""

    position: Array  # of the body, in the world
    velocity: Array
    acceleration: Array
    jerk: Array
    arm: Array  # the platform, in the delta frame
    arm_velocity: Array
    yaw: Array
    tool: Array  # in the world

    @property
    def speed(self) -> Array:
        return np.linalg.norm(self.velocity, axis=-1)

    @property
    def arm_speed(self) -> Array:
        return np.linalg.norm(self.arm_velocity, axis=-1)

    @property
    def thrust(self) -> Array:
        """The length of acceleration + g."""
        return np.linalg.norm(self._force, axis=-1)

    @property
    def tilt_rate(self) -> Array:
        return np.linalg.norm(np.cross(self._force, self.jerk), axis=-1) / self.thrust**2

    @property
    def _force(self) -> Array:
        return self.acceleration + np.array([0.0, 0.0, GRAVITY])


class Refused(RuntimeError):
    """Raised on an attempt to use a trajectory that the planner refused."""


@dataclass(frozen=True)
class Trajectory:
    """Test `ok` first: a refusal has a `reason` and no segments."""

    reason: str | None = None
    durations: Array = field(default_factory=lambda: np.zeros(0))
    # Laid out as `motion` says.
    coefficients: Array = field(default_factory=lambda: np.zeros((0, POWERS, WIDTH)))
    events: tuple[Event, ...] = ()
    tool_drop: float = 0.0
    cost: float = math.inf
    planning_ms: float = 0.0
    optimizer_calls: int = 0
    iterations: int = 0
    # Each window's whole solution, for a replan to resume from. Counting steps and cruises back
    # from the goal gives it a key that holds for the rest of the mission too.
    windows: dict[tuple[int, int], "Trajectory"] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return self.reason is None

    @property
    def duration(self) -> float:
        return float(self.durations.sum())

    @property
    def grips(self) -> int:
        return sum(event.kind in GRIPPER_STEPS for event in self.events)

    def __str__(self) -> str:
        if not self.ok:
            return f"refused: {self.reason}"
        events = "".join(f", {event.kind} at {event.t:.2f} s" for event in self.events)
        if len(self.events) > 4:
            events = f", {len(self.events)} steps"
        return f"{self.duration:.2f} s of flight{events}; planned in {self.planning_ms:.1f} ms"

    def sample(self, times: ArrayLike) -> Samples:
        """Evaluate at one time or an array of them. Times outside are clipped to the ends."""
        if not self.ok:
            raise Refused(self.reason)
        t = np.clip(times, 0.0, self.duration)
        begins = np.cumsum(self.durations) - self.durations
        segment = np.searchsorted(begins[1:], t, side="right")
        powers = (t - begins[segment])[..., None] ** np.arange(POWERS)
        p, v, a, j = (
            np.einsum(
                "...k,k,...ka->...a",
                powers[..., : POWERS - order],
                _FALLING[order, order:],
                self.coefficients[segment, order:],
            )
            for order in range(4)
        )
        hanging = p[..., ARM] - np.array([0.0, 0.0, self.tool_drop])
        _tilt_in_place(a.reshape(-1, WIDTH), p.reshape(-1, WIDTH), hanging.reshape(-1, 3))
        body = p[..., BODY], v[..., BODY], a[..., BODY], j[..., BODY]
        return Samples(*body, p[..., ARM], v[..., ARM], p[..., YAW], p[..., BODY] + hanging)

    def state_at(self, t: float) -> StartState:
        """Return the state from which a new plan would continue this one smoothly."""
        segment, t = locate(self.durations, 0, t)
        powers = np.arange(POWERS)
        p, v, a = (
            (
                _FALLING[order] * t ** np.maximum(powers - order, 0) @ self.coefficients[segment]
            ).tolist()
            for order in range(3)
        )
        body, arm = (vec(p), vec(v), vec(a)), (vec(p[ARM]), vec(v[ARM]), vec(a[ARM]))
        return StartState(*body, *arm, p[YAW], v[YAW])

    def until(self, t: float) -> "Trajectory":
        """Return the part up to a time, with its events."""
        segment, within = locate(self.durations, 0, t)
        durations = np.append(self.durations[:segment], [within] if within > _INSTANT else [])
        events = tuple(event for event in self.events if event.t <= t + _INSTANT)
        coefficients = self.coefficients[: len(durations)]
        return replace(self, durations=durations, coefficients=coefficients, events=events)

    def to_json(self) -> dict[str, Any]:
        """Return the trajectory format of docs/missions.md, as plain data."""
        axes = YAW + int(self.coefficients[:, :, YAW].any())
        return {
            "format": FORMAT,
            "ok": self.ok,
            **({} if self.ok else {"reason": self.reason}),
            "durations": self.durations.tolist(),
            "coefficients": self.coefficients[:, :, :axes].transpose(0, 2, 1).tolist(),
            "events": [event._asdict() for event in self.events],
            "planning_ms": self.planning_ms,
            "optimizer_calls": self.optimizer_calls,
            "iterations": self.iterations,
        }


def joined(parts: list[Trajectory]) -> Trajectory:
    """Return the trajectory that flies each part in turn."""
    if len(parts) == 1:
        return parts[0]
    events, began = [], 0.0
    for part in parts:
        events += [Event(kind, began + t) for kind, t in part.events]
        began += part.duration
    return Trajectory(
        durations=np.concatenate([part.durations for part in parts]),
        coefficients=np.concatenate([part.coefficients for part in parts]),
        events=tuple(events),
        tool_drop=parts[0].tool_drop,
        cost=sum(part.cost for part in parts),
    )


@kernel
def _tilt_in_place(accelerations: Array, positions: Array, offsets: Array) -> None:
    for i in range(len(offsets)):
        q_WB = flat_attitude(vec(accelerations[i]), positions[i, YAW])
        put(offsets[i], rotate(q_WB, vec(offsets[i])))
