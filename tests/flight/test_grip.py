import numpy as np
import pytest

from arm.grip import Grip
from estimation.observers import Disturbances
from flight.grip import Gripping, feel
from flight.signals import TICK_PERIOD


@pytest.mark.parametrize(
    ("thrust_scale", "let_go"),
    [
        (lambda t: 0.96 * 0.85 ** min(t / 2, 1), False),
        (lambda t: 0.82, True),
        (lambda t: 0.96 if t < 2 else 0.78, True),
    ],
    ids=["the battery sags", "overweight", "caught later"],
)
def test_only_a_sudden_load_counts_as_a_snag(thrust_scale, let_go):
    gripping = Gripping.new(closed=True, unladen_scale=1.0)
    for t in np.arange(0.0, 3.0, TICK_PERIOD):
        feel(gripping, t, Grip.HELD, Disturbances.new(thrust_scale=thrust_scale(t)), 0.0, 0.155)
    assert gripping.closed != let_go


def test_a_heavy_drag_opens_fingers_that_have_not_yet_settled():
    gripping = Gripping.new(closed=True, unladen_scale=1.0)
    for t in np.arange(0.0, 0.08, TICK_PERIOD):
        feel(gripping, t, Grip.MOVING, Disturbances.new(thrust_scale=0.7), 0.0, 0.155)
    assert not gripping.closed
