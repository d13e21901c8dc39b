"""Turns a mission and a vehicle into the problem that the solver and the safety check see."""

import math
from copy import copy

import numpy as np

from arm.gripper import entry_bearings
from arm.kinematics import build_delta
from common.errors import InputError
from common.vectors import UP, Vec3, add_scaled, norm, sub, unit
from common.vehicle import Vehicle, check_can_hover
from planner import tuning
from planner.envelope import Sphere, carried_sphere, vehicle_spheres
from planner.mission import Mission, Object
from planner.problem import Bounds, Problem, Setup
from planner.solids import build_solids, first_support
from planner.tasks.grasp import Grasp, object_traits
from planner.trajectory import StartState

_TURN_PER_METRE = 0.7  # rad of yaw on the way to a grasp; rotors have little torque to turn with


class Formulator:
    """Holds what depends on the vehicle alone, which is worked out once."""

    def __init__(self, vehicle: Vehicle) -> None:
        self.vehicle = vehicle
        delta = build_delta(vehicle.arm)
        self._setup = Setup.new(
            samples=tuning.SAMPLES, weights=tuning.WEIGHTS, margins=tuning.MARGINS, delta=delta
        )
        spheres = vehicle_spheres(vehicle)
        self._spheres = Sphere.table([*spheres, Sphere.new()])
        self._entries = entry_bearings(vehicle.gripper)
        self._arm_reach = vehicle.arm.upper_arm + vehicle.arm.rod
        self._reach = max(map(self._reach_of, spheres))

    def problem(self, mission: Mission, start: StartState | None = None) -> Problem:
        start = start or StartState(mission.start)
        setup, spheres = copy(self._setup), self._spheres.copy()
        rest, bystanders = self.vehicle.arm.rest, list(mission.objects)
        setup.limits = self.bounds(mission)
        boundary = setup.boundary
        boundary[0, :7] = *start.position, *(start.arm or rest), start.yaw
        boundary[1, :7] = *start.velocity, *start.arm_velocity, start.yaw_rate
        boundary[2, :6] = *start.acceleration, *start.arm_acceleration
        boundary[3, :6] = *mission.goal, *rest
        if not np.isfinite(boundary).all():
            raise InputError(f"the start state must be finite, but is {start}")
        grasps, yaw, reach = [], start.yaw, self._reach
        if mission.steps:
            step = mission.steps[0]
            item = bystanders.pop(mission.object_index(step.object))
            solids = build_solids(mission.room, [*mission.obstacles, *bystanders])
            if (support := first_support(solids, item.underside)) >= 0:
                solids[support].is_support = True
            point = self._grasp_point(mission, item)
            heading, yaw = self._heading(start, point, mission.goal)
            carry_from = _segments(start.position, point)
            segments = carry_from + _segments(point, mission.goal)
            carried = carried_sphere(self.vehicle, item, point[2] - item.center[2])
            spheres[-1], reach = carried, max(reach, self._reach_of(carried))
            grasps.append(self._grasp(carry_from, point, heading, yaw, step.min_speed, item))
        else:
            solids = build_solids(mission.room, [*mission.obstacles, *bystanders])
            segments = carry_from = _segments(start.position, mission.goal) + 1
        boundary[3, 6] = yaw
        setup.segments, setup.carry_from, setup.reach = segments, carry_from, reach
        setup.cos_yaw, setup.sin_yaw = math.cos(yaw), math.sin(yaw)
        return Problem(setup, spheres, solids, Grasp.table(grasps))

    def bounds(self, mission: Mission) -> Bounds:
        """Return the mission's limits, else the vehicle's, with thrust in reserve for a payload."""
        limits = {}
        for name in mission.limits.__struct_fields__:
            asked, allowed = getattr(mission.limits, name), getattr(self.vehicle.limits, name)
            limits[name] = allowed if asked is None else asked
            if (limits[name] < allowed) if name == "thrust_min" else (limits[name] > allowed):
                raise InputError(
                    f"limits.{name} is {asked:g}, looser than the vehicle's {allowed:g}; "
                    "a mission may only tighten it"
                )
        check_can_hover(limits["thrust_min"], limits["thrust_max"])
        limits["thrust_max"] = min(limits["thrust_max"], self.vehicle.loaded_thrust_max)
        for number, step in enumerate(mission.steps, start=1):
            if step.min_speed >= limits["speed"]:
                raise InputError(
                    f"step[{number}].min_speed is {step.min_speed:g}; "
                    f"expected under the speed limit of {limits['speed']:g} m/s"
                )
        return Bounds.new(**limits)

    def _reach_of(self, sphere: Sphere) -> float:
        return math.hypot(*sphere.offset) + sphere.follows_arm * self._arm_reach + sphere.keep_out

    def _grasp_point(self, mission: Mission, item: Object) -> Vec3:
        gripper, height = self.vehicle.gripper, item.size[2]
        overhang = gripper.finger_length - gripper.tool
        palm_room = gripper.tool - gripper.finger_width / 2
        raised = max(0.0, tuning.FINGERTIP_HEIGHT + overhang - height / 2)
        key = f"object[{mission.object_index(item.name) + 1}].size is {list(item.size)}"
        if item.width >= gripper.opening:
            raise InputError(f"{key}; the gripper needs it under {gripper.opening:g} m across")
        if height / 2 > palm_room:
            raise InputError(f"{key}; the gripper needs it at most {2 * palm_room:g} m high")
        if raised > overhang + height / 2 - gripper.finger_width / 2:
            lowest = tuning.FINGERTIP_HEIGHT + gripper.finger_width / 2
            raise InputError(f"{key}; the gripper needs it at least {lowest:g} m high")
        return add_scaled(item.center, raised, UP)

    def _heading(self, start: StartState, point: Vec3, goal: Vec3) -> tuple[float, float]:
        """Return where the gripper's opening faces at the grasp, and the yaw that puts it there."""
        arriving, leaving = _level(sub(point, start.position)), _level(sub(goal, point))
        x, y, _ = add_scaled(unit(arriving), 0.6, unit(leaving))
        turn, entry = min(
            (
                (math.remainder(math.atan2(y, x) - start.yaw - e, math.tau), e)
                for e in self._entries
            ),
            key=lambda choice: abs(choice[0]),
        )
        turn = math.copysign(min(abs(turn), _TURN_PER_METRE * norm(arriving)), turn)
        yaw = start.yaw + (turn if abs(turn) > 1e-9 else 0.0)
        return yaw + entry, yaw

    def _grasp(
        self, knot: int, point: Vec3, heading: float, yaw: float, min_speed: float, item: Object
    ) -> Grasp:
        return Grasp.new(
            knot=knot,
            point=point,
            cos_heading=math.cos(heading),
            sin_heading=math.sin(heading),
            cos_yaw=math.cos(yaw),
            sin_yaw=math.sin(yaw),
            tool_drop=self.vehicle.tool_drop,
            thrust_axis=UP,
            min_speed=min_speed,
            traits=object_traits(item, heading),
            weights=tuning.GRASP_WEIGHTS,
        )


def _level(v: Vec3) -> Vec3:
    return v[0], v[1], 0.0


def _segments(a: Vec3, b: Vec3) -> int:
    return max(tuning.SEGMENTS_PER_LEG, math.ceil(math.dist(a, b) / tuning.LONGEST_SEGMENT))
