"""The trajectory being flown, in the fixed layout that the tick reads."""

import math
from enum import IntEnum
from typing import Annotated, NamedTuple

from arm.gripper import closing_time
from common.errors import InputError
from common.kernel import inlined, kernel
from common.lanes import WIDTH, lane, load, splat, store
from common.records import Array, Record
from common.vectors import Stored3, Vec3, add_scaled, clamp, norm, put, sub, vec
from common.vehicle import Vehicle
from planner.mission import Mission
from planner.motion import POWERS, YAW, arm_of, body_of, derivatives, locate
from planner.spline import quintic_tail
from planner.steps import GraspStep
from planner.trajectory import (
    GRIPPER_STEPS,
    MOST_FLOWN_GRIPS,
    MOST_FLOWN_SEGMENTS,
    Refused,
    Trajectory,
)

MAX_SEGMENTS = MOST_FLOWN_SEGMENTS + 1  # a stop needs one too
MAX_STOPS = 512

_LETTING_GO = 0.008  # s for the fingers to unload; measured in simulation
_PEAK_ACCELERATION = 5.8  # of a quintic from rest to rest, in distance / duration^2


class Purpose(IntEnum):
    MANOEUVRE = 0
    TAKEOFF = 1
    TRANSIT = 2
    LANDING = 3


class Reference(Record):
    serial: int  # the tick takes up a plan whose serial it has not seen; 0 is no plan
    purpose: int
    begins: float  # s, on the tick's clock. Other times count from here
    duration: float
    rate_step: Stored3  # rad/s; if not zero, the plan opens with an open-loop doublet this large
    parks_arm: bool  # the arm is stowed, except while a manoeuvre is under way
    fenced: bool
    fence_min: Stored3  # for the body's origin
    fence_max: Stored3
    grips: int  # how often the gripper is told to move
    grip_at: Annotated[Array, MOST_FLOWN_GRIPS]
    grip_closes: Annotated[Array, MOST_FLOWN_GRIPS]  # 1 to close, 0 to open
    segments: int
    durations: Annotated[Array, MAX_SEGMENTS]
    coefficients: Annotated[Array, MAX_SEGMENTS, POWERS, WIDTH]
    # Ways to leave the trajectory and come to rest that have passed the safety check, in order.
    stops: int
    stop_at: Annotated[Array, MAX_STOPS]
    stop_takes: Annotated[Array, MAX_STOPS]
    stop_over_floor: Annotated[Array, MAX_STOPS]  # 1 if nothing lies under its end
    stop_ends: Annotated[Array, MAX_STOPS, WIDTH]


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
    segments, grips = len(trajectory.durations), trajectory.grips
    if segments > MOST_FLOWN_SEGMENTS or grips > MOST_FLOWN_GRIPS:
        raise InputError(
            f"the flight has {segments} segments and {grips} grips, and the most are "
            f"{MOST_FLOWN_SEGMENTS} and {MOST_FLOWN_GRIPS}; shorten it"
        )
    reference = Reference.new(
        serial=serial, begins=begins, duration=trajectory.duration, grips=grips, segments=segments
    )
    reference.durations[:segments] = trajectory.durations
    reference.coefficients[:segments] = trajectory.coefficients
    pairs = zip(mission.steps, trajectory.events, strict=True)
    cues = [(step, event) for step, event in pairs if step.do in GRIPPER_STEPS]
    for grip, (step, event) in enumerate(cues):
        lead = vehicle.gripper.servo.delay + _LETTING_GO
        if isinstance(step, GraspStep):
            item = mission.objects[mission.object_index(step.object)]
            lead, reference.grip_closes[grip] = (
                closing_time(vehicle.gripper, min(item.size[:2])),
                1.0,
            )
        reference.grip_at[grip] = event.t - lead
    return reference


@kernel
def setpoint_at(reference: Reference, now: float) -> Setpoint:
    """Before it begins and after it ends, a reference holds its end."""
    t = min(max(now - reference.begins, 0.0), reference.duration)
    segment, t = locate(reference.durations[: reference.segments], 0, t)
    p, v, a, _, _ = derivatives(reference.coefficients, segment, t)
    return Setpoint(body_of(p), body_of(v), body_of(a), arm_of(p), lane(p, YAW))


@inlined
def first_grip_to_come(reference: Reference, now: float) -> int:
    """A replan repeats the mission's past, whose cues must not be given again."""
    grip = 0
    while grip < reference.grips and reference.begins + reference.grip_at[grip] < now - 0.1:
        grip += 1
    return grip


@inlined
def time_left(reference: Reference, now: float) -> float:
    return reference.begins + reference.duration - now


@kernel
def is_well_formed(plan: Reference) -> bool:
    """Return whether its counts fit its arrays, and every number that they cover is finite."""
    counts_fit = 0 <= plan.grips <= MOST_FLOWN_GRIPS and 0 <= plan.stops <= MAX_STOPS
    if not (counts_fit and 0 < plan.segments < MAX_SEGMENTS):
        return False
    times, lanes = plan.begins + plan.duration + norm(vec(plan.rate_step)), splat(0.0)
    for segment in range(plan.segments):
        times += plan.durations[segment]
        for power in range(POWERS):
            lanes = lanes + load(plan.coefficients, (segment, power))
    for stop in range(plan.stops):
        times += plan.stop_at[stop] + 1.0 / plan.stop_takes[stop]
        lanes = lanes + load(plan.stop_ends, (stop,))
    return math.isfinite(times + norm(body_of(lanes)) + norm(arm_of(lanes)) + lane(lanes, YAW))


@kernel
def copy_reference(source: Reference, target: Reference) -> None:
    target.serial, target.purpose = source.serial, source.purpose
    target.parks_arm, target.fenced = source.parks_arm, source.fenced
    target.begins, target.duration = source.begins, source.duration
    target.grips, target.segments, target.stops = source.grips, source.segments, source.stops
    put(target.rate_step, vec(source.rate_step))
    put(target.fence_min, vec(source.fence_min))
    put(target.fence_max, vec(source.fence_max))
    for grip in range(source.grips):
        target.grip_at[grip] = source.grip_at[grip]
        target.grip_closes[grip] = source.grip_closes[grip]
    for segment in range(source.segments):
        target.durations[segment] = source.durations[segment]
        for power in range(POWERS):
            store(
                target.coefficients, (segment, power), load(source.coefficients, (segment, power))
            )
    for stop in range(source.stops):
        target.stop_at[stop] = source.stop_at[stop]
        target.stop_takes[stop] = source.stop_takes[stop]
        target.stop_over_floor[stop] = source.stop_over_floor[stop]
        store(target.stop_ends, (stop,), load(source.stop_ends, (stop,)))


@inlined
def into_fence(reference: Reference, p: Vec3, inset: float) -> Vec3:
    """The floor is no part of the fence."""
    if not reference.fenced:
        return p
    low, high = reference.fence_min, reference.fence_max
    return (
        clamp(p[0], low[0] + inset, high[0] - inset),
        clamp(p[1], low[1] + inset, high[1] - inset),
        min(p[2], high[2] - inset),
    )


@kernel
def write_stop_segment(reference: Reference, stop: int, out: Array) -> tuple[int, float]:
    """Write a stop's coefficients to `out`. Return the segment that it leaves, and when."""
    segment, t = locate(reference.durations[: reference.segments], 0, reference.stop_at[stop])
    p, v, a, _, _ = derivatives(reference.coefficients, segment, t)
    way, zero = load(reference.stop_ends, (stop,)) - p, splat(0.0)
    c3, c4, c5 = quintic_tail(reference.stop_takes[stop], way, v, a, zero, zero)
    store(out, (0,), p)
    store(out, (1,), v)
    store(out, (2,), 0.5 * a)
    store(out, (3,), c3)
    store(out, (4,), c4)
    store(out, (5,), c5)
    return segment, t


@kernel
def take_next_stop(reference: Reference, soonest: float, over_floor: bool) -> None:
    """End the reference with its next stop, or if asked and able, its next over clear floor."""
    chosen = -1
    for stop in range(reference.stops):
        if reference.begins + reference.stop_at[stop] >= soonest:
            will_do = not over_floor or reference.stop_over_floor[stop] > 0.0
            if chosen < 0 or will_do:
                chosen = stop
            if will_do:
                break
    if chosen < 0:
        return
    spare = reference.coefficients[MAX_SEGMENTS - 1]
    segment, t = write_stop_segment(reference, chosen, spare)
    for power in range(POWERS):
        store(reference.coefficients, (segment + 1, power), load(spare, (power,)))
    leaves, takes = reference.stop_at[chosen], reference.stop_takes[chosen]
    reference.durations[segment], reference.durations[segment + 1] = t, takes
    reference.segments, reference.duration = segment + 2, leaves + takes
    while reference.grips > 0 and reference.grip_at[reference.grips - 1] > leaves:
        reference.grips -= 1
    # What is left is a checked stop in itself, and offers no other.
    reference.stops, reference.stop_at[0] = 1, -math.inf


@kernel
def write_stop(
    reference: Reference, now: float, p: Vec3, v: Vec3, e: Vec3, yaw: float, braking: float
) -> None:
    """Replace the reference with a stop inside the fence, whose deceleration peaks near `braking`.

    It is straight and unchecked: the last resort, for a vehicle that has left its trajectory.
    """
    T = max(1.5 * norm(v) / braking, 0.3)
    coasted = add_scaled(p, 0.5 * T, v)
    end = into_fence(reference, coasted, 0.15)
    T = max(T, math.sqrt(_PEAK_ACCELERATION * norm(sub(end, coasted)) / braking))
    reference.begins, reference.segments, reference.durations[0] = now, 1, T
    reference.duration, reference.grips = T, 0
    put(reference.rate_step, (0.0, 0.0, 0.0))
    line = reference.coefficients[0]
    for power in range(POWERS):
        store(line, (power,), splat(0.0))
    put(line[0], p)
    put(line[0, 3:], e)
    put(line[1], v)
    line[0, YAW] = yaw
    reference.stop_at[0], reference.stop_takes[0] = 0.0, T
    store(reference.stop_ends, (0,), load(line, (0,)))
    put(reference.stop_ends[0], end)
    write_stop_segment(reference, 0, line)
    reference.stops = 0
