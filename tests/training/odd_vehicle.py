"""A rig vehicle that is not as the reference file says."""

from dataclasses import replace
from functools import partial, reduce
from unittest.mock import patch

from msgspec import structs

from sim.draws import draw
from sim.rig.bench import Setup
from sim.rig.flight import fly_rig
from sim.rig.service import ServiceProcess

PLANTED = {
    "rotors.max_thrust": 7.5,
    "rotors.lag": 0.045,
    "body.drag": 0.35,
    "autopilot.delay": 0.02,
    "mocap.delay": 0.03,
}


def planted_in(vehicle):
    return {key: reduce(getattr, key.split("."), vehicle) for key in PLANTED}


def fly_odd(mission, logs, vehicle=None, models=None, **others):
    def service(config, *arguments):
        return ServiceProcess(structs.replace(config, retries=0), *arguments)

    drawer = partial(draw_odd, **others)
    with patch.multiple("sim.rig.bench", draw_for=drawer, ServiceProcess=service):
        return fly_rig(mission, Setup(vehicle, stepped=True, logs=logs, models=models))


def draw_odd(believed, mission, **others):
    """Make the same physical vehicle, whatever its file is `believed` to be."""
    return replace(
        draw(mission),
        mass_scale=1.0,
        thrust_scale=PLANTED["rotors.max_thrust"] / believed.rotors.max_thrust,
        rotor_lag=PLANTED["rotors.lag"],
        drag=PLANTED["body.drag"],
        command_delay=PLANTED["autopilot.delay"],
        mocap_delay=PLANTED["mocap.delay"],
        **others,
    )
