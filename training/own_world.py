"""Disturbances for one's own vehicle. The benchmark's lie about the reference vehicle's values."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from common.vehicle import Vehicle, load_vehicle
from planner.mission import Mission
from sim.draws import Draws, draw

World = Callable[[Mission], Draws]


def world_of(vehicle: Vehicle) -> World:
    """Return the benchmark's draws, moved to lie about this vehicle's lag, drag and delays."""
    return partial(_moved, vehicle, load_vehicle())


def _moved(own: Vehicle, usual: Vehicle, mission: Mission) -> Draws:
    drawn = draw(mission)
    return replace(
        drawn,
        rotor_lag=max(drawn.rotor_lag + (own.rotors.lag - usual.rotors.lag), own.rotors.lag / 2),
        drag=max(drawn.drag + (own.body.drag - usual.body.drag), 0.0),
        command_delay=max(drawn.command_delay + (own.autopilot.delay - usual.autopilot.delay), 0.0),
        mocap_delay=max(drawn.mocap_delay + (own.mocap.delay - usual.mocap.delay), 0.0),
    )
