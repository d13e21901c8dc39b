"""Flies two bundles on the same scenes under the same disturbances, and counts the difference."""

from typing import Any

import numpy as np
from scipy.special import bdtr

from common.vehicle import Vehicle
from planner.bundle import Bundle
from sim.evaluation import Stack, evaluate
from sim.parallel import Spread
from sim.suites import GRASP_SUITES
from training.scenes import suite_scenes

_SIGNIFICANT = 0.05


def compare_bundles(
    old: Bundle, new: Bundle, vehicle: Vehicle, scenes: int, spread: Spread
) -> dict[str, Any]:
    """Return counts for each suite, and a sign test on the scenes where the two differ."""
    missions = [m for suite in GRASP_SUITES for m in suite_scenes(vehicle, suite, scenes, "tuning")]
    both = [evaluate(missions, Stack(vehicle, bundle=b), spread).completed for b in (old, new)]
    suites = {}
    by_suite = np.reshape(both, (2, len(GRASP_SUITES), scenes)).swapaxes(0, 1)
    for suite, (before, after) in zip(GRASP_SUITES, by_suite, strict=True):
        counts = {"old": before, "new": after, "gained": after > before, "lost": after < before}
        suites[suite] = {"scenes": scenes} | {key: int(c.sum()) for key, c in counts.items()}
    gained, lost = (sum(suite[key] for suite in suites.values()) for key in ("gained", "lost"))
    p = min(2 * float(bdtr(min(gained, lost), gained + lost, 0.5)), 1.0)
    verdict = "alike" if p > _SIGNIFICANT else "better" if gained > lost else "worse"
    return {"suites": suites, "p": p, "verdict": verdict}


def comparison_text(comparison: dict[str, Any]) -> str:
    columns = "scenes", "old", "new", "gained", "lost"
    rows = {"complete": dict(zip(columns, columns, strict=True))} | comparison["suites"]
    lines = [f"{name:<9}" + "".join(f"{row[c]:>8}" for c in columns) for name, row in rows.items()]
    verdict = comparison["verdict"]
    finding = "no clear difference" if verdict == "alike" else f"the new bundle is {verdict}"
    return "\n".join([*lines, f"{finding} (sign test, p = {comparison['p']:.2g})"])
