"""An autopilot that behaves on the wire as PX4 does, for the rig and for tests."""

from flight.px4.standin.autopilot import StandIn

__all__ = ["StandIn"]
