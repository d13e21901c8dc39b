"""Follows a mission's steps on paper: where each object is, and what the gripper holds."""

from typing import NamedTuple

from msgspec.structs import replace

from common.errors import InputError
from common.vectors import ZERO, Vec3
from common.vehicle import Vehicle
from planner.mission import Mission, Object
from planner.steps import GateStep, GraspStep, PlaceStep, Step, ThrowStep
from planner.tasks import gate
from planner.tasks.grasp import check_fits
from planner.tasks.kinds import MODULES


class Stage(NamedTuple):
    """The world just before a step. The last stage has no step, and leads to the goal."""

    step: Step | None
    standing: dict[str, Object]
    held: Object | None
    item: Object | None  # the object to grasp, or else the one that is held
    lookout: Vec3  # roughly where the body goes for it
    left_behind: Object | None  # as it stood, the object that the step before took or set down

    @property
    def way_out(self) -> Vec3:
        """Roughly where the body is after the step."""
        return gate.way_out(self.step) if isinstance(self.step, GateStep) else self.lookout


def stages(mission: Mission, vehicle: Vehicle, held: Object | None = None) -> list[Stage]:
    standing = {item.name: item for item in mission.objects}
    result, lookout = [], mission.start
    left_behind: Object | None = None
    for step in mission.steps:
        item = standing[step.object] if isinstance(step, GraspStep) else held
        lookout = MODULES[step.do].lookout(step, vehicle, item, lookout)
        result.append(Stage(step, standing, held, item, lookout, left_behind))
        left_behind = None
        if isinstance(step, GraspStep) and item:
            try:
                check_fits(vehicle.gripper, item)
            except InputError as error:
                raise InputError(f"object[{mission.object_index(item.name) + 1}].{error}") from None
            standing = {name: other for name, other in standing.items() if other is not item}
            held = left_behind = item
        elif isinstance(step, PlaceStep) and item:
            held, left_behind = None, replace(item, center=step.at, velocity=ZERO)
            standing = standing | {item.name: left_behind}
        elif isinstance(step, ThrowStep):
            held = None
    return [*result, Stage(None, standing, held, held, mission.goal, left_behind)]
