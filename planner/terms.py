"""The limits that hold all along a trajectory. Each term returns its excess and that one's slope.

An excess is negative within the limit, and relative to it unless it is a distance. Lengths are
compared squared, so that hovering needs no special case and most samples need no square root.
"""

from arm.kinematics import Delta, workspace_excess
from common.kernel import inlined
from common.rotations import specific_thrust
from common.vectors import ZERO, Vec3, add_scaled, dot, scale
from planner.motion import Motion

Term = tuple[float, Motion]


@inlined
def overspeed(motion: Motion, limit: float) -> Term:
    excess, slope = _longer_than(motion.v, limit)
    return excess, Motion(ZERO, slope, ZERO, ZERO, ZERO, ZERO)


@inlined
def arm_overspeed(motion: Motion, limit: float) -> Term:
    excess, slope = _longer_than(motion.e_dot, limit)
    return excess, Motion(ZERO, ZERO, ZERO, ZERO, ZERO, slope)


@inlined
def thrust_out_of_range(motion: Motion, least: float, most: float) -> Term:
    force = specific_thrust(motion.a)
    excess, slope = _longer_than(force, most)
    if excess <= 0.0:
        surplus, slope = _longer_than(force, least)
        excess, slope = -surplus, scale(-1.0, slope)
    return excess, Motion(ZERO, ZERO, slope, ZERO, ZERO, ZERO)


@inlined
def tilting_too_fast(motion: Motion, limit: float) -> Term:
    """The thrust axis turns at the jerk across it, over the thrust."""
    force = specific_thrust(motion.a)
    per_force_squared = 1.0 / max(dot(force, force), 1e-6)
    along = dot(force, motion.j) * per_force_squared
    across = add_scaled(motion.j, -along, force)
    k = per_force_squared / limit**2
    ratio = k * dot(across, across)
    by_a = add_scaled(scale(-k * along, across), -ratio * per_force_squared, force)
    return 0.5 * (ratio - 1.0), Motion(ZERO, ZERO, by_a, scale(k, across), ZERO, ZERO)


@inlined
def outside_workspace(motion: Motion, delta: Delta, margin: float) -> Term:
    excess, outward = workspace_excess(delta, motion.e)
    return excess + margin, Motion(ZERO, ZERO, ZERO, ZERO, outward, ZERO)


@inlined
def _longer_than(v: Vec3, limit: float) -> tuple[float, Vec3]:
    k = 1.0 / limit**2
    return 0.5 * (k * dot(v, v) - 1.0), scale(k, v)
