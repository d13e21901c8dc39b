"""The whole of a run: each skill in turn, and then the evaluated bundle."""

from dataclasses import replace

import msgspec

from common.cli import say
from planner.bundle import Bundle, Skill
from training import store
from training.packing import CONTENDERS, measure, pack, with_evaluation
from training.run import BeyondTheVehicle, Run
from training.skills import SKILLS


def for_skill(run: Run, skill: Skill) -> Run:
    """Given the grasp's part of a run, on which the others build, return another skill's."""
    return run if skill == run.skill else replace(run, skill=skill, earlier=pack(run))


def finish(run: Run) -> Bundle:
    bundle, evaluation = pack(run), {}
    for skill in list(SKILLS)[1:]:
        try:
            bundle = pack(replace(run, skill=skill, earlier=bundle))
        except BeyondTheVehicle as reason:
            say(f"Leaving out a skill: {reason}")
    for method in CONTENDERS:
        path = run.folder / "evaluation" / f"{method}.json"
        if not path.exists():
            results = measure(bundle, run.vehicle, method, run.sizes.evaluation_scenes, run.spread)
            store.write_whole(path, msgspec.json.encode(results))
        evaluation[str(method)] = msgspec.json.decode(path.read_bytes())
    bundle = with_evaluation(bundle, evaluation)
    bundle.save(run.folder / "bundle")
    return bundle
