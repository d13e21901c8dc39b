import numpy as np
import pytest

from estimation.filter import Estimate
from estimation.observers import Disturbances, observe, observer_parameters


def settled(vehicle, asked, **seen):
    parameters = observer_parameters(vehicle)
    state = Disturbances.new(thrust_scale=1.0, thrust=9.81)
    estimate = Estimate.new(q_WB=(1, 0, 0, 0), **seen)
    for _ in range(600):
        observe(parameters, state, estimate, asked, 0.005)
    return state


def test_a_payload_shows_as_a_lower_thrust_scale(vehicle):
    state = settled(vehicle, asked=1.1 * 9.81)
    assert state.thrust_scale == pytest.approx(1 / 1.1, abs=1e-3)
    assert state.force == pytest.approx(np.zeros(3), abs=1e-3)


def test_a_push_from_the_side_shows_as_a_force(vehicle):
    state = settled(vehicle, asked=9.81, a_WB=(0.5, -0.3, 0))
    assert state.force == pytest.approx([0.5, -0.3, 0], abs=5e-3)
    assert state.thrust_scale == pytest.approx(1, abs=1e-3)


def test_the_vehicles_own_drag_is_no_disturbance(vehicle):
    slowing = -3 * vehicle.body.drag / vehicle.body.mass
    state = settled(vehicle, asked=9.81, v_WB=(3, 0, 0), a_WB=(slowing, 0, 0))
    assert state.force == pytest.approx(np.zeros(3), abs=1e-3)


@pytest.mark.parametrize("blow", [-100.0, 100.0])
def test_a_collision_cannot_run_the_estimates_away(vehicle, blow):
    state = settled(vehicle, asked=9.81, a_WB=(blow, 0, blow))
    assert 0.5 < state.thrust_scale < 2
    assert np.linalg.norm(state.force) < 9.81 / 2
