import numpy as np
import pytest
from scipy.signal import lfilter

import theory

SIGMA = np.sqrt(0.1)


@pytest.mark.parametrize(("delta", "lam"), [(0.5, 0.1), (1, 0.05), (2, 0.0), (0.5, 0.0)])
def test_joint_law_matches_dense_ridge(delta, lam):
    rng, ny, g = np.random.default_rng(0), 400, 0.3
    h = rng.standard_normal((ny, int(ny / delta))) / np.sqrt(ny)
    x = np.sqrt(g) * rng.standard_normal((h.shape[1], 1500))
    y = h @ x + SIGMA * rng.standard_normal((ny, 1500))
    estimate = np.linalg.pinv(h.T @ h + lam * np.eye(h.shape[1]), 1e-10, hermitian=True) @ h.T @ y
    law, mse = theory.joint_law(g, delta, SIGMA, lam), np.mean((estimate - x) ** 2)
    assert np.cov(x.ravel(), estimate.ravel()) == pytest.approx(law.covariance, rel=0.025)
    assert mse == pytest.approx(law.mse, rel=0.025)
    values = np.zeros(h.shape[1])
    values[: min(h.shape)] = np.linalg.svd(h, compute_uv=False)
    assert mse == pytest.approx(theory.kernel_mse(g, values, SIGMA, lam), rel=0.015)


def test_reference_values():
    assert theory.deconvolution_mse(0.1, 0.5, SIGMA, 0.1) == pytest.approx(0.087, abs=5e-4)
    evolution = theory.state_evolution(1, 0.5, SIGMA, 0.1, 200)
    assert evolution[:5] == pytest.approx([1, 0.7341, 0.6226, 0.5759, 0.5563], abs=1e-4)
    assert evolution[-1] == pytest.approx(theory.deconvolution_mse(1, 0.5, SIGMA, 0.1))
    g = theory.ar1_spectrum(256, 0.1 / 0.19, 0.9)
    best = theory.deconvolution_mse(g, 2, SIGMA, theory.best_penalty(g, SIGMA))
    assert (best, theory.deconvolution_mse(g, 2, SIGMA, 0.01)) == pytest.approx(
        (0.061, 0.186), abs=1e-3
    )
    assert theory.deconvolution_mse(1, 1, SIGMA, 0) == np.inf


def test_expected_periodogram_matches_simulation():
    innovations = np.random.default_rng(0).standard_normal((40_000, 116)) * np.sqrt(0.19)
    x = lfilter([1], [1, -0.9], innovations)[:, -16:]
    measured = (np.abs(np.fft.fft(x, norm="ortho")) ** 2).mean(0)
    assert measured == pytest.approx(theory.ar1_periodogram(16, 1, 0.9), rel=0.03)
