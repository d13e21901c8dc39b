"""Turns what the tick senses into the supervisor's events, and acts on each change of phase."""

import math

from common.kernel import inlined, kernel
from common.rotations import quat, rotate, yaw_of
from common.vectors import GRAVITY, UP, ZERO, norm, put, sub, vec
from estimation.filter import Estimate
from flight.grip import feel
from flight.reference import (
    Purpose,
    Reference,
    copy_reference,
    first_grip_to_come,
    into_fence,
    is_well_formed,
    setpoint_at,
    take_next_stop,
    time_left,
    write_stop,
)
from flight.signals import TICK_PERIOD, Authority, Inputs
from flight.state import Parameters, State
from flight.supervisor import SPOOL_TIME, Event, Phase, next_phase, time_limit

MOCAP_TIMEOUT = 0.4  # s; the IMU alone drifts a centimetre or two in this time
LINK_TIMEOUT = 0.2
BRAKING = 0.4 * GRAVITY
SINK_RATE = 0.5  # m/s

_STALL = 0.25  # s between ticks; PX4 takes over at 0.3 s
_TRACKING_LIMIT = 0.3  # m from the reference
_BORNE = 0.2 * GRAVITY  # more lift than ground effect or a dropped payload can explain
_BORNE_TIME = 0.1  # s
_LEVEL = math.cos(math.radians(20))
_STILL = 0.15  # m/s
_FRESH_POSE = 0.05  # s


@kernel
def supervise(parameters: Parameters, state: State, inputs: Inputs, plan: Reference) -> None:
    now, estimate, reference = inputs.now, state.estimate, state.reference
    autopilot, servos, p_WB = inputs.autopilot, inputs.servos, vec(estimate.p_WB)
    # Early enough for the feed-forward, which looks ahead.
    lead = 0.0 if state.phase == Phase.EXECUTE else _look_ahead(parameters)
    waiting = plan.serial != state.last_serial and state.phase != Phase.WAITING
    due = waiting and now + lead >= plan.begins
    cancelled = waiting and (inputs.hold or inputs.land) and plan.purpose != Purpose.LANDING
    offered = due and is_well_formed(plan) and _distance(plan, now, estimate) < _TRACKING_LIMIT

    off_course = _distance(reference, now, estimate) if reference.segments > 0 else 0.0
    missed = snagged = False
    if is_steering(state.phase):
        missed, snagged = feel(
            state.gripping, now, servos.grip, state.disturbances, off_course, parameters.max_load
        )
    if snagged:
        state.cruise_scale = state.disturbances.thrust_scale = state.gripping.unladen_scale
    linked = autopilot.silence < LINK_TIMEOUT and now - state.last_imu < LINK_TIMEOUT
    located = estimate.ready and now - state.last_pose <= MOCAP_TIMEOUT
    battery_low = autopilot.battery_used > 1.0 - parameters.battery_reserve
    disarmed = linked and autopilot.authority == Authority.DISARMED
    grounded = servos.fault or autopilot.rc_lost or battery_low or inputs.hold or inputs.land
    fit = disarmed and located and not grounded
    events = (
        linked and autopilot.authority == Authority.KILLED,
        linked and autopilot.authority == Authority.PILOT,
        linked and autopilot.authority == Authority.FAILSAFE,
        not linked,
        now - state.last_tick > _STALL,
        disarmed,
        _has_touched_down(state, now, now - state.last_pose < _FRESH_POSE),
        not located,
        snagged,
        into_fence(reference, p_WB, 0.0) != p_WB,
        servos.fault,
        inputs.relieved,
        autopilot.rc_lost,
        battery_low,
        inputs.land,
        not off_course < _TRACKING_LIMIT,
        missed,
        inputs.hold,
        linked and autopilot.authority == Authority.OFFBOARD,
        estimate.ready,
        offered and plan.purpose == Purpose.TAKEOFF and fit,
        offered and plan.purpose == Purpose.LANDING,
        offered and plan.purpose in (Purpose.MANOEUVRE, Purpose.TRANSIT),
        time_left(reference, now) <= 0.0,
        now - state.since >= time_limit(state.phase),
    )
    state.arm_failed = servos.fault or (state.arm_failed and state.phase != Phase.PREFLIGHT)
    phase, cause = next_phase(state.phase, events)
    accepted = cause in (Event.TAKEOFF_RECEIVED, Event.LANDING_RECEIVED, Event.PLAN_RECEIVED)
    if due or cancelled:
        state.last_serial = plan.serial
        state.dropped_serial = state.dropped_serial if accepted else plan.serial
    if accepted:
        copy_reference(plan, reference)
        state.gripping.next_grip = first_grip_to_come(reference, now)
    elif phase != state.phase or cause == Event.TRACKING_LOST:
        # A vehicle that is dragged off stops anew, as the way back has never been checked.
        _enter(parameters, state, phase, inputs, off_course < _TRACKING_LIMIT)
    if phase != state.phase:
        state.phase, state.cause, state.since = phase, cause, now


@inlined
def is_steering(phase: int) -> bool:
    return phase in (
        Phase.SPOOL_UP,
        Phase.TAKEOFF,
        Phase.HOVER,
        Phase.EXECUTE,
        Phase.HOLD,
        Phase.ABORT,
        Phase.LAND,
        Phase.DESCEND,
    )


@inlined
def is_sinking(state: State, now: float) -> bool:
    return state.phase == Phase.DESCEND and time_left(state.reference, now) <= 0.0


@inlined
def _enter(
    parameters: Parameters, state: State, phase: int, inputs: Inputs, on_course: bool
) -> None:
    now, reference, estimate = inputs.now, state.reference, state.estimate
    at_rest = on_course and time_left(reference, now) <= 0.0
    if phase == Phase.SPOOL_UP:
        reference.begins = now + SPOOL_TIME
    elif not is_steering(phase):
        # The next flight learns its thrust afresh, and the floor has spoilt this one's.
        state.cruise_scale = state.disturbances.thrust_scale = 1.0
        state.disturbances.thrust = state.control.thrust = GRAVITY
        put(state.disturbances.force, ZERO)
        reference.grips = 0
    elif phase == Phase.TAKEOFF or (state.phase != Phase.WAITING and at_rest):
        return
    elif on_course and reference.stops > 0:
        will_sink = phase == Phase.DESCEND or inputs.unattended
        take_next_stop(reference, now + _look_ahead(parameters), will_sink)
    else:
        e = vec(parameters.rest) if state.phase == Phase.WAITING else setpoint_at(reference, now).e
        p, v, yaw = vec(estimate.p_WB), vec(estimate.v_WB), yaw_of(quat(estimate.q_WB))
        write_stop(reference, now, p, v, e, yaw, BRAKING)


@inlined
def _has_touched_down(state: State, now: float, located: bool) -> bool:
    """The floor shows as lift that the rotors do not give, in a level vehicle that has stopped.

    Without motion capture the velocity has drifted, and says only that the sinking has slowed.
    """
    estimate, sinking = state.estimate, is_sinking(state, now)
    unexplained = estimate.a_WB[2] + GRAVITY - state.cruise_scale * state.disturbances.thrust
    level = rotate(quat(estimate.q_WB), UP)[2] > _LEVEL
    stopped = norm(vec(estimate.v_WB)) < _STILL if located else estimate.v_WB[2] > -0.8 * SINK_RATE
    if sinking and unexplained > _BORNE and level and stopped:
        state.borne_for += TICK_PERIOD
    else:  # not back to zero, since a frame on the floor shakes its accelerometer
        state.borne_for = max(state.borne_for - TICK_PERIOD, 0.0)
    return sinking and state.borne_for > _BORNE_TIME


@inlined
def _look_ahead(parameters: Parameters) -> float:
    gains = parameters.gains
    return gains.delay + gains.rate_lag[0] + gains.stencil


@inlined
def _distance(reference: Reference, now: float, estimate: Estimate) -> float:
    return norm(sub(setpoint_at(reference, now).p, vec(estimate.p_WB)))
