"""Checked ways through a room with the arm stowed, and what makes a leg of any trajectory."""

import numpy as np

from common.lanes import WIDTH
from common.vectors import Vec3
from flight.legs import Leg, Scene
from flight.reference import Purpose, Reference, build_reference
from flight.stops import add_stops
from flight.tick import stowed
from planner.envelope import sphere_offset
from planner.mission import Mission, Object, TighterLimits
from planner.motion import ARM, POWERS, YAW
from planner.planning import Planner
from planner.problem import Problem
from planner.refusal import describe_fault, solid_names
from planner.safety import SCRATCH_SHAPE, Verdict, check
from planner.scenery import with_steps
from planner.trajectory import Refused, StartState, Trajectory

CLIMB = 0.5  # m straight up from the floor, and down to it

_VERTICAL_SPEED = 0.6  # m/s at most
_TRANSIT_SPEED, _TRANSIT_TILT_RATE = 1.0, 1.0


class Ways:
    """A method raises Refused if its way is not safe."""

    def __init__(self, planner: Planner) -> None:
        self._planner, self.vehicle = planner, planner.vehicle
        self.standing = -self.vehicle.body.foot[2]  # the body's height on the floor

    def across(self, scene: Scene, start: StartState, goal: Vec3) -> Trajectory:
        limits = self._planner.formulator.bounds(scene.mission)
        gentle = TighterLimits(
            speed=min(float(limits.speed), _TRANSIT_SPEED),
            tilt_rate=min(float(limits.tilt_rate), _TRANSIT_TILT_RATE),
        )
        mission = with_steps(scene.mission, (), start=start.position, goal=goal, limits=gentle)
        way = plan_at_leisure(self._planner, mission, start, scene.carrying)
        way.coefficients[:, :, ARM] = 0.0
        way.coefficients[:, 0, ARM] = stowed(self.vehicle)
        return self._checked(scene, way, self.problem(scene))

    def vertical(self, scene: Scene, start: StartState, height: float) -> Trajectory:
        """Return the move of least jerk to this height above the floor, straight up or down."""
        z = start.position[2] - self.standing
        T = max(1.875 * abs(height - z) / _VERTICAL_SPEED, 1.5)
        coefficients = np.zeros((1, POWERS, WIDTH))
        coefficients[0, 0, : YAW + 1] = *start.position, *stowed(self.vehicle), start.yaw
        coefficients[0, 3:, 2] = (height - z) * np.array([10 / T**3, -15 / T**4, 6 / T**5])
        line = Trajectory(None, np.array([T]), coefficients, tool_drop=self.vehicle.tool_drop)
        return self._checked(scene, line, self.problem(scene, floor=min(z, 0.0)))

    def problem(self, scene: Scene, floor: float | None = None) -> Problem:
        """Return the room and the vehicle's own limits. The feet may touch a `floor` if given."""
        problem = self._planner.formulator.free_flight(scene.mission, scene.carrying)
        if floor is not None:
            e = stowed(self.vehicle)
            depth = max(s.keep_out - sphere_offset(s, e)[2] for s in problem.spheres)
            room, lower = problem.solids[0], depth - self.standing - floor + 0.01
            room.center[2] -= lower / 2
            room.half_size[2] += lower / 2
        return problem

    def leg(self, mission: Mission, trajectory: Trajectory, purpose: Purpose) -> Leg:
        """Return it fenced in, and as yet without stops."""
        cued = mission if purpose == Purpose.MANOEUVRE else _stepless(mission)
        reference = build_reference(trajectory, cued, self.vehicle, 0.0)
        reference.purpose, reference.fenced, reference.parks_arm = purpose, True, True
        reference.fence_min[:] = np.add(mission.room.min, self.vehicle.body.radius)
        reference.fence_max[:] = np.subtract(mission.room.max, self.vehicle.body.radius)
        return Leg(reference, trajectory, mission)

    def add_stops(self, reference: Reference, problem: Problem, first: float, last: float) -> None:
        vehicle = self.vehicle
        arm = vehicle.arm.rest if reference.purpose == Purpose.MANOEUVRE else stowed(vehicle)
        add_stops(reference, problem, (first, last), arm, vehicle.body.radius)

    def _checked(self, scene: Scene, trajectory: Trajectory, problem: Problem) -> Trajectory:
        verdict, scratch = Verdict.new(), np.zeros(SCRATCH_SHAPE)
        if not check(problem, trajectory.durations, trajectory.coefficients, scratch, verdict):
            course = self._planner.formulator.course(_stepless(scene.mission))
            window = self._planner.formulator.window(course, 0, StartState(scene.mission.goal))
            raise Refused(describe_fault(problem, trajectory, verdict, solid_names(course, window)))
        return trajectory


def plan_at_leisure(
    planner: Planner, mission: Mission, start: StartState, held: Object | None = None
) -> Trajectory:
    """From a hover there is no hurry, and without a budget a busy CPU cannot cause a refusal."""
    trajectory = planner.plan(mission, None, start, held=held)
    if not trajectory.ok:
        raise Refused(trajectory.reason)
    return trajectory


def _stepless(mission: Mission) -> Mission:
    return with_steps(mission, (), limits=TighterLimits())
