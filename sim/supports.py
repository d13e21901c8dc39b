"""What each object stands on, by the names of `geometry`'s links."""

from msgspec.structs import replace

from planner.mission import Mission
from planner.scenery import check_standing
from planner.steps import GraspStep, PlaceStep

FLOOR = "world"  # as MuJoCo names the body that bears it


def supports(mission: Mission) -> list[str]:
    """Return the link under each object, and then under each place step's."""
    placed = []
    for step in mission.steps:
        if isinstance(step, GraspStep):
            held = mission.objects[mission.object_index(step.object)]
        elif isinstance(step, PlaceStep):
            placed.append(replace(held, center=step.at))
    beneath, obstacles = [], len(mission.obstacles)
    for solid in check_standing(mission, placed):
        link = f"obstacle{solid - 1}" if solid <= obstacles else f"object{solid - 1 - obstacles}"
        beneath.append(link if solid > 0 else FLOOR)
    return beneath
