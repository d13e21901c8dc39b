"""Yaw is not optimised: it turns smoothly to its final value by a window's first step."""

from common.kernel import kernel
from common.lanes import lane, splat
from common.records import Array
from planner.motion import POWERS, YAW
from planner.problem import Setup
from planner.spline import quintic_tail


@kernel
def write_yaw(setup: Setup, durations: Array, coefficients: Array) -> None:
    first, rate, last = setup.boundary[0, YAW], setup.boundary[1, YAW], setup.boundary[3, YAW]
    turning = 0.0
    for segment in range(setup.turn_until):
        turning += durations[segment]
    zero = splat(0.0)
    c3, c4, c5 = quintic_tail(turning, splat(last - first), splat(rate), zero, zero, zero)
    turn = (first, rate, 0.0, lane(c3, 0), lane(c4, 0), lane(c5, 0))
    begins = 0.0
    for segment in range(len(durations)):
        yaw = coefficients[segment, :, YAW]
        for power in range(POWERS):
            yaw[power] = turn[power] if segment < setup.turn_until else last * (power == 0)
        for done in range(POWERS - 1):  # move the polynomial's origin to the segment's beginning
            for power in range(POWERS - 2, done - 1, -1):
                yaw[power] += begins * yaw[power + 1]
        begins += durations[segment]
