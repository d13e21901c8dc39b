"""Every form of a network agrees with the one that was trained."""

import jax
import numpy as np
import pytest

from planner.bundle import load_bundle, prior_file
from planner.critic_cost import energy as compiled_energy
from planner.features import FEATURES
from planner.networks import Network
from training import mlp
from training.critic_model import energy


@pytest.fixture(scope="module")
def bundle(printed, vehicle):
    return load_bundle(printed["bundle"], vehicle)


@pytest.mark.parametrize(
    ("method", "stage"),
    [("offline", "offline"), ("evolved", "evolved"), ("critic-cost", "aligned")],
)
def test_a_prior_in_onnx_agrees_with_jax(finished, bundle, method, stage):
    model = getattr(finished, stage)
    conditions = np.random.default_rng(0).uniform(*model["trusted"], (50, len(model["input_mean"])))
    scaled = (conditions - model["input_mean"]) / model["input_scale"]
    outputs = np.asarray(mlp.forward(mlp.from_arrays(model), scaled))
    expected = outputs @ model["output_basis"] + model["output_mean"]
    exported = np.hstack(Network(bundle.files[prior_file("grasp", method)])(conditions))
    np.testing.assert_allclose(exported, expected, atol=1e-4)


def test_the_critic_in_onnx_and_compiled_agrees_with_jax(finished, bundle):
    features, layers = finished.all_examples.features[::20], mlp.from_arrays(finished.critic)
    logits, critic = mlp.forward(layers, features), bundle.critic()
    energies = np.asarray(energy(logits))
    slopes = np.asarray(jax.grad(lambda x: energy(mlp.forward(layers, x)).sum())(features))
    assert np.ptp(energies) > 1
    for exported, expected in zip(critic.network(features), (energies, logits), strict=True):
        np.testing.assert_allclose(exported, expected, rtol=1e-3, atol=1e-3)
    record = critic.compiled[0]
    for inputs, expected, slope in zip(features, energies, slopes, strict=True):
        record.features[0, :FEATURES] = inputs
        assert compiled_energy(record) == pytest.approx(expected, rel=1e-3, abs=1e-3)
        assert record.features[1, :FEATURES] == pytest.approx(
            slope, abs=2e-3 * float(abs(slope).max())
        )
