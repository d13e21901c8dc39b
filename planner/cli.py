"""The `planner` command."""

from pathlib import Path

from common.cli import FAILED, JsonOption, new_app, print_json, run
from common.errors import InputError, blaming
from planner.mission import load_mission
from planner.options import DEFAULTS, PlannerOptions
from planner.planning import DEFAULT_BUDGET_MS, check_budget
from planner.scenery import check_standing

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
    return 0 if all(trajectory.ok for trajectory in trajectories) else FAILED


def main() -> int:
    return run(app)
