"""What the accelerometer feels that the thrust command does not explain."""

from common.kernel import inlined
from common.records import Record
from common.rotations import quat, rotate, specific_thrust
from common.vectors import (
    GRAVITY,
    UP,
    Stored3,
    add_scaled,
    clamp,
    dot,
    put,
    shortened,
    vec,
)
from common.vehicle import Vehicle
from estimation.filter import Estimate

_MAX_FORCE = 0.4 * GRAVITY  # m/s2; more than this is a collision, and no use to lean against


class ObserverParameters(Record):
    thrust_lag: float  # s, from command to force
    drag: float  # 1/s
    force_bandwidth: float  # rad/s
    scale_bandwidth: float


class Disturbances(Record):
    thrust_scale: float  # acceleration delivered over acceleration asked for; a payload lowers it
    force: Stored3  # m/s2, in the world: gusts, and drag beyond the vehicle file's
    thrust: float  # m/s2; the command, as far as the rotors have followed it


def observer_parameters(vehicle: Vehicle) -> ObserverParameters:
    lag = vehicle.rotors.lag + vehicle.autopilot.delay
    return ObserverParameters.new(
        thrust_lag=lag,
        drag=vehicle.body.drag / vehicle.body.mass,
        force_bandwidth=0.12 / lag,
        scale_bandwidth=0.25 / lag,
    )


@inlined
def observe(
    parameters: ObserverParameters, state: Disturbances, estimate: Estimate, asked: float, dt: float
) -> None:
    """`asked` is the last thrust command, as the acceleration it would give the nominal vehicle."""
    state.thrust += (asked - state.thrust) * dt / (parameters.thrust_lag + 0.5 * dt)
    z_B = rotate(quat(estimate.q_WB), UP)
    felt = add_scaled(specific_thrust(vec(estimate.a_WB)), parameters.drag, vec(estimate.v_WB))
    surprise = add_scaled(felt, -state.thrust_scale * state.thrust, z_B)
    # Along the thrust axis the two cannot be told apart, so the scale takes it all.
    along = dot(surprise, z_B)
    change = parameters.scale_bandwidth * dt * along * state.thrust / (state.thrust**2 + 9.0)
    state.thrust_scale = clamp(state.thrust_scale + change, 0.6, 1.5)
    across, force = add_scaled(surprise, -along, z_B), vec(state.force)
    force = add_scaled(force, parameters.force_bandwidth * dt, add_scaled(across, -1.0, force))
    put(state.force, shortened(force, _MAX_FORCE))
