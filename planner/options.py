"""The options of every command that plans."""

from dataclasses import dataclass
from pathlib import Path

from cyclopts import Parameter

from common.cli import VehicleOption, say
from common.start_up import quick_start
from common.vehicle import load_vehicle
from planner.bundle import Method
from planner.planning import Planner


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class PlannerOptions:
    method: Method | None = None
    """How to seed and judge a grasp, throw or gate; by default the bundle's best."""
    vehicle: VehicleOption = None
    models: Path | None = None
    """A bundle's folder, in place of the shipped bundle."""

    def planner(self) -> Planner:
        with quick_start():
            return Planner(load_vehicle(self.vehicle), self.method, self.models)

    def mention_fallback(self, planner: Planner) -> None:
        """Call it once the input has proved good, so that an error stays one line."""
        if planner.bundle is None and self.method is None:
            say("The shipped models are for another vehicle, so the heuristic seed is used")


DEFAULTS = PlannerOptions()
