"""The subcommands of `training` that learn from flight logs."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, validators
from msgspec.structs import replace

from common.cli import FAILED, Count, JsonOption, Seed, VehicleOption, print_json, say
from common.errors import InputError
from common.outputs import check_output
from common.rewriting import update_settings
from common.vehicle import Vehicle, load_vehicle
from planner.bundle import SHIPPED_BUNDLE, Bundle, load_bundle
from sim.parallel import spread
from training.comparison import compare_bundles, comparison_text
from training.corrections import LabelTable
from training.extra import require_extra
from training.flights import flown_examples, grasps_in, read_logs

Logs = Annotated[list[Path], Parameter(help="Flight logs, or folders of them.")]
Scenes = Annotated[Count, Parameter(help="How many of each grasp suite both bundles fly.")]
Workers = Annotated[Count | None, Parameter(help="Processes; by default one a core.")]
Enough = Annotated[int, Parameter(validator=validators.Number(gte=20, lte=10**6))]

_LABELS = Path("labels.csv")


def label(logs: Logs, /, *, out: Path = _LABELS) -> None:
    """List the logs' grasps in a table, where you can correct or exclude their labels.

    Parameters
    ----------
    out
        The table. Rows that it already has are kept.
    """
    check_output("--out", out, ".csv")
    table, grasps = LabelTable(out, may_be_new=True), list(grasps_in(read_logs(logs)))
    say(f"The logs hold {len(grasps)} grasps, of which {table.extend(grasps)} are new to {out}")
    if ignored := Counter(grasp.key[0] for grasp in grasps if not grasp.is_whole_mission):
        say(
            f"`fine-tune` ignores {ignored.total()} of them, from missions of several steps, "
            f"whatever their labels: those in {', '.join(ignored)}"
        )


def fine_tune(
    logs: Logs,
    /,
    *,
    out: Path,
    models: Path = SHIPPED_BUNDLE,
    labels: Path | None = None,
    vehicle: VehicleOption = None,
    simulated: Enough = 4000,
    steps: Enough = 1500,
    scenes: Scenes = 100,
    seed: Seed = 0,
    workers: Workers = None,
    json: JsonOption = False,
) -> int:
    """Fine-tune a bundle's critic on flights, and compare the new bundle with the old.

    Parameters
    ----------
    out
        A new folder for the new bundle.
    models
        The bundle to begin from.
    labels
        The table that `training label` wrote; by default labels.csv, if there is one.
    simulated
        How many simulated grasps to learn from beside the real ones.
    steps
        Of the optimiser.
    """
    require_extra()
    from training import fine_tuning

    if out.exists() and any(out.iterdir()):
        raise InputError(f"--out {out} holds other files; choose a new or empty folder")
    craft = load_vehicle(vehicle)
    grasps = list(grasps_in(read_logs(logs, craft)))
    if labels := labels or (_LABELS if _LABELS.exists() else None):
        say(f"Taking the labels in {labels}")
        grasps = LabelTable(labels).correct(grasps)
    old = _to_begin_from(models, craft)
    flown = flown_examples(craft, old.critic(), grasps)
    out.mkdir(parents=True, exist_ok=True)
    say(f"Learning from {len(flown.labels)} of {len(grasps)} grasps")
    pool = partial(spread, workers=workers)
    rehearsal = fine_tuning.simulated_examples(old, craft, simulated, seed, pool)
    new = fine_tuning.fine_tune(old, flown, rehearsal, steps, seed)
    comparison = compare_bundles(old, new, craft, scenes, pool)
    # Saved only now, so that there is never a bundle without its verdict to push.
    training = new.manifest.training | {"verdict": comparison["verdict"]}
    Bundle(replace(new.manifest, training=training), new.files).save(out)
    before, after = (fine_tuning.surprise_at(bundle, flown) for bundle in (old, new))
    say(f"Wrote {out}. Its loss on these flights is {after:.3f}, and the old one's {before:.3f}")
    if new.manifest.default_method not in ("critic", "critic-cost"):
        say(f"It plans by {new.manifest.default_method} unless told otherwise, without the critic")
    facts = {"bundle": str(out), "flown": len(flown.labels), "loss": {"old": before, "new": after}}
    return _report(facts | comparison, json)


def compare(
    old: Path,
    new: Path,
    /,
    *,
    vehicle: VehicleOption = None,
    scenes: Scenes = 100,
    workers: Workers = None,
    json: JsonOption = False,
) -> int:
    """Fly two bundles in simulation on the same scenes. Exit 1 if the new one is clearly worse."""
    craft, pool = load_vehicle(vehicle), partial(spread, workers=workers)
    bundles = load_bundle(old, craft), load_bundle(new, craft)
    return _report(compare_bundles(*bundles, craft, scenes, pool), json)


def fit_vehicle(
    logs: Logs, /, *, vehicle: Path, write: bool = False, json: JsonOption = False
) -> int:
    """Fit thrust, rotor lag, drag and delays to flights.

    Parameters
    ----------
    vehicle
        The file of the vehicle that flew. Its mass is taken as weighed.
    write
        Put the values that the flights determine well into that file.
    """
    from training.vehicle_fit import fit_vehicle

    craft = load_vehicle(vehicle)
    estimates = fit_vehicle(craft, read_logs(logs, craft))
    changes = {key: float(f"{e.value:.3g}") for key, e in estimates.items() if e.trusted}
    if json:
        print_json({key: e._asdict() | {"trusted": e.trusted} for key, e in estimates.items()})
    else:
        for key, (value, error) in estimates.items():
            doubt = "" if key in changes else "  too uncertain to use; fly more, and more briskly"
            print(f"{key:<18}{value:>9.4f} +- {error:.4f}{doubt}")
    if write and changes:
        update_settings(vehicle, Vehicle, changes)
        say(f"Wrote {', '.join(changes)} to {vehicle}")
    return 0 if changes else FAILED


def _to_begin_from(folder: Path, vehicle: Vehicle) -> Bundle:
    bundle = load_bundle(folder, vehicle)
    if "grasp" not in bundle.manifest.skills:
        raise InputError(f"{folder} has no models for grasps; make them with `training run`")
    if bundle.manifest.training.get("verdict") == "worse":  # a child as bad would pass as "alike"
        raise InputError(
            f"{folder} flew worse than the bundle that it was fine-tuned from; begin from that one"
        )
    return bundle


def _report(comparison: dict[str, Any], json: bool) -> int:
    if json:
        print_json(comparison)
    else:
        print(comparison_text(comparison))
    return FAILED if comparison["verdict"] == "worse" else 0
