"""One optimisation problem, as the kernels see it."""

from typing import Annotated, NamedTuple

from arm.kinematics import Delta
from common.lanes import WIDTH
from common.records import Array, Record, Table
from planner.critic_cost import CompiledCritic
from planner.envelope import Sphere
from planner.solids import Solid
from planner.tasks.grasp import Grasp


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
    carry_from: int  # the first segment in which the last sphere counts


NO_CRITIC = CompiledCritic.table(0)


class Problem(NamedTuple):
    setup: Setup
    spheres: Table[Sphere]
    solids: Table[Solid]
    grasps: Table[Grasp]
    critics: Table[CompiledCritic] = NO_CRITIC  # with one, it is the grasp's cost
