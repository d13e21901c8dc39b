"""The rungs of the commissioning ladder that fly. Each uses a mission for its room and `start`."""

import math

import numpy as np
from msgspec.structs import replace

from common.errors import InputError
from common.records import Array
from common.vectors import UP, ZERO, add_scaled
from flight.controller import derive_gains
from flight.sample import Sample
from flight.service.manoeuvre import Manoeuvre
from flight.service.missions import prepare
from flight.service.sortie import SETTLING_TIME, Interrupted, Sortie
from flight.signals import TICK_PERIOD
from flight.tick import RATE_STEP_TIME
from planner.mission import Mission
from planner.scenery import with_steps
from planner.steps import GraspStep

MAX_HOVER_ERROR = 0.03  # m rms
THRUST_TOLERANCE = 0.15
RISE_TOLERANCE = 0.03  # s

_LAST_SECOND = round(1.0 / TICK_PERIOD)  # samples
_STEP_RATE = 1.0  # rad/s
_PHANTOM_HEIGHT = 0.3  # m above the real object


async def hover(sortie: Sortie, mission: Mission, seconds: float = 10.0) -> None:
    await _go_up(sortie, mission)
    with sortie.cockpit.recording() as samples:
        await sortie.hover(seconds)
    flown = as_table(samples)
    error = float(np.sqrt(np.mean(np.sum((flown["p_WB"] - flown["wanted_p_WB"]) ** 2, axis=1))))
    scale = float(flown["thrust_scale"][-_LAST_SECOND:].mean())
    sortie.results |= {"error_rms": error, "thrust_scale": scale}
    sortie.say(f"held to {error * 1e3:.0f} mm rms, with {scale:.2f} times the expected thrust")
    if abs(scale - 1.0) > THRUST_TOLERANCE:
        raise Interrupted(f"multiply rotors.max_thrust by {scale:.2f}, or weigh the vehicle again")
    if error > MAX_HOVER_ERROR:
        raise Interrupted("the hover is too loose to grasp from; look at the log, and at draughts")


async def rate_step(sortie: Sortie, mission: Mission) -> None:
    """Time the autopilot's rate loop, which the controller inverts."""
    cockpit, gains = sortie.cockpit, derive_gains(sortie.crew.vehicle, TICK_PERIOD)
    await _go_up(sortie, mission)
    wrong = []
    for axis, name in enumerate(("roll", "pitch")):
        rates = tuple(_STEP_RATE * (axis == other) for other in range(3))
        leg = await sortie.crew.route("rate_step", cockpit.pose, rates)
        with cockpit.recording() as samples:
            await sortie.fly(leg, f"stepping the {name} rate", "execute")
        rise = _rise_time(as_table(samples)["inputs"], float(leg.reference.begins), axis)
        expected = float(gains.delay + gains.rate_lag[axis])
        sortie.results[name] = {"rise": rise if rise < math.inf else None, "expected": expected}
        sortie.say(f"{name} rate: 63% in {rise * 1e3:.0f} ms, {expected * 1e3:.0f} ms expected")
        wrong += [name] * (abs(rise - expected) > RISE_TOLERANCE)
        await sortie.hover(SETTLING_TIME)
    if wrong:
        raise Interrupted(
            f"the {' and '.join(wrong)} response is not the vehicle file's; "
            "check body.inertia, rotors.lag and autopilot.delay"
        )


async def empty_grasp(sortie: Sortie, mission: Mission, speed_scale: float = 0.5) -> None:
    """Grasp the air above the object. The gripper has to notice that it holds nothing."""
    step = next((step for step in mission.steps if isinstance(step, GraspStep)), None)
    if step is None:
        raise InputError("the mission has no grasp to rehearse; add a [[step]]")
    item = mission.objects[mission.object_index(step.object)]
    above = add_scaled(item.center, _PHANTOM_HEIGHT, UP)
    phantom = replace(item, name=f"air above {item.name}", center=above, velocity=ZERO)
    rehearsal = replace(step, object=phantom.name)
    mission = with_steps(mission, (rehearsal,), objects=(*mission.objects, phantom))
    await prepare(sortie, mission, speed_scale, None)
    await sortie.go_to_start()
    leg = await sortie.crew.manoeuvre(sortie.cockpit.pose, None, speed_scale)
    with sortie.cockpit.recording() as samples:
        outcome = await Manoeuvre(sortie, leg).fly()
    if outcome == "held":
        raise Interrupted("the empty gripper seems to hold something; run `arm calibrate`")
    if outcome != "missed":
        sortie.carry_on()
    flown = as_table(samples)
    since = flown["inputs"]["now"] - leg.reference.begins
    grasp = flown[np.argmin(abs(since - leg.trajectory.events[0].t))]
    error = sortie.results["body_error"] = math.dist(grasp["p_WB"], grasp["wanted_p_WB"])
    sortie.say(f"the body was {error * 1e3:.0f} mm off at the grasp, and the miss was noticed")


def as_table(samples: list[Sample]) -> Array:
    return np.asarray(Sample.table(samples))


async def _go_up(sortie: Sortie, mission: Mission) -> None:
    await sortie.enter(with_steps(mission, ()))
    await sortie.crew.route("landing", await sortie.rehearse_way_to_start())
    await sortie.go_to_start()


def _rise_time(inputs: Array, begins: float, axis: int) -> float:
    step = inputs[(inputs["now"] >= begins) & (inputs["now"] <= begins + RATE_STEP_TIME)]
    risen = step["now"][step["gyro"][:, axis] >= (1.0 - 1.0 / math.e) * _STEP_RATE]
    return float(risen[0] - step["now"][0]) if len(risen) else math.inf
