"""What the safety check cannot see of a window: a thrown object's flight, and a sweep's end."""

import math

import numpy as np

from common.vectors import GRAVITY, norm, vec
from planner.refusal import solid_names
from planner.scenery import SWEEP_TIME
from planner.search import gap_at
from planner.solids import distance
from planner.steps import ThrowStep
from planner.trajectory import Trajectory
from planner.window import Course, Window

_INSTANT = 0.005  # s between the points of a free flight that are looked at


def objection(course: Course, window: Window, kept: Trajectory) -> str | None:
    """Return why the kept part of a safe trajectory must not fly all the same."""
    stage = course.stages[window.steps.start]
    if course.scenery.moves and kept.duration > SWEEP_TIME:
        return (
            f"moving things are foreseen for {SWEEP_TIME:g} s, and the flight among them would "
            f"take {kept.duration:.2f} s; start nearer, or loosen the limits"
        )
    if window.steps and isinstance(stage.step, ThrowStep) and stage.item:
        released, radius = kept.events[0].t, norm(stage.item.size) / 2
        before, after = kept.sample([released - _INSTANT, released + _INSTANT]).tool
        p, v = (before + after) / 2, (after - before) / (2 * _INSTANT)
        # Down to where the bin itself, which is a solid here, would be the nearest.
        drop = max(p[2] - stage.step.into[2] - radius - 0.01, 0.0)
        lasts = (v[2] + math.sqrt(v[2] ** 2 + 2 * GRAVITY * drop)) / GRAVITY
        for t in np.arange(0.0, lasts, _INSTANT).tolist():
            point = vec((p + t * v - (0.0, 0.0, GRAVITY * t**2 / 2)).tolist())
            if gap_at(window.problem.solids, point, radius) < radius:
                gaps = [distance(solid, point)[0] for solid in window.problem.solids]
                name = solid_names(course, window)(int(np.argmin(gaps)))
                return (
                    f"clearance: the thrown object would meet {name} "
                    f"{t:.3f} s after its release; clear the way to the bin"
                )
    return None
