"""The limits that a mission is planned within."""

from common.errors import InputError
from common.vehicle import Vehicle, check_can_hover
from planner.mission import TighterLimits
from planner.problem import Bounds


def tightened(vehicle: Vehicle, tighter: TighterLimits) -> Bounds:
    """Return the mission's limits, else the vehicle's, with thrust in reserve for a payload."""
    limits = {}
    for name in tighter.__struct_fields__:
        asked, allowed = getattr(tighter, name), getattr(vehicle.limits, name)
        limits[name] = allowed if asked is None else asked
        if (limits[name] < allowed) if name == "thrust_min" else (limits[name] > allowed):
            raise InputError(
                f"limits.{name} is {asked:g}, looser than the vehicle's {allowed:g}; "
                "a mission may only tighten it"
            )
    check_can_hover(limits["thrust_min"], limits["thrust_max"])
    limits["thrust_max"] = min(limits["thrust_max"], vehicle.loaded_thrust_max)
    return Bounds.new(**limits)
