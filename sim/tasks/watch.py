"""What is recorded of one mission step while it is flown."""

from common.records import Record
from common.vectors import Stored3


class Watch(Record):
    kind: int  # as `planner.tasks.task.Kind`
    object: int  # its row of `Plant.objects`
    point: Stored3  # a via's point, a place's or bin's, or a gate's centre
    extent: Stored3  # what else the kind needs: see its module
    done: bool
    # A grasp
    resting_height: float
    contact: bool
    contact_speed: float  # the body's, horizontally
    last_held: float
    # A release
    released_at: float  # 0 until then
    dropped: bool  # it was out of the fingers before that
    released_well: bool
    entered: bool
