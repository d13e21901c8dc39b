"""What the critic sees of a task. Training and flight both compute it here, and nowhere else.

At each of TIMES there is a descriptor of 15 numbers, all along the task's heading, across it and
up: the tool's offset from the task point, the body's velocity and acceleration, and the platform's
position and velocity. Then come the task's time as a share of the whole, the tool's distance from
the task point, and the object's traits.
"""

import math

from common.kernel import inlined, kernel
from common.records import Array, Table
from common.rotations import turned
from common.vectors import ZERO, add, add_scaled, dot, put, vec
from planner.motion import Motion
from planner.rows import Row, extend_row, extend_row_by_time
from planner.tasks.task import TRAITS, Task, elapsed, offset_slope, probe

VERSION = 2  # raise it with any change of meaning: bundles are refused across versions
TIMES = (-0.24, -0.12, -0.05, 0.0, 0.05, 0.12, 0.24)  # s from the task
DESCRIPTOR = ("tool offset", "body velocity", "body acceleration", "arm position", "arm velocity")
TIMING = 15 * len(TIMES)
DISTANCE, FIRST_TRAIT = TIMING + 1, TIMING + 2
FEATURES = FIRST_TRAIT + TRAITS

_AT_KNOT = 15 * TIMES.index(0.0)
_ROUNDING = 0.002  # m; keeps the distance differentiable at zero


@kernel
def describe(task: Task, durations: Array, coefficients: Array, features: Array) -> None:
    cos, sin = task.cos_heading, task.sin_heading
    arm_cos, arm_sin = entry_direction(task)
    for index, offset in enumerate(TIMES):
        _, motion, tool = probe(task, durations, coefficients, offset)
        descriptor = features[15 * index :]
        put(descriptor, tool)
        put(descriptor[3:], turned(motion.v, cos, -sin))
        put(descriptor[6:], turned(motion.a, cos, -sin))
        put(descriptor[9:], turned(motion.e, arm_cos, -arm_sin))
        put(descriptor[12:], turned(motion.e_dot, arm_cos, -arm_sin))
    features[TIMING] = elapsed(durations, task.knot) / elapsed(durations, len(durations))
    miss = vec(features[_AT_KNOT:])
    features[DISTANCE] = math.sqrt(dot(miss, miss) + _ROUNDING**2)
    for trait in range(TRAITS):
        features[FIRST_TRAIT + trait] = task.traits[trait]


@inlined
def chain_features(
    task: Task,
    durations: Array,
    coefficients: Array,
    features: Array,
    slopes: Array,
    weight: float,
    rows: Table[Row],
    count: int,
) -> int:
    """Extend the last row, whose residual has `weight * slopes` as its slope in the features."""
    cos, sin = task.cos_heading, task.sin_heading
    arm_cos, arm_sin = entry_direction(task)
    for index, offset in enumerate(TIMES):
        at, motion, _ = probe(task, durations, coefficients, offset)
        by = slopes[15 * index :]
        by_tool = vec(by)
        if offset == 0.0:
            by_distance = slopes[DISTANCE] / features[DISTANCE]
            by_tool = add_scaled(by_tool, by_distance, vec(features[_AT_KNOT:]))
        tool = offset_slope(task, motion, by_tool)
        slope = Motion(
            tool.p,
            turned(vec(by[3:]), cos, sin),
            add(tool.a, turned(vec(by[6:]), cos, sin)),
            ZERO,
            add(tool.e, turned(vec(by[9:]), arm_cos, arm_sin)),
            turned(vec(by[12:]), arm_cos, arm_sin),
        )
        count = extend_row(rows, count, at, weight, slope)
    by_time = weight * slopes[TIMING] / elapsed(durations, len(durations))
    count = extend_row_by_time(rows, count, task.knot, by_time)
    return extend_row_by_time(rows, count, len(durations), -by_time * features[TIMING])


@inlined
def entry_direction(task: Task) -> tuple[float, float]:
    """Return the cosine and sine of the heading, as seen from the body."""
    cos, sin, _ = turned((task.cos_heading, task.sin_heading, 0.0), task.cos_yaw, -task.sin_yaw)
    return cos, sin
