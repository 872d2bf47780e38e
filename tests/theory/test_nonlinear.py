import numpy as np
import pytest
from scipy.stats import norm

import theory


def test_hermite_coefficients_of_relu_and_a_polynomial():
    root = np.sqrt(2 * np.pi)
    relu = theory.hermite_coefficients(theory.ACTIVATIONS["relu"], 4)
    assert relu == pytest.approx([1 / root, 0.5, 1 / (root * 2**0.5), 0, -1 / (root * 24**0.5)])
    assert theory.hermite_coefficients(lambda u: u**3, 3) == pytest.approx([0, 3, 0, 6**0.5])


@pytest.mark.parametrize("name", theory.ACTIVATIONS)
def test_feature_moments_match_sampling(name):
    rng, signal = np.random.default_rng(0), np.linspace(0.1, 2, 10)
    weights = rng.standard_normal((6, 10)) / 3
    x = rng.standard_normal((400_000, 10)) * np.sqrt(signal)
    features = theory.ACTIVATIONS[name]((x + 0.5 * rng.standard_normal(x.shape)) @ weights.T)
    covariance, cross = theory.feature_moments(
        weights, np.diag(signal), 0.5, theory.ACTIVATIONS[name]
    )
    assert covariance == pytest.approx(np.cov(features.T), abs=6e-3)
    assert cross == pytest.approx(x.T @ features / len(x), abs=6e-3)


@pytest.mark.parametrize(("density", "sigma"), [(0.1, 0.5), (0.5, 0.1), (0.05, 2)])
def test_sparse_bayes_risk_matches_the_posterior_mean(density, sigma):
    rng, size = np.random.default_rng(0), 2_000_000
    c = rng.standard_normal(size) * (rng.random(size) < density) / np.sqrt(density)
    y = c + sigma * rng.standard_normal(size)
    slab = density * norm.pdf(y, scale=np.sqrt(1 / density + sigma**2))
    estimate = (
        slab / (slab + (1 - density) * norm.pdf(y, scale=sigma)) * y / (1 + density * sigma**2)
    )
    expected = theory.sparse_bayes_risk(density, sigma)
    assert np.mean((estimate - c) ** 2) == pytest.approx(expected, rel=0.015)


@pytest.mark.parametrize(("samples", "lam"), [(24, 0.0), (24, 0.3), (48, 0.1), (200, 0.0)])
def test_samplewise_equivalent_holds_for_heavy_tails(samples, lam):
    rng, n = np.random.default_rng(0), 48

    def draw(size):
        x = rng.standard_normal((size, n)) * np.arange(1, n + 1) ** -0.7
        x = 1 + x * np.exp(0.8 * rng.standard_normal((size, 1)))
        return x + 0.3 * rng.standard_normal(x.shape), x

    (y, x), (test_y, test_x) = draw(20_000), draw(2000)
    errors = []
    for _ in range(300):
        rows = rng.choice(len(y), samples)
        inputs, targets = y[rows] - y[rows].mean(0), x[rows] - x[rows].mean(0)
        w = np.linalg.solve(
            inputs.T @ inputs / samples + (lam + 1e-9) * np.eye(n), inputs.T @ targets
        )
        estimate = (test_y - y[rows].mean(0)) @ w / samples + x[rows].mean(0)
        errors.append(((estimate - test_x) ** 2).sum(1).mean())
    predicted = theory.Pool(y, x).ridge(samples, lam).errors(test_y, test_x).mean()
    assert predicted == pytest.approx(np.mean(errors), rel=0.03)
