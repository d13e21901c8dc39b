"""The trajectory being flown, in the fixed layout that the tick reads."""

import math
from typing import Annotated, NamedTuple

from arm.gripper import closing_time
from common.errors import InputError
from common.kernel import inlined, kernel
from common.lanes import WIDTH, lane, load, splat, store
from common.records import Array, Record
from common.vectors import ZERO, Vec3, norm, put, scale
from common.vehicle import Vehicle
from planner.mission import Mission
from planner.motion import POWERS, YAW, arm_of, body_of, derivatives, locate
from planner.trajectory import Refused, Trajectory

MAX_SEGMENTS = 128


class Reference(Record):
    serial: int  # the tick takes up a plan whose serial it has not seen; 0 is no plan
    begins: float  # s, on the tick's clock
    duration: float
    close_at: float  # s after it begins, when the gripper is told to close; infinite for never
    segments: int
    durations: Annotated[Array, MAX_SEGMENTS]
    coefficients: Annotated[Array, MAX_SEGMENTS, POWERS, WIDTH]


class Setpoint(NamedTuple):
    p: Vec3
    v: Vec3
    a: Vec3
    e: Vec3
    yaw: float


def build_reference(
    trajectory: Trajectory, mission: Mission, vehicle: Vehicle, begins: float, serial: int = 1
) -> Reference:
    if not trajectory.ok:
        raise Refused(trajectory.reason)
    segments = len(trajectory.durations)
    if segments > MAX_SEGMENTS:
        raise InputError(f"the flight has {segments} segments, over {MAX_SEGMENTS}; shorten it")
    reference = Reference.new(
        serial=serial,
        begins=begins,
        duration=trajectory.duration,
        close_at=math.inf,
        segments=segments,
    )
    reference.durations[:segments] = trajectory.durations
    reference.coefficients[:segments] = trajectory.coefficients
    for step, event in zip(mission.steps, trajectory.events, strict=True):
        item = mission.objects[mission.object_index(step.object)]
        reference.close_at = event.t - closing_time(vehicle.gripper, min(item.size[:2]))
    return reference


@kernel
def setpoint_at(reference: Reference, now: float) -> Setpoint:
    """Before it begins and after it ends, a reference holds its end."""
    t = min(max(now - reference.begins, 0.0), reference.duration)
    segment, t = locate(reference.durations[: reference.segments], 0, t)
    p, v, a, _, _ = derivatives(reference.coefficients, segment, t)
    return Setpoint(body_of(p), body_of(v), body_of(a), arm_of(p), lane(p, YAW))


@inlined
def copy_reference(source: Reference, target: Reference) -> None:
    target.serial, target.begins, target.duration = source.serial, source.begins, source.duration
    target.close_at, target.segments = source.close_at, source.segments
    for segment in range(source.segments):
        target.durations[segment] = source.durations[segment]
        for power in range(POWERS):
            store(
                target.coefficients, (segment, power), load(source.coefficients, (segment, power))
            )


@kernel
def write_stop(
    reference: Reference, now: float, p: Vec3, v: Vec3, e: Vec3, yaw: float, braking: float
) -> None:
    """Replace the reference with a straight stop whose deceleration peaks at `braking`."""
    T = max(1.5 * norm(v) / braking, 0.3)
    reference.begins, reference.duration, reference.close_at = now, T, math.inf
    reference.segments, reference.durations[0] = 1, T
    powers = (p, v, ZERO, scale(-1.0 / T**2, v), scale(0.5 / T**3, v), ZERO)
    for power in range(POWERS):
        store(reference.coefficients, (0, power), splat(0.0))
        put(reference.coefficients[0, power], powers[power])
    put(reference.coefficients[0, 0, 3:], e)
    reference.coefficients[0, 0, YAW] = yaw
