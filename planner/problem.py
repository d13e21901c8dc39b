"""One optimisation problem, as the kernels see it."""

from typing import Annotated, NamedTuple

from arm.kinematics import Delta
from common.kernel import inlined
from common.lanes import WIDTH
from common.records import Array, Record, Table
from planner.critic_cost import CompiledCritic
from planner.envelope import Hull, Sphere
from planner.solids import Solid
from planner.tasks.task import Task


class Bounds(Record):
    speed: float
    thrust_min: float
    thrust_max: float
    tilt_rate: float
    arm_speed: float


class Weights(Record):
    """The cost is in seconds: duration, plus effort, plus the squares of weighted residuals."""

    effort: Annotated[Array, WIDTH]  # per integral of squared jerk, on each axis
    limit: float  # per relative excess
    distance: float  # per m of intrusion, or outside the arm's workspace


class Margins(Record):
    """Penalties give a little, so they start this far inside what the safety check demands."""

    limit: float  # relative
    arm_speed: float  # relative
    clearance: float  # m
    support: float  # m, for the gripper over what the object stands on
    workspace: float  # m; also leaves the controller room for corrections


class Setup(Record):
    boundary: Annotated[Array, 6, WIDTH]  # see `spline.fit`
    segments: int
    samples: int  # in each segment
    limits: Bounds
    weights: Weights
    margins: Margins
    delta: Delta
    # The solver holds yaw at its final value. The safety check follows the real turn.
    cos_yaw: float
    sin_yaw: float
    reach: float  # no solid farther than this from the body origin can be too close
    hull: Hull
    turn_until: int  # the knot at which yaw has its final value
    carry_from: int  # the segments in which the last sphere counts
    carry_until: int
    kept_knot: int  # only the part up to `kept_after` seconds past this knot will be flown
    kept_after: float


NO_CRITIC = CompiledCritic.table(0)


class Problem(NamedTuple):
    setup: Setup
    spheres: Table[Sphere]
    solids: Table[Solid]
    tasks: Table[Task]
    nearby: Array  # the solids that the solver looks at; the safety check looks at all
    critics: Table[CompiledCritic] = NO_CRITIC  # with one, it is the task's cost


@inlined
def sphere_count(setup: Setup, spheres: Table[Sphere], segment: int) -> int:
    return len(spheres) - (not setup.carry_from <= segment < setup.carry_until)
