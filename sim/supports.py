"""What each object stands on, by the names of `geometry`'s links."""

from msgspec.structs import replace

from common.errors import InputError
from planner.mission import Mission
from planner.solids import build_solids, first_support
from planner.steps import GraspStep, PlaceStep


def supports(mission: Mission) -> list[str]:
    """Return the link under each object, and then under each place step's."""
    solids = build_solids(None, [*mission.obstacles, *mission.objects])
    standing = {f"object[{i + 1}].center": item for i, item in enumerate(mission.objects)}
    for number, step in enumerate(mission.steps, start=1):
        if isinstance(step, GraspStep):
            held = mission.objects[mission.object_index(step.object)]
        elif isinstance(step, PlaceStep):
            standing[f"step[{number}].at"] = replace(held, center=step.at)
    beneath, obstacles = [], len(mission.obstacles)
    for key, item in standing.items():
        found = first_support(solids, item.underside) - 1
        if found < -1 and key.startswith("object"):
            raise InputError(
                f"{key} leaves it standing on nothing, so it would fall; "
                "put it half its height above an obstacle's top or the floor"
            )
        link = f"obstacle{found}" if found < obstacles else f"object{found - obstacles}"
        beneath.append("world" if found < 0 else link)
    return beneath
