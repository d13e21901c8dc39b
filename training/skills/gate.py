"""Training for gates, from the solver's feedback alone."""

import numpy as np
from msgspec.structs import replace

from common.vehicle import Vehicle
from planner.mission import Mission
from planner.tasks.gate import least_size
from sim import suites

SUITES = ("gate",)


def scene(vehicle: Vehicle, seed: int, index: int) -> Mission:
    """The suite's scenes, with slots of many sizes that this vehicle can pass, and any roll."""
    mission = suites.scene("gate", index, seed, "training")
    rng = np.random.default_rng([seed, index])
    width, height = least_size(vehicle, None)
    size = width + rng.uniform(0.1, 0.25), height + rng.uniform(0.02, 0.1)
    return replace(
        mission, steps=(replace(mission.steps[0], size=size, roll_deg=rng.uniform(-50, 50)),)
    )
