"""The `training` command."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from common.cli import Count, JsonOption, Seed, VehicleOption, new_app, print_json, run, say
from common.vehicle import load_vehicle
from planner.bundle import JudgedSkill, Skill
from sim.backend import MUJOCO, Backend
from sim.parallel import spread
from training.cluster import ray_cluster
from training.extra import require_extra
from training.flight_commands import compare, fine_tune, fit_vehicle, label
from training.settings import FULL, QUICK
from training.store import Arrays

if TYPE_CHECKING:
    from training.run import Run

app = new_app("training", "Train the priors and the critic for a vehicle.")
for command in (fit_vehicle, label, fine_tune, compare):
    app.command(command, group="From flight logs")


@Parameter(name="*")
@dataclass(kw_only=True)
class RunOptions:
    out: Path
    """The run's folder. Give the same one, with the same options, to resume."""
    quick: bool = False
    """Every stage in miniature, to try the machinery. Its critics are not used by default."""
    share: Annotated[float, Parameter(validator=validators.Number(gte=0.05, lte=10))] = 1.0
    """How much of a full run's work to do; 0.1 gives usable models in a tenth of the time."""
    seed: Seed = 0
    """Chooses the scenes and the networks' first weights."""
    vehicle: VehicleOption = None
    workers: Count | None = None
    """Processes on this machine; by default one a core."""
    ray: Annotated[str | None, Parameter(help="The address of a Ray cluster to work on.")] = None
    backend: Backend = MUJOCO

    @contextmanager
    def opened(self, skill: Skill = "grasp") -> Iterator["Run"]:
        require_extra()
        self.backend.check()
        from training.finish import for_skill
        from training.run import Run

        vehicle = load_vehicle(self.vehicle)
        local = partial(spread, workers=self.workers or self.backend.workers)
        with ray_cluster(self.ray) if self.ray else nullcontext(local) as workers:
            sizes = QUICK if self.quick else FULL.scaled(self.share)
            first = Run(self.out, vehicle, sizes, self.seed, workers, backend=self.backend)
            yield for_skill(first, skill)


@app.command(name="run", sort_key=0)
def run_all(*, options: RunOptions, json: JsonOption = False) -> None:
    """Do every stage, and write OUT/bundle and the learning curves in OUT/curves.html."""
    with options.opened() as training:
        from training.finish import finish

        manifest = finish(training).manifest
    bundle = options.out / "bundle"
    if json:
        print_json(
            {
                "bundle": str(bundle),
                "method": manifest.default_method,
                "evaluation": manifest.evaluation,
            }
        )
        return
    for method, suites in manifest.evaluation.items():
        rates = (f"{suite} {r['complete']} of {r['scenes']}" for suite, r in suites.items())
        print(f"{method:<12} {', '.join(rates)}")
    print(f"Wrote {bundle}, which plans with {manifest.default_method} by default")


@app.command(sort_key=1)
def offline(*, options: RunOptions, skill: Skill = "grasp") -> None:
    """Solve scenes from the heuristic seed, and fit the offline prior to them."""
    with options.opened(skill) as training:
        _report("offline prior", training.offline)


@app.command(sort_key=2)
def evolve(*, options: RunOptions, skill: Skill = "grasp") -> None:
    """Evolve the prior against the deployed solver, after the stages before it."""
    with options.opened(skill) as training:
        _report("evolved prior", training.evolved)


@app.command(sort_key=3)
def critic(*, options: RunOptions, skill: JudgedSkill = "grasp") -> None:
    """Fly varied plans and fit the critic to their outcomes, after the stages before it."""
    with options.opened(skill) as training:
        _report("critic", training.critic)


@app.command(sort_key=4)
def align(*, options: RunOptions, skill: JudgedSkill = "grasp") -> None:
    """Evolve the prior again with the critic as the cost, after the stages before it."""
    with options.opened(skill) as training:
        _report("aligned prior", training.aligned)


@app.command(sort_key=5)
def study(*, options: RunOptions, scenes: Count | None = None, json: JsonOption = False) -> None:
    """Repeat the paper's experiments on a run, finishing it first, and write OUT/study.html.

    Parameters
    ----------
    scenes
        For each suite and method; by default as many as the run's own evaluation.
    """
    page = options.out / "study.html"
    with options.opened() as training:
        from training.finish import finish
        from training.study.findings import Bench
        from training.study.report import run_studies

        bench = Bench(training, finish(training), scenes or training.sizes.evaluation_scenes)
        findings = run_studies(bench, page)
    say(f"Wrote {page}")
    if json:
        kept = ("title", "agrees", "header", "rows")
        print_json([{key: getattr(finding, key) for key in kept} for finding in findings])


def _report(name: str, model: Arrays) -> None:
    _, loss, held_out = model["curve"][-1]
    say(f"The {name} is ready: loss {loss:.4f}, held out {held_out:.4f}")


def main() -> int:
    return run(app)
