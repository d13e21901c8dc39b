import numpy as np
import pytest
from scipy import stats


def assert_uniform(values, low, high):
    slack = 0.05 * (high - low)
    assert low <= np.min(values) < low + slack
    assert high - slack < np.max(values) <= high
    assert stats.kstest(np.ravel(values), "uniform", (low, high - low)).pvalue > 1e-4


def assert_normal(values, spread):
    assert stats.kstest(np.ravel(values), "norm", (0, spread)).pvalue > 1e-4
    assert np.std(values) == pytest.approx(spread, rel=0.06)
