"""Which phase the flight is in. The transitions are a table, for tests and docs to walk."""

import math
from enum import IntEnum

import numpy as np

from common.kernel import inlined
from flight.signals import Request


class Phase(IntEnum):
    WAITING = 0  # a simulation that opens in the air has no estimate yet; no thrust
    HOVER = 1  # holding the end of the last trajectory, ready for another
    EXECUTE = 2
    HOLD = 3  # a trajectory was abandoned: stop, then stay
    DESCEND = 4  # stop, then sink until the floor bears the vehicle; needs no position
    PREFLIGHT = 5  # disarmed; where the service starts
    ARMING = 6
    SPOOL_UP = 7
    TAKEOFF = 8
    ABORT = 9  # stop, then wait for a landing to be planned
    LAND = 10
    DISARMING = 11
    PILOT = 12  # the pilot has control, or has used the kill switch
    FAILSAFE = 13  # the autopilot has control


class Event(IntEnum):
    """In order of severity. Of simultaneous events, the first that has a transition wins."""

    KILLED = 0
    PILOT_TOOK_OVER = 1
    AUTOPILOT_FAILSAFE = 2
    LINK_LOST = 3
    LOOP_STALLED = 4
    DISARMED = 5
    TOUCHED_DOWN = 6
    MOCAP_LOST = 7
    SNAGGED = 8
    GEOFENCE = 9
    SERVO_FAULT = 10
    LOOP_FAILED = 11
    RC_LOST = 12
    LOW_BATTERY = 13
    LAND_REQUESTED = 14
    TRACKING_LOST = 15
    GRASP_MISSED = 16
    HOLD_REQUESTED = 17
    ARMED = 18
    ESTIMATE_READY = 19
    TAKEOFF_RECEIVED = 20
    LANDING_RECEIVED = 21
    PLAN_RECEIVED = 22
    PLAN_FINISHED = 23
    TIME_UP = 24


SPOOL_TIME = 1.5  # s; PX4 takes 1 s over its own spool-up (COM_SPOOLUP_TIME)
TIME_LIMITS = {
    Phase.ARMING: 4.0,
    Phase.SPOOL_UP: SPOOL_TIME,
    Phase.ABORT: 15.0,  # long enough to restart the planner
    Phase.DESCEND: 25.0,
}

_UNDER_WAY = (Phase.TAKEOFF, Phase.HOVER, Phase.EXECUTE, Phase.HOLD)
_AIRBORNE = (*_UNDER_WAY, Phase.ABORT, Phase.LAND)
_STARTING = (Phase.ARMING, Phase.SPOOL_UP)
_ARMED = (Phase.SPOOL_UP, *_AIRBORNE, Phase.DESCEND, Phase.DISARMING)
_IN_CONTROL = (Phase.ARMING, *_ARMED)
_MUST_LAND = (
    Event.GEOFENCE,
    Event.SERVO_FAULT,
    Event.LOOP_FAILED,
    Event.RC_LOST,
    Event.LOW_BATTERY,
    Event.LAND_REQUESTED,
)

# In any of these phases, any of these events leads to this phase.
RULES: tuple[tuple[tuple[Phase, ...], tuple[Event, ...], Phase], ...] = (
    # An ordinary flight.
    ((Phase.PREFLIGHT,), (Event.TAKEOFF_RECEIVED,), Phase.ARMING),
    ((Phase.ARMING,), (Event.ARMED,), Phase.SPOOL_UP),
    ((Phase.SPOOL_UP,), (Event.TIME_UP,), Phase.TAKEOFF),
    ((Phase.WAITING,), (Event.ESTIMATE_READY,), Phase.HOVER),
    ((Phase.TAKEOFF, Phase.EXECUTE), (Event.PLAN_FINISHED,), Phase.HOVER),
    ((Phase.HOVER, Phase.EXECUTE, Phase.HOLD), (Event.PLAN_RECEIVED,), Phase.EXECUTE),
    ((Phase.HOVER, Phase.ABORT), (Event.LANDING_RECEIVED,), Phase.LAND),
    ((Phase.LAND,), (Event.PLAN_FINISHED,), Phase.DESCEND),
    ((Phase.DESCEND,), (Event.TOUCHED_DOWN,), Phase.DISARMING),
    ((*_ARMED, Phase.PILOT, Phase.FAILSAFE), (Event.DISARMED,), Phase.PREFLIGHT),
    # Stopping.
    ((*_UNDER_WAY, Phase.LAND), (Event.HOLD_REQUESTED,), Phase.HOLD),
    ((Phase.HOVER, Phase.EXECUTE, Phase.HOLD), (Event.TRACKING_LOST,), Phase.HOLD),
    ((Phase.EXECUTE,), (Event.GRASP_MISSED,), Phase.HOLD),
    (_UNDER_WAY, (Event.SNAGGED, *_MUST_LAND), Phase.ABORT),
    ((Phase.ABORT, Phase.LAND), (Event.TRACKING_LOST,), Phase.ABORT),
    (_AIRBORNE, (Event.MOCAP_LOST,), Phase.DESCEND),
    ((Phase.TAKEOFF,), (Event.TRACKING_LOST,), Phase.DESCEND),
    ((Phase.ABORT,), (Event.TIME_UP,), Phase.DESCEND),
    (_STARTING, (Event.MOCAP_LOST, *_MUST_LAND, Event.HOLD_REQUESTED), Phase.DISARMING),
    ((Phase.ARMING,), (Event.TIME_UP,), Phase.DISARMING),
    # Giving up control. Only disarming leads back.
    (
        (Phase.PREFLIGHT, *_IN_CONTROL, Phase.FAILSAFE),
        (Event.KILLED, Event.PILOT_TOOK_OVER),
        Phase.PILOT,
    ),
    (_IN_CONTROL, (Event.AUTOPILOT_FAILSAFE, Event.LINK_LOST, Event.LOOP_STALLED), Phase.FAILSAFE),
    ((Phase.PREFLIGHT,), (Event.AUTOPILOT_FAILSAFE, Event.ARMED), Phase.FAILSAFE),
    ((Phase.DESCEND,), (Event.TIME_UP,), Phase.FAILSAFE),
)
TRANSITIONS = {
    (phase, event): target
    for phases, events, target in RULES
    for phase in phases
    for event in events
}
REQUESTS = {
    **dict.fromkeys(Phase, Request.SILENT),
    **dict.fromkeys(_ARMED, Request.FLY),
    Phase.ARMING: Request.ARM,
    Phase.DISARMING: Request.DISARM,
}

NO_EVENT = -1
_NEXT = np.array([[TRANSITIONS.get((phase, event), -1) for event in Event] for phase in Phase])
_TIME_LIMITS = np.array([TIME_LIMITS.get(phase, math.inf) for phase in Phase])
_REQUESTS = np.array([REQUESTS[phase] for phase in Phase])


@inlined
def next_phase(phase: int, events: tuple[bool, ...]) -> tuple[int, int]:
    """Given whether each Event holds, return the next phase and its cause, or NO_EVENT."""
    for event in range(len(events)):
        if events[event] and _NEXT[phase, event] >= 0:
            return _NEXT[phase, event], event
    return phase, NO_EVENT


@inlined
def time_limit(phase: int) -> float:
    return _TIME_LIMITS[phase]


@inlined
def request_in(phase: int) -> int:
    return _REQUESTS[phase]
