"""What a bundle was trained for, as values, and whether that still describes the present."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from common.errors import InputError
from common.vehicle import Vehicle
from planner import features, tuning
from planner.tasks import gate, grasp, throw

Fingerprint = dict[str, list[float]]

# By the first prefix that matches: how far a recalibration may move a value, as a share of it and
# beyond that in its own unit. The models see nothing of what is not listed.
_TOLERANCES = {
    "features": (0.0, 0.0),
    "costs": (1e-9, 0.0),
    "body.mass": (0.15, 0.0),
    "body.inertia": (0.3, 0.0),
    "body.drag": (1.0, 0.1),
    "body": (0.1, 0.0),
    "rotors.max_thrust": (0.25, 0.0),
    "rotors.lag": (0.0, 0.02),
    "rotors.position": (0.1, 0.0),
    "autopilot.delay": (0.0, 0.015),
    "arm.leg_deg": (0.0, 3.0),
    "arm.joint_range_deg": (0.0, 5.0),
    "arm.servo.delay": (0.0, 0.01),
    "arm.servo": (0.35, 0.0),
    "arm.upper_arm_mass": (1.0, 0.0),
    "arm": (0.03, 0.004),
    "gripper.finger_deg": (0.0, 5.0),
    "gripper.servo.delay": (0.0, 0.01),
    "gripper.servo": (0.35, 0.0),
    "gripper.mass": (0.3, 0.0),
    "gripper.finger_mass": (1.0, 0.0),
    "gripper": (0.03, 0.003),
}


def fingerprint(vehicle: Vehicle) -> Fingerprint:
    costs = {"weights": tuning.WEIGHTS, "margins": tuning.MARGINS, "grasp": grasp.WEIGHTS}
    costs |= {"sturdy_grasp": grasp.STURDY, "throw": throw.WEIGHTS, "gate": gate.WEIGHTS}
    values = dict(_flattened(msgspec.to_builtins(vehicle), ""))
    values |= _flattened(costs, "costs.")
    values |= {"costs.critic": [tuning.CRITIC_WEIGHT], "features.version": [features.VERSION]}
    return {key: value for key, value in values.items() if _tolerance(key)}


def check_fingerprint(trained: Fingerprint, vehicle: Vehicle) -> None:
    """Raise an InputError naming the first value that differs by more than a recalibration."""
    for key, now in fingerprint(vehicle).items():
        then = trained.get(key, now)  # a key that is newer than the bundle cannot have mattered
        share, allowance = _tolerance(key) or (0.0, 0.0)
        if len(then) != len(now) or any(
            abs(new - old) > share * abs(old) + allowance
            for new, old in zip(now, then, strict=True)
        ):
            subject = "planner" if key.startswith(("costs", "features")) else "vehicle"
            raise InputError(
                f"trained for another {subject}: {key} was {_text(then)} and is {_text(now)}; "
                "make a bundle for this one with `training run`, or use --method heuristic"
            )


def _flattened(table: dict[str, Any], prefix: str) -> Iterator[tuple[str, list[float]]]:
    for key, value in table.items():
        if isinstance(value, np.record):
            value = {name: value[name] for name in value.dtype.names or ()}
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        elif not isinstance(value, str):
            yield prefix + key, np.ravel(value).astype(float).tolist()


def _tolerance(key: str) -> tuple[float, float] | None:
    return next((value for prefix, value in _TOLERANCES.items() if key.startswith(prefix)), None)


def _text(values: list[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)
