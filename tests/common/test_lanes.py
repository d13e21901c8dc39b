import numpy as np
import pytest

from common.kernel import kernel
from common.lanes import WIDTH, lane, load, padded, splat, store, total


@kernel
def combine(source, target):
    a, b = load(source, (0,)), load(source, (1, 3))
    store(target, (1, 1), a * b - 2.0 * a + splat(0.5))
    return total(a), lane(b, 0), lane(b, WIDTH - 1)


def test_lanes_agree_with_numpy_and_touch_only_their_eight_floats():
    source, target = np.random.default_rng(0).normal(size=(2, 11)), np.zeros((2, 11))
    a, b = source[0, :8], source[1, 3:]
    assert combine(source, target) == pytest.approx((a.sum(), b[0], b[-1]))
    expected = np.zeros_like(target)
    expected[1, 1:9] = a * b - 2 * a + 0.5
    assert target == pytest.approx(expected)


def test_a_product_is_the_same_however_it_is_used():
    @kernel
    def use(x, again):
        a = splat(x)
        product = 3.0 * a
        for _ in range(again):
            product = product + a * a
        return lane(product, 0), total(a * a), lane(1.0 - a * a * a, 0), lane(a * a - a, 0)

    assert [use(2.0, again) for again in (0, 2)] == [(6, 32, -7, 2), (14, 32, -7, 2)]


def test_counts_round_up_to_whole_lanes():
    assert [padded(count) for count in (0, 1, 8, 9)] == [0, 8, 8, 16]
