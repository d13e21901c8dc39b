"""The end of a run: the evaluated bundle, and the learning curves."""

import msgspec

from planner.bundle import Bundle
from training import store
from training.packing import CONTENDERS, measure, pack, with_evaluation
from training.run import Run


def finish(run: Run) -> Bundle:
    bundle, evaluation = pack(run), {}
    for method in CONTENDERS:
        path = run.folder / "evaluation" / f"{method}.json"
        if not path.exists():
            results = measure(bundle, run.vehicle, method, run.sizes.evaluation_scenes, run.spread)
            store.write_whole(path, msgspec.json.encode(results))
        evaluation[str(method)] = msgspec.json.decode(path.read_bytes())
    bundle = with_evaluation(bundle, evaluation)
    bundle.save(run.folder / "bundle")
    return bundle
