"""What `sim rig --fault` can do to a flight. docs/failsafes.md gives the response to each."""

from sim.rig.faults import autopilot, computer, hardware, link, mocap, radio, room  # noqa: F401
from sim.rig.faults.catalogue import FAULTS, Fault, Moment, find_fault

__all__ = ["FAULTS", "Fault", "Moment", "find_fault"]
