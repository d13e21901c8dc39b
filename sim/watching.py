"""Follows a mission's steps in the physics. It goes by what happens, not by the plan's clock."""

from typing import NamedTuple

from common.errors import InputError
from common.kernel import kernel
from common.records import Record, Table
from common.vectors import vec
from common.vehicle import Vehicle
from planner.itinerary import stages
from planner.mission import Mission
from planner.scenery import touched_objects
from planner.steps import GateStep, GraspStep, PlaceStep, ThrowStep, ViaStep
from planner.tasks.task import Kind
from sim.plant import MAX_HANDLED, Plant
from sim.tasks.gate import watch_gate
from sim.tasks.grasp import HOLD_GAP, watch_grasp
from sim.tasks.place import watch_placed
from sim.tasks.throw import throw_extent, watch_release, watch_thrown
from sim.tasks.via import via_extent, watch_via
from sim.tasks.watch import Watch

SETTLING_TIME = 2.0  # s after a release, when the object is judged

_LETTING_GO = 0.15  # s after the command to open, by when the fingers have left the object


class Watches(NamedTuple):
    gripper: Table[Watch]  # grasps and releases, in turn
    path: Table[Watch]  # via steps and gates


class Progress(Record):
    gripper: int  # the grasp being watched
    path: int
    was_closed: bool


def handled_objects(mission: Mission) -> list[int]:
    """Return the objects that the vehicle may touch, in the order of `Plant.objects`."""
    names = [step.object for step in mission.steps if isinstance(step, GraspStep)]
    names = list(dict.fromkeys([*names, *sorted(touched_objects(mission))]))
    if len(names) > MAX_HANDLED:
        raise InputError(f"it handles {len(names)} objects; the simulator follows {MAX_HANDLED}")
    return [mission.object_index(name) for name in names]


def build_watches(mission: Mission, vehicle: Vehicle) -> Watches:
    gripper, path, handled = [], [], handled_objects(mission)
    for stage in stages(mission, vehicle)[:-1]:
        step, item = stage.step, stage.item
        row = handled.index(mission.object_index(item.name)) if item else 0
        match step:
            case GraspStep() if item:
                gripper.append(
                    Watch.new(kind=Kind.GRASP, object=row, resting_height=item.center[2])
                )
            case PlaceStep():
                gripper.append(Watch.new(kind=Kind.PLACE, object=row, point=step.at))
            case ThrowStep() if item:
                extent = throw_extent(step, item)
                gripper.append(
                    Watch.new(kind=Kind.THROW, object=row, point=step.into, extent=extent)
                )
            case ViaStep():
                extent = via_extent(step, vehicle)
                path.append(Watch.new(kind=Kind.VIA, point=step.tool or step.body, extent=extent))
            case GateStep():
                path.append(Watch.new(kind=Kind.GATE, point=step.center, extent=step.axes[0]))
    return Watches(Watch.table(gripper), Watch.table(path))


@kernel
def watch(watches: Watches, progress: Progress, plant: Plant, closed: bool, now: float) -> None:
    """Take in a step of the physics. `closed` is whether the gripper is told to be."""
    if progress.path < len(watches.path):
        passing = watches.path[progress.path]
        if passing.kind == Kind.VIA:
            watch_via(passing, plant)
        else:
            watch_gate(passing, plant)
        progress.path += passing.done
    gripper, current = watches.gripper, progress.gripper
    if current < len(gripper):
        grasp = gripper[current]
        plant.target = grasp.object
        watch_grasp(grasp, plant, now)
        if current + 1 < len(gripper):
            release = gripper[current + 1]
            if progress.was_closed and not closed and grasp.done and not release.released_at:
                release.released_at, release.dropped = now, now - grasp.last_held > HOLD_GAP
            if plant.fingers_on_object:
                watch_release(release, vec(plant.p_WO))
            if release.released_at and now > release.released_at + _LETTING_GO:
                progress.gripper += 2
    progress.was_closed = closed
    for index in range(max(current - 7, 1), min(current, len(gripper)), 2):
        release = gripper[index]
        # One that is picked up again within the settling time is judged as it stood.
        taken = index + 1 < len(gripper) and gripper[index + 1].object == release.object
        if now <= release.released_at + SETTLING_TIME and not (
            taken and gripper[index + 1].contact
        ):
            if release.kind == Kind.PLACE:
                watch_placed(release, vec(plant.objects[release.object]))
            else:
                watch_thrown(release, vec(plant.objects[release.object]))
