import numpy as np
import pytest

import theory
from theory import DescentCurve, Spectrum

SUBSPACE = Spectrum.of_subspace(4, 0.5)
STEPS = [0, 1, 3, 10, 30, 100, 300]


def descend(signal, sigma, samples, lam, lr, steps, start=None):
    rng, n = np.random.default_rng(1), len(signal)
    x = rng.standard_normal((samples, n)) * np.sqrt(signal)
    y = x + sigma * rng.standard_normal(x.shape)
    second, cross = y.T @ y / samples, x.T @ y / samples
    w = np.zeros((n, n))
    if start is not None:
        z, v = np.linalg.eigh(second)
        kept = z > start.threshold
        w = v[:, kept] * start.gain(z[kept]) @ v[:, kept].T
    risks = []
    for _ in range(steps + 1):
        risks.append(((w - np.eye(n)) ** 2 @ signal).sum() + sigma**2 * (w**2).sum())
        w = w - 2 * lr * (w @ second - cross + lam * w)
    return np.array(risks) / signal.sum()


def test_reference_curves():
    from_zero = DescentCurve(SUBSPACE, 2, 0, 0.1, 300)(STEPS)
    from_pca = DescentCurve(SUBSPACE, 2, 0, 0.1, 300, theory.subspace_pca(SUBSPACE, 2, 0.25, 0.5))
    assert from_zero == pytest.approx([1, 0.6588, 0.3907, 0.2568, 0.2729, 0.3368, 0.3879], abs=1e-4)
    assert from_pca(STEPS) == pytest.approx(
        [0.3181, 0.2816, 0.2534, 0.2461, 0.2728, 0.3368, 0.3879], abs=1e-4
    )


@pytest.mark.parametrize(
    ("alpha", "beta", "sigma", "risk"),
    [(0.5, 4, 0.5, 0.5683), (0.15, 4, 0.5, 0.7788), (0.5, 10, 1.5, 1.1247), (4, 2, 2, 0.9467)],
)
def test_pca_alone(alpha, beta, sigma, risk):
    spectrum = Spectrum.of_subspace(beta, sigma)
    start = theory.subspace_pca(spectrum, alpha, 1 / beta, sigma)
    assert theory.pca_risk(spectrum, alpha, start) == pytest.approx(risk, abs=2e-4)


@pytest.mark.parametrize(("alpha", "lam", "share"), [(0.5, 0, 0.5), (1, 0.1, 0.95), (3, 0, 0.02)])
def test_curve_follows_plain_descent(alpha, lam, share):
    signal = 1.0 * (np.arange(400) < 100)
    lr = share * theory.stable_lr(SUBSPACE, alpha, lam)
    predicted = DescentCurve(SUBSPACE, alpha, lam, lr, 40)(np.arange(41))
    assert descend(signal, 0.5, int(400 * alpha), lam, lr, 40) == pytest.approx(
        predicted, rel=0.025
    )


def test_spiked_start_on_a_power_law():
    signal = 4 * np.arange(1, 501) ** -0.4
    spectrum, start = Spectrum.of_signal(signal, 0.6), theory.spiked_pca(2, 0.6)
    predicted = DescentCurve(spectrum, 2, 0.05, 0.05, 20, start)(np.arange(21))
    assert descend(signal, 0.6, 1000, 0.05, 0.05, 20, start) == pytest.approx(predicted, rel=0.015)


@pytest.mark.parametrize(("alpha", "lam"), [(0.4, 0), (1, 0.01), (2, 0), (2, 5)])
def test_descent_ends_at_ridge(alpha, lam):
    curve = DescentCurve(SUBSPACE, alpha, lam, theory.stable_lr(SUBSPACE, alpha, lam) / 2, 10**6)
    assert curve(10**6) == pytest.approx(theory.ridge_risk(SUBSPACE, alpha, lam).test, rel=1e-7)


def test_best_stop_is_the_minimum_over_every_step():
    curve = DescentCurve(SUBSPACE, 2, 0, 0.001, 5000)
    risks = curve(np.arange(5001))
    assert curve.best_stop() == pytest.approx((risks.argmin(), risks.min()))


def test_unstable_rate_is_refused_with_the_bound():
    with pytest.raises(ValueError, match=r"below 0\.41"):
        DescentCurve(SUBSPACE, 2, 0, 0.5, 10)


@pytest.mark.parametrize("share", [0.01, 0.9999])
def test_a_long_curve_is_the_same_as_its_single_steps(share):
    lr, start = share * theory.stable_lr(SUBSPACE, 1.1), theory.spiked_pca(1.1, 0.5)
    curve = DescentCurve(SUBSPACE, 1.1, 0, lr, 50_000, start)
    some = np.append(np.geomspace(1, 50_000, 100).astype(int), [0, 49_999])
    assert curve(np.arange(50_001))[some] == pytest.approx(curve(some), rel=1e-8)
