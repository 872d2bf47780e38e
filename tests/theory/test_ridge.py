import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize, minimize_scalar

import theory
from theory import Spectrum


def log_uniform(low, high):
    return st.floats(np.log(low), np.log(high)).map(lambda value: float(np.exp(value)))


ALPHAS, SIGMAS, BETAS = log_uniform(1e-3, 1e4), log_uniform(1e-3, 10), log_uniform(1, 100)
LAMS = st.one_of(st.just(0.0), log_uniform(1e-9, 1e3))


def simulate(signal, sigma, samples, lam, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((samples, len(signal))) * np.sqrt(signal)
    y = x + sigma * rng.standard_normal(x.shape)
    w = x.T @ y @ np.linalg.pinv(y.T @ y + samples * lam * np.eye(len(signal)), hermitian=True)
    test = ((w - np.eye(len(signal))) ** 2 @ signal).sum() + sigma**2 * (w**2).sum()
    train = ((y @ w.T - x) ** 2).sum() / samples
    return w, test / signal.sum(), train / signal.sum()


@pytest.mark.parametrize(
    ("alpha", "beta", "sigma", "lam", "risk", "train", "value"),
    [
        (2, 4, 0.5, 1e-6, 0.4000, 0.10000, 0.02500),
        (2, 4, 0.5, 0.05, 0.2992, 0.10820, 0.03757),
        (1, 4, 0.5, 0.01, 0.6914, 0.01793, 0.00958),
        (0.5, 4, 0.5, 0.001, 0.5326, 0.00000, 0.00026),
        (0.3, 2, 2, 0.1, 1.2679, 0.00011, 0.00441),
    ],
)
def test_three_routes_agree_with_each_other_and_simulation(
    alpha, beta, sigma, lam, risk, train, value
):
    spectrum = Spectrum.of_subspace(beta, sigma)
    ridge, saddle = theory.ridge_risk(spectrum, alpha, lam), theory.cgmt(alpha, beta, sigma, lam)
    assert ridge.test == pytest.approx(risk, abs=1e-4)
    assert ridge.train == pytest.approx(train, abs=1e-5)
    assert saddle.value == pytest.approx(value, abs=1e-5)
    assert saddle.test_risk == pytest.approx(ridge.test, rel=1e-9)
    cavity = theory.cavity_risk(saddle.train_risk, spectrum, alpha, lam)
    assert cavity == pytest.approx(ridge.test, rel=1e-9)

    n = 600
    w, test, fitted = simulate(1.0 * (np.arange(n) < n / beta), sigma, int(alpha * n), lam)
    assert test == pytest.approx(ridge.test, rel=0.02)
    assert fitted / beta + lam * (w**2).sum() / n == pytest.approx(saddle.value, rel=0.02)


def test_saddle_is_the_min_max_of_the_objective():
    setting = (1.5, 3.0, 0.7, 0.1)

    def inner(pq):
        loss = minimize_scalar(
            lambda tau: -theory.cgmt_objective(*pq, tau, *setting), bounds=(0, 5), method="bounded"
        )
        return -loss.fun

    found = minimize(inner, [0.1, 0.1], method="Nelder-Mead", options={"xatol": 1e-7})
    saddle = theory.cgmt(*setting)
    assert found.fun == pytest.approx(saddle.value, rel=1e-7)
    assert found.x == pytest.approx(np.array([saddle.p, saddle.q]), rel=1e-4)


def test_ridgeless_closed_forms_and_the_peak():
    alpha = np.array([1.2, 2, 50])
    ridge = theory.ridge_risk(Spectrum.of_subspace(4, 0.5), alpha)
    assert ridge.test == pytest.approx(theory.ridgeless_test_risk(alpha, 0.5))
    assert ridge.train == pytest.approx(theory.ridgeless_train_risk(alpha, 0.5))
    assert theory.ridge_risk(Spectrum.of_subspace(4, 0.5), 1).test == np.inf
    assert theory.ridge_risk(Spectrum.of_subspace(4, 0), [0.125, 0.25, 1]).test == pytest.approx(
        [0.5, 0, 0]
    )


def test_bias_and_variance_on_a_power_law():
    signal = 30 / np.arange(1, 121)
    fits = [simulate(signal, 0.7, 90, 0.2, seed) for seed in range(150)]
    weights = np.array([fit[0] for fit in fits])
    variance = (weights.var(0, ddof=1) @ (signal + 0.49)).sum() / signal.sum()
    ridge = theory.ridge_risk(Spectrum.of_signal(signal, 0.7), 0.75, 0.2)
    assert np.mean([fit[1] for fit in fits]) == pytest.approx(ridge.test, rel=0.015)
    assert variance == pytest.approx(ridge.variance, rel=0.03)


def test_optimal_estimator_has_the_optimal_risk():
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((12, 3)))[0]
    w = theory.optimal_estimator(basis @ basis.T, 0.5, lam=0.1)
    risk = (((w @ basis - basis) ** 2).sum() + 0.25 * (w**2).sum()) / 3
    assert risk == pytest.approx((0.35**2 + 0.25) / 1.35**2)
    assert theory.optimal_risk(Spectrum.of_subspace(4, 0.5), 0.1) == pytest.approx(risk)


def test_best_lam_beats_a_fine_grid():
    spectrum, alpha = Spectrum.of_subspace(4, 0.5), np.array([0.3, 1, 8])
    best = theory.ridge_risk(spectrum, alpha, theory.best_lam(spectrum, alpha)).test
    grid = theory.ridge_risk(spectrum, alpha[:, None], np.geomspace(1e-3, 10, 2000)).test
    assert np.all(best <= grid.min(1) + 1e-12)


@given(ALPHAS, BETAS, SIGMAS, LAMS)
def test_ridge_over_wide_ranges(alpha, beta, sigma, lam):
    if abs(alpha - 1) < 1e-6 and lam == 0:
        alpha = 1.001
    spectrum = Spectrum.of_subspace(beta, sigma)
    ridge = theory.ridge_risk(spectrum, alpha, lam)
    assert np.isfinite(ridge.test)
    assert 0 <= ridge.train <= ridge.test * (1 + 1e-9)
    assert ridge.test >= theory.optimal_risk(spectrum) * (1 - 1e-12)
    assert theory.cgmt(alpha, beta, sigma, lam).test_risk == pytest.approx(ridge.test, rel=1e-6)


@given(ALPHAS, BETAS, SIGMAS, LAMS)
def test_descent_over_wide_ranges(alpha, beta, sigma, lam):
    spectrum = Spectrum.of_subspace(beta, sigma)
    lr = theory.stable_lr(spectrum, alpha, lam) / 2
    risks = theory.DescentCurve(spectrum, alpha, lam, lr, 1000)([0, 1, 10, 100, 1000])
    assert risks[0] == pytest.approx(1, abs=1e-7)
    assert np.all(np.isfinite(risks))
    assert risks.min() >= theory.optimal_risk(spectrum) * (1 - 1e-4)


@given(ALPHAS, BETAS, SIGMAS)
def test_pca_over_wide_ranges(alpha, beta, sigma):
    spectrum = Spectrum.of_subspace(beta, sigma)
    risk = theory.pca_risk(spectrum, alpha, theory.subspace_pca(spectrum, alpha, 1 / beta, sigma))
    assert theory.optimal_risk(spectrum) * (1 - 1e-3) <= risk <= 1.26


@pytest.mark.parametrize("bad", [-1, np.nan, np.inf])
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match="alpha"):
        theory.ridge_risk(Spectrum.of_subspace(4, 0.5), bad)
