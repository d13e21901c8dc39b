"""Works the gripper on cue, and notices when it holds nothing or too much."""

from arm.grip import Grip
from common.kernel import inlined
from common.records import Record
from common.vectors import GRAVITY, clamp, norm, vec
from estimation.observers import Disturbances
from flight.reference import Reference
from flight.signals import TICK_PERIOD

# How long a sign must last. Fingers bounce, and a fast grasp jolts the vehicle.
_EMPTY_TIME, _STRAIN_TIME = 0.1, 0.12  # s
# Chosen in simulation, to pass the heaviest payload at 2 m/s.
_HELD_BACK = 0.1  # m from the reference
_PULL = 0.25 * GRAVITY  # m/s2 across the thrust axis
_WEIGHING_TIME = 0.5  # s from the command to close, by which an object hangs with all its weight
_SAG = 0.1  # 1/s; after that, a thrust scale that falls no faster than this is the battery's doing


class Gripping(Record):
    closed: bool
    since: float  # when it was last told to move
    next_grip: int  # of the reference's
    unladen_scale: float  # the thrust scale before the gripper closed, and its slow drift since
    empty_for: float  # s
    strained_for: float


@inlined
def follow_cues(gripping: Gripping, reference: Reference, now: float, thrust_scale: float) -> None:
    grip = gripping.next_grip
    if grip < reference.grips and now - reference.begins >= reference.grip_at[grip]:
        gripping.closed, gripping.next_grip = reference.grip_closes[grip] > 0.0, grip + 1
        gripping.unladen_scale, gripping.since = thrust_scale, now


@inlined
def feel(
    gripping: Gripping,
    now: float,
    grip: int,
    disturbances: Disturbances,
    off_course: float,
    max_load: float,
) -> tuple[bool, bool]:
    """Return whether the grasp has missed, and whether it has snagged. Either opens the gripper.

    `max_load` is the most that an object may weigh, as a share of the vehicle's weight.
    """
    if gripping.closed and now - gripping.since > _WEIGHING_TIME:
        sag = gripping.unladen_scale - disturbances.thrust_scale
        gripping.unladen_scale -= clamp(sag, -_SAG * TICK_PERIOD, _SAG * TICK_PERIOD)
    load = gripping.unladen_scale / disturbances.thrust_scale - 1.0
    held_back = off_course > _HELD_BACK or norm(vec(disturbances.force)) > _PULL
    empty = gripping.closed and grip == Grip.EMPTY
    # What is caught drags on the fingers before they have settled, and the vehicle is sinking.
    too_heavy = load > max_load and grip in (Grip.MOVING, Grip.HELD)
    strained = gripping.closed and (too_heavy or (held_back and grip == Grip.HELD))
    strain = TICK_PERIOD * clamp(load / max_load, 1.0, 2.0)
    gripping.empty_for = gripping.empty_for + TICK_PERIOD if empty else 0.0
    gripping.strained_for = gripping.strained_for + strain if strained else 0.0
    missed, snagged = gripping.empty_for > _EMPTY_TIME, gripping.strained_for > _STRAIN_TIME
    if missed or snagged:
        gripping.closed = False
    return missed, snagged
