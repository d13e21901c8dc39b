"""The planner's cost written again in CasADi. Every weight and position is a parameter.

A segment's local variables `z` are its 36 coefficients and its duration.
"""

import math
from types import SimpleNamespace

import casadi as ca
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from common.vectors import GRAVITY
from planner.solids import Form
from planner.tasks import grasp as grasp_task
from planner.tasks.task import HALF_SPAN

UP = ca.DM([0, 0, 1])


def flatten(problem, stiffness):
    """Return the numbers in the order that `parameters` names them."""
    tables = (np.array([problem.setup]), problem.spheres, problem.solids, problem.tasks)
    return np.concatenate([*(structured_to_unstructured(t).ravel() for t in tables), [stiffness]])


def parameters(problem):
    """Return a vector of symbols, and the same symbols under the names that the records use."""
    vector = ca.SX.sym("scene", len(flatten(problem, 1.0)))
    symbols = iter(ca.vertsplit(vector))

    def named(dtype):
        if dtype.names:
            return SimpleNamespace(**{name: named(dtype[name]) for name in dtype.names})
        rows, columns = (*dtype.shape, 1, 1)[:2]
        return ca.blockcat([[next(symbols) for _ in range(columns)] for _ in range(rows)])

    setup, tables = named(problem.setup.dtype), (problem.spheres, problem.solids, problem.tasks)
    spheres, solids, (grasp,) = ([named(t.dtype) for _ in t] for t in tables)
    return vector, SimpleNamespace(
        setup=setup, spheres=spheres, solids=solids, grasp=grasp, stiffness=next(symbols)
    )


def fit(x, boundary, segments):
    """Return each segment's local variables, as columns."""
    times, first, last = ca.exp(x[-segments:]), boundary[:3, :6], boundary[3:, :6]
    free = ca.SX.sym("free", 2 * (segments - 1))

    def axis_coefficients(axis, rates):
        inner = [ca.vertcat(x[6 * k + axis], rates[2 * k : 2 * k + 2]) for k in range(segments - 1)]
        knots = [first[:, axis], *inner, last[:, axis]]
        return [_quintic(knots[k], knots[k + 1], times[k]) for k in range(segments)]

    axes = []
    for axis in range(6):
        pieces = enumerate(axis_coefficients(axis, free))
        effort = sum(ca.sumsqr(_jerk_modes(c.T, times[k])) for k, c in pieces)
        hessian, gradient = ca.hessian(effort, free)
        pull = ca.substitute(gradient, free, ca.SX.zeros(free.shape))
        axes.append(axis_coefficients(axis, -ca.ldl_solve(pull, *ca.ldl(hessian, False))))
    columns = (ca.vertcat(*(axis[k] for axis in axes), times[k]) for k in range(segments))
    return ca.cse(ca.horzcat(*columns))


def state_at(z, t):
    """Return body position to jerk, then the platform's position and velocity, in one vector."""
    c = _coefficients(z)
    p, v, a, j = (
        sum(math.perm(k, order) * t ** (k - order) * c[:, k] for k in range(order, 6))
        for order in range(4)
    )
    return ca.vertcat(p[:3], v[:3], a[:3], j[:3], p[3:], v[3:])


def limit_residuals(scene, state):
    _, v, a, j, e, e_dot = ca.vertsplit(state, 3)
    setup, force = scene.setup, a + GRAVITY * UP
    limits, margins, delta = setup.limits, setup.margins, setup.delta
    least = limits.thrust_min + 2 * margins.limit * (GRAVITY - limits.thrust_min)
    most = limits.thrust_max - 2 * margins.limit * (limits.thrust_max - GRAVITY)
    tilt_rate = ca.cross(force, j) / ca.sumsqr(force)
    relative = ca.vertcat(
        _excess(v, (1 - margins.limit) * limits.speed),
        _excess(tilt_rate, (1 - margins.limit) * limits.tilt_rate),
        _excess(e_dot, (1 - margins.arm_speed) * limits.arm_speed),
        ca.fmax(_excess(force, most), -_excess(force, least)),
    )
    outside = ca.vertcat(
        e[2] - delta.ceiling,
        _length(e[:2]) - delta.max_sweep,
        *(delta.rod - _length(e - delta.raised_elbow[leg, :].T) for leg in range(3)),
        *(_length(e - delta.lowered_elbow[leg, :].T) - delta.rod for leg in range(3)),
    )
    workspace = setup.weights.distance * (ca.mmax(outside) + margins.workspace)
    return scene.stiffness * ca.fmax(ca.vertcat(setup.weights.limit * relative, workspace), 0)


def in_reach(scene, state, solid, form):
    return _distance(solid, form, state[:3]) < scene.setup.reach + scene.setup.margins.clearance


def clearance_residuals(scene, state, carrying, solid, form):
    setup, margins, intrusions = scene.setup, scene.setup.margins, []
    for sphere in scene.spheres:
        p_W = _in_world(setup, state, sphere.offset + sphere.follows_arm * state[12:15])
        margin = ca.if_else(sphere.follows_arm, margins.support, margins.clearance)
        needed = ca.if_else(
            solid.support_until > 0,  # a grasp's support is one throughout
            sphere.keep_out_of_support + margin,
            sphere.keep_out + margins.clearance,
        )
        intrusions.append(ca.fmax(needed - _distance(solid, form, p_W), 0))
    intrusions[-1] *= carrying
    return ca.cse(scene.stiffness * setup.weights.distance * ca.vertcat(*intrusions))


def effort_residuals(scene, z):
    modes = _jerk_modes(_coefficients(z), z[-1])
    return ca.vec(ca.repmat(ca.sqrt(scene.setup.weights.effort[:6]), 1, 3) * modes)


def grasp_residuals(scene, local, knot):
    grasp, weights = scene.grasp, scene.grasp.weights

    def state(offset):
        """A probe may lie in the segment beside the grasp, or in the one beyond that."""
        if offset >= 0:
            near, far, T = local[:, knot], local[:, knot + 1], local[-1, knot]
            return ca.if_else(offset > T, state_at(far, offset - T), state_at(near, offset))
        near, far, t = local[:, knot - 1], local[:, knot - 2], local[-1, knot - 1] + offset
        return ca.if_else(t < 0, state_at(far, t + far[-1]), state_at(near, t))

    def tool(offset):
        at = state(offset)
        miss = _in_world(grasp, at, at[12:15] - grasp.tool_drop * UP) - grasp.point
        return _turned(miss, grasp.cos_heading, -grasp.sin_heading)

    velocity = (tool(HALF_SPAN) - tool(-HALF_SPAN)) / (2 * HALF_SPAN) - grasp.velocity
    residuals = [
        weights.position * tool(0),
        weights.axis * (_thrust_axis(state(0)) - grasp.thrust_axis),
        weights.velocity * (velocity + weights.descent * UP),
    ]
    for ahead, aside, above in (ca.vertsplit(tool(t)) for t in grasp_task._FUNNEL_PROBES):
        stray = ca.sqrt(ca.fmax(ahead, 0) ** 2 + aside**2 + 0.005**2)
        residuals.append(weights.funnel * ca.fmax(stray - 0.008 - weights.funnel_slope * above, 0))
    for t in grasp_task._LIFT_PROBES:
        shortfall = 0.5 * weights.lift_acceleration * t**2 - tool(t)[2]
        residuals.append(weights.lift * ca.fmax(shortfall, 0))
    return ca.cse(ca.vertcat(*residuals))


def _coefficients(z):
    return ca.reshape(z[:36], 6, 6).T  # [axis, power]


def _quintic(begin, end, T):
    (p0, v0, a0), (p1, v1, a1) = ca.vertsplit(begin), ca.vertsplit(end)
    p, v, a = (p1 - p0 - T * v0 - T**2 * a0 / 2) / T**3, (v1 - v0 - T * a0) / T**2, (a1 - a0) / T
    tail = 10 * p - 4 * v + a / 2, (7 * v - 15 * p - a) / T, (6 * p - 3 * v + a / 2) / T**2
    return ca.vertcat(p0, v0, a0 / 2, *tail)


def _jerk_modes(c, T):
    c3, c4, c5 = c[:, 3], T * c[:, 4], T**2 * c[:, 5]
    modes = 6 * c3 + 12 * c4 + 20 * c5, (12 * c4 + 30 * c5) / math.sqrt(3), math.sqrt(20) * c5
    return ca.sqrt(T) * ca.horzcat(*modes)


def _excess(v, limit):
    return 0.5 * (ca.sumsqr(v) / limit**2 - 1)


def _length(v):
    return ca.sqrt(ca.sumsqr(v) + 1e-24)  # so that its derivative exists at zero


def _turned(v, cos, sin):
    return ca.vertcat(cos * v[0] - sin * v[1], sin * v[0] + cos * v[1], v[2])


def _thrust_axis(state):
    force = state[6:9] + GRAVITY * UP
    return force / ca.norm_2(force)


def _in_world(yaw, state, p_B):
    z, u = _thrust_axis(state), _turned(p_B, yaw.cos_yaw, yaw.sin_yaw)
    along = ca.dot(z[:2], u[:2])
    tilted = ca.vertcat(u[:2] + z[:2] * (u[2] - along / (1 + z[2])), z[2] * u[2] - along)
    return state[:3] + tilted


def _distance(solid, form, p_W):
    """The `standard` suite has only the room and a box."""
    beyond = ca.fabs(_turned(p_W - solid.center, solid.cos_yaw, -solid.sin_yaw)) - solid.half_size
    gap = _length(ca.fmax(beyond, 0)) + ca.fmin(ca.mmax(beyond), 0)
    return {Form.BOX: gap, Form.ROOM: -gap}[form]
