"""The `planner` command."""

from pathlib import Path

from common.cli import FAILED, JsonOption, new_app, print_json, run, say
from common.errors import InputError, blaming
from planner.mission import load_mission
from planner.options import DEFAULTS, PlannerOptions
from planner.planning import DEFAULT_BUDGET_MS, check_budget
from planner.scenery import check_standing
from planner.trajectory import MOST_FLOWN_GRIPS, MOST_FLOWN_SEGMENTS, Trajectory

app = new_app("planner", "Plan whole-body trajectories.")


@app.command
def plan(
    *missions: Path,
    budget_ms: float = DEFAULT_BUDGET_MS,
    options: PlannerOptions = DEFAULTS,
    json: JsonOption = False,
) -> int:
    """Plan each mission. Exits with 1 if any is refused.

    Parameters
    ----------
    missions
        Mission files.
    budget_ms
        Wall-clock time allowed for each step of a mission.
    """
    if not missions:
        raise InputError("no mission given; try: planner plan examples/grasp.toml")
    check_budget(budget_ms)
    loaded = [load_mission(path) for path in missions]
    planner = options.planner()
    trajectories = []
    for path, mission in zip(missions, loaded, strict=True):
        with blaming(path):
            trajectories.append(planner.plan(mission, budget_ms))
            check_standing(mission)
    options.mention_fallback(planner)
    for path, trajectory in zip(missions, trajectories, strict=True):
        if json:
            print_json(trajectory.to_json())
        else:
            print(f"{path}: {trajectory}")
        _mention_length(path, trajectory)
    return 0 if all(trajectory.ok for trajectory in trajectories) else FAILED


def _mention_length(path: Path, trajectory: Trajectory) -> None:
    """The plan is sound, and another controller may fly it, so it is not refused."""
    segments, grips = len(trajectory.durations), trajectory.grips
    if segments > MOST_FLOWN_SEGMENTS or grips > MOST_FLOWN_GRIPS:
        say(
            f"{path}: too long for `sim` or the service to fly: it has {segments} segments and "
            f"{grips} grips, and a flight holds {MOST_FLOWN_SEGMENTS} and {MOST_FLOWN_GRIPS}; "
            "divide it into several missions"
        )


def main() -> int:
    return run(app)
