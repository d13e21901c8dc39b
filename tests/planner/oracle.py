"""Judges a trajectory from its JSON, by dense sampling. It uses none of the planner's code."""

from types import SimpleNamespace

import numpy as np
from numpy.linalg import norm
from scipy.interpolate import PPoly
from scipy.spatial.transform import Rotation

UP = np.array([0.0, 0.0, 1.0])


def sample(plan, vehicle, times=None):
    """Return the trajectory at `times`, by default every millisecond."""
    knots = np.append(0, np.cumsum(plan["durations"]))
    curve = PPoly(np.transpose(plan["coefficients"], (2, 0, 1))[::-1], knots)
    t = np.append(np.arange(0, knots[-1], 1e-3), knots[-1]) if times is None else np.array(times)
    p, v, a, j = (curve(t, order) for order in range(4))
    yaw, force = p[:, 6:].sum(axis=1), a[:, :3] + 9.81 * UP
    thrust = norm(force, axis=1)
    z_B = force / thrust[:, None]
    axis = np.cross(UP, z_B)
    tilt = axis / np.sinc(np.arctan2(norm(axis, axis=1), z_B[:, 2]) / np.pi)[:, None]
    R = Rotation.from_rotvec(tilt) * Rotation.from_rotvec(yaw[:, None] * UP)
    across = j[:, :3] - z_B * np.sum(z_B * j[:, :3], axis=1, keepdims=True)
    return SimpleNamespace(
        t=t,
        p=p[:, :3],
        v=v[:, :3],
        a=a[:, :3],
        e=p[:, 3:6],
        e_dot=v[:, 3:6],
        yaw=yaw,
        R=R,
        tool=p[:, :3] + R.apply(p[:, 3:6] - (vehicle.arm.mount + vehicle.gripper.tool) * UP),
        speed=norm(v[:, :3], axis=1),
        thrust=thrust,
        tilt_rate=norm(across, axis=1) / thrust,
        arm_speed=norm(v[:, 3:6], axis=1),
    )


def within_workspace(arm, e):
    """Solve each leg's A cos(angle) + B sin(angle) = C for the elbow-out angle."""
    inside = (e[:, 2] <= arm.stow_height) & (norm(e[:, :2], axis=1) <= arm.max_sweep)
    for bearing in np.radians(arm.leg_deg):
        outward = np.array([np.cos(bearing), np.sin(bearing), 0])
        wrist = e + (arm.platform_radius - arm.base_radius) * outward
        A, B = wrist @ outward, -wrist[:, 2]
        C = (np.sum(wrist**2, axis=1) + arm.upper_arm**2 - arm.rod**2) / (2 * arm.upper_arm)
        with np.errstate(invalid="ignore"):
            angle = np.degrees(np.arctan2(B, A) - np.arccos(C / np.hypot(A, B)))
        inside &= (arm.joint_range_deg[0] <= angle) & (angle <= arm.joint_range_deg[1])
    return inside


def distance(thing, points):
    """Return the signed distance of points from an obstacle or object."""
    local = Rotation.from_euler("z", -thing.yaw_deg, degrees=True).apply(points - thing.center)
    half = np.array(thing.size) / 2
    if thing.shape == "sphere":
        return norm(local, axis=1) - half[0]
    if thing.shape == "cylinder":
        local, half = np.column_stack([norm(local[:, :2], axis=1), local[:, 2]]), half[1:]
    beyond = np.abs(local) - half
    return norm(np.maximum(beyond, 0), axis=1) + np.minimum(beyond.max(axis=1), 0)


def room_distance(room, points):
    return np.minimum(points - room.min, room.max - points).min(axis=1)


def broken_limits(at, mission, vehicle):
    """Return the names of the limits that the samples break."""

    def limit(name):
        return getattr(mission.limits, name) or getattr(vehicle.limits, name)

    kept = {name: getattr(at, name) <= limit(name) for name in ("speed", "tilt_rate", "arm_speed")}
    kept["thrust_min"] = at.thrust >= limit("thrust_min")
    kept["thrust_max"] = at.thrust <= limit("thrust_max")
    kept["arm workspace"] = within_workspace(vehicle.arm, at.e)
    return {name for name, holds in kept.items() if not holds.all()}


def assert_flyable(plan, mission, vehicle, from_rest=True):
    """Assert all that is promised of a returned plan."""
    assert plan["ok"], plan["reason"]
    at = sample(plan, vehicle)
    assert not broken_limits(at, mission, vehicle)
    for end, position in [(-1, mission.goal), (0, mission.start)][: 1 + from_rest]:
        state = np.concatenate([at.p[end], at.e[end], at.v[end], at.a[end], at.e_dot[end]])
        np.testing.assert_allclose(state, [*position, *vehicle.arm.rest] + [0] * 9, atol=1e-6)
    knots = np.cumsum(plan["durations"])[:-1]
    before, after = (sample(plan, vehicle, knots + side) for side in (-1e-9, 1e-9))
    for name in ("p", "v", "a", "e", "e_dot", "yaw"):
        np.testing.assert_allclose(getattr(before, name), getattr(after, name), atol=1e-5)

    assert [event["kind"] for event in plan["events"]] == [step.do for step in mission.steps]
    times = [event["t"] for event in plan["events"]]
    assert times == sorted(times)
    _assert_steps_done(plan, mission, vehicle, times)
    _assert_clear(at, mission, vehicle)


def gate_frame(gate):
    return Rotation.from_euler("ZX", [gate.yaw_deg, gate.roll_deg], degrees=True)


def _assert_steps_done(plan, mission, vehicle, times):
    things = {item.name: (item.center, item.velocity) for item in mission.objects}
    for step, t, until in zip(mission.steps, times, [*times[1:], None], strict=False):
        near = sample(plan, vehicle, t + np.linspace(-0.1, 0.1, 201))
        tool, tool_velocity = near.tool[100], (near.tool[130] - near.tool[70]) / 0.06
        if step.do == "grasp":
            held, (center, velocity) = step.object, things.pop(step.object)
            assert norm(tool - center - t * np.array(velocity)) < 0.03
            assert norm(near.v[:, :2], axis=1).min() >= step.min_speed
        elif step.do == "place":
            things[held] = step.at, (0, 0, 0)
            assert norm(tool - step.at) < 0.03
            assert norm(tool_velocity) < 0.1
        elif step.do == "throw":
            (*away, height), (*ahead, climb) = tool - step.into, tool_velocity
            flight = (climb + np.sqrt(climb**2 + 2 * 9.81 * height)) / 9.81
            assert norm(away) >= step.min_range
            assert norm(away + flight * np.array(ahead)) < 0.03
        elif step.do == "gate":
            local = gate_frame(step).inv().apply(near.p - step.center)
            assert local[0, 0] < 0 < local[-1, 0]
        else:
            assert norm(tool - step.tool if step.tool else near.p[100] - step.body) <= 0.003
            if step.tool_velocity:
                assert norm(tool_velocity - step.tool_velocity) <= 0.05
            if step.thrust_axis:
                assert (
                    norm(near.R[100].apply(UP) - step.thrust_axis / norm(step.thrust_axis)) <= 0.02
                )
            if step.yaw_deg is not None:
                assert (
                    abs(np.exp(1j * near.yaw[100]) - np.exp(1j * np.radians(step.yaw_deg))) < 1e-6
                )
            if step.hold and until:
                stray = sample(plan, vehicle, np.arange(t, until, 1e-3)).tool - step.tool
                assert norm(stray[:, ["xyz".index(a) for a in step.hold]], axis=1).max() <= 0.003


def _assert_clear(at, mission, vehicle):
    body, bearings = vehicle.body, np.linspace(0, 2 * np.pi, 8, endpoint=False)
    rim = [
        (body.radius * np.cos(b), body.radius * np.sin(b), side * body.half_height)
        for b in bearings
        for side in (-1, 1)
    ]
    frame = np.concatenate([at.p + at.R.apply(point) for point in (*rim, *body.feet)])
    grasped = {step.object for step in mission.steps if step.do == "grasp"}
    # A tool that is sent to an object is meant to touch it.
    tools = np.array([getattr(step, "tool", None) or (np.inf,) * 3 for step in mission.steps])
    standing = [
        item
        for item in mission.objects
        if item.name not in grasped and not any(norm(tool - item.center) < 0.15 for tool in tools)
    ]
    bins = [
        SimpleNamespace(
            shape="box",
            yaw_deg=0,
            center=step.into - step.depth / 2 * UP,
            size=(step.opening, step.opening, step.depth),
        )
        for step in mission.steps
        if step.do == "throw"
    ]
    for points, least in ((frame, vehicle.limits.clearance), (at.tool, 0)):
        assert room_distance(mission.room, points).min() > least
        for thing in (*mission.obstacles, *standing, *bins):
            moved = np.resize(at.t, len(points))[:, None] * _velocity(thing, mission)
            assert distance(thing, points - moved).min() > least
        for gate in (step for step in mission.steps if step.do == "gate"):
            local = np.abs(gate_frame(gate).inv().apply(points - gate.center))
            assert np.all(2 * local[local[:, 0] <= 0.02, 1:] < gate.size)


def _velocity(thing, mission):
    """An obstacle moves with an object that stands on it."""
    for item in mission.objects:
        if item is thing or abs(distance(thing, np.array([item.underside]))[0]) < 1e-3:
            return np.array(item.velocity)
    return np.zeros(3)
