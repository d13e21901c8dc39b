"""What each object stands on, by the names of `geometry`'s links."""

from msgspec.structs import replace

from planner.mission import Mission
from planner.scenery import check_standing
from planner.solids import build_solids, first_support
from planner.steps import GraspStep, PlaceStep


def supports(mission: Mission) -> list[str]:
    """Return the link under each object, and then under each place step's."""
    check_standing(mission)
    solids = build_solids(None, [*mission.obstacles, *mission.objects])
    standing = list(mission.objects)
    for step in mission.steps:
        if isinstance(step, GraspStep):
            held = mission.objects[mission.object_index(step.object)]
        elif isinstance(step, PlaceStep):
            standing.append(replace(held, center=step.at))
    beneath, obstacles = [], len(mission.obstacles)
    for item in standing:
        found = first_support(solids, item.underside) - 1
        link = f"obstacle{found}" if found < obstacles else f"object{found - obstacles}"
        beneath.append("world" if found < 0 else link)
    return beneath
