"""Which phase the flight is in. The transitions are a table, for tests and docs to walk."""

from enum import IntEnum

import numpy as np

from common.kernel import inlined


class Phase(IntEnum):
    WAITING = 0  # no estimate yet; no thrust
    HOVER = 1  # holding the end of the last trajectory, ready for another
    EXECUTE = 2
    HOLD = 3  # a trajectory was abandoned: brake, then stay
    DESCEND = 4  # no position: level off and sink


class Event(IntEnum):
    """In order of severity. Of simultaneous events, the first that has a transition wins."""

    MOCAP_LOST = 0
    TRACKING_LOST = 1
    HOLD_REQUESTED = 2
    ESTIMATE_READY = 3
    PLAN_RECEIVED = 4
    PLAN_FINISHED = 5


TRANSITIONS = {
    (Phase.WAITING, Event.ESTIMATE_READY): Phase.HOVER,
    (Phase.HOVER, Event.MOCAP_LOST): Phase.DESCEND,
    (Phase.HOVER, Event.HOLD_REQUESTED): Phase.HOLD,
    (Phase.HOVER, Event.PLAN_RECEIVED): Phase.EXECUTE,
    (Phase.EXECUTE, Event.MOCAP_LOST): Phase.DESCEND,
    (Phase.EXECUTE, Event.TRACKING_LOST): Phase.HOLD,
    (Phase.EXECUTE, Event.HOLD_REQUESTED): Phase.HOLD,
    (Phase.EXECUTE, Event.PLAN_RECEIVED): Phase.EXECUTE,
    (Phase.EXECUTE, Event.PLAN_FINISHED): Phase.HOVER,
    (Phase.HOLD, Event.MOCAP_LOST): Phase.DESCEND,
    (Phase.HOLD, Event.HOLD_REQUESTED): Phase.HOLD,
    (Phase.HOLD, Event.PLAN_RECEIVED): Phase.EXECUTE,
}

NO_EVENT = -1
_NEXT = np.array([[TRANSITIONS.get((phase, event), -1) for event in Event] for phase in Phase])


@inlined
def next_phase(phase: int, events: tuple[bool, ...]) -> tuple[int, int]:
    """Given whether each Event holds, return the next phase and its cause, or NO_EVENT."""
    for event in range(len(events)):
        if events[event] and _NEXT[phase, event] >= 0:
            return _NEXT[phase, event], event
    return phase, NO_EVENT
