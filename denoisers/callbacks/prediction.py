"""The one place where an estimator and its data are paired with the theory that describes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, singledispatch

import numpy as np
import torch
from scipy.optimize import NoConvergence
from torch import Tensor

import theory
from denoisers.data.least_squares import FeatureMap
from denoisers.data.source import Source
from denoisers.models.estimators import Deconvolver, Estimator, LinearFit, RectifiedFit
from theory.spectrum import Array

MAX_SAMPLEWISE = 1024  # features; the per-sample equivalent costs 30,000·n² an iteration
_MAX_SAMPLEWISE_BASELINE = 256

# From finished epochs, and the λ at each where the model reports one, to risks.
Curve = Callable[[Array, Sequence[Tensor | None]], Array]


@dataclass
class Prediction:
    """`method` names the theory behind `curve` or, where there is no curve, says why."""

    method: str
    curve: Curve | None = None
    baselines: dict[str, float] = field(default_factory=dict)
    objective: float | None = None
    by_frequency: Callable[[int, Tensor], Array] | None = None


def _host(tensor: Tensor) -> Array:
    return tensor.detach().double().cpu().numpy()


class _Samplewise:
    """The per-sample equivalent on a source's test pairs. It reads them, so it chooses nothing."""

    def __init__(self, source: Source, features: FeatureMap | None = None) -> None:
        self._source, self._features = source, features or (lambda y: y)
        self.pool = theory.Pool(*self._arrays(*source.pairs("pool", source.pool_samples)))

    def _arrays(self, y: Tensor, x: Tensor) -> tuple[Array, Array]:
        return _host(self._features(y.double())), _host(x)

    @cached_property
    def _test(self) -> tuple[Array, Array]:
        return self._arrays(*self._source.test)

    def risk(self, samples: int, lam: float) -> float:
        try:
            errors = self.pool.ridge(samples, lam).errors(*self._test)
        except NoConvergence:  # only at the interpolation peak
            return np.inf
        return float(errors.mean()) / self._source.variance


def _samplewise_obstacle(source: Source, samples: int, width: int) -> str | None:
    if width > MAX_SAMPLEWISE:
        return f"the per-sample equivalent is limited to {MAX_SAMPLEWISE} features"
    if samples < 2 or source.pool_samples < 4 * width:
        return "there are too few pairs to stand for the data"
    return None


@singledispatch
def predict(estimator: Estimator, source: Source, epochs: int) -> Prediction:
    baselines = {} if source.bayes_risk is None else {"optimal": source.bayes_risk}
    alpha = source.samples / source.n
    if source.covariance is not None:
        spectrum = source.covariance.spectrum
        baselines["linear"] = float(
            theory.ridge_risk(spectrum, alpha, theory.best_lam(spectrum, alpha)).test
        )
        baselines["linear_optimal"] = float(theory.optimal_risk(spectrum))
    elif source.n <= _MAX_SAMPLEWISE_BASELINE and not _samplewise_obstacle(
        source, source.samples, source.n
    ):
        equivalent = _Samplewise(source)
        if equivalent.pool.spectrum.floor > 0:
            lam = float(theory.best_lam(equivalent.pool.spectrum, alpha))
            baselines["linear"] = equivalent.risk(source.samples, lam)
    return Prediction("no formula is known for this network", baselines=baselines)


@predict.register
def _(estimator: RectifiedFit, source: Source, epochs: int) -> Prediction:
    prediction = predict(Estimator(), source, epochs)
    if source.covariance is not None:
        prediction.method = (
            "no formula is known at finite α; on zero-mean data ReLU(Wy) cannot beat linear"
        )
        prediction.baselines["optimal"] = theory.relu_optimal_risk(source.covariance.spectrum)
    return prediction


@predict.register
def _(fit: LinearFit, source: Source, epochs: int) -> Prediction:
    if source.redraw_noise:
        return Prediction("the theory is for noise that is drawn once")
    known = source.covariance is not None and (fit.features is None or source.gaussian)
    prediction = _from_covariance(fit, source, epochs) if known else _from_pool(fit, source, epochs)
    if fit.departure:
        return Prediction(
            f"no per-epoch formula is known for {fit.departure}", None, prediction.baselines
        )
    if fit.features is None and not fit.pca and fit.problem.basis.freedom > 1:
        prediction.baselines["cavity"] = (
            float(fit.problem.basis.leave_one_out(fit.lam)) / source.variance
        )
    return prediction


def _from_covariance(fit: LinearFit, source: Source, epochs: int) -> Prediction:
    assert source.covariance is not None
    spectrum, sigma = source.covariance.spectrum, source.covariance.sigma
    if fit.features is not None:
        root, activation = (
            source.covariance.root,
            theory.ACTIVATIONS[fit.features.settings["activation"]],
        )
        spectrum = theory.feature_spectrum(
            _host(fit.features.projection), _host(root @ root.T), sigma, activation
        )
    alpha = fit.problem.samples / spectrum.dimension
    prediction = _gaussian(fit, spectrum, source, epochs)
    prediction.baselines["optimal"] = float(theory.optimal_risk(spectrum))
    if not source.gaussian and source.bayes_risk is not None:
        prediction.baselines["bayes"] = source.bayes_risk
    if source.rank and sigma > 0 and fit.features is None and not (fit.pca and fit.lr is None):
        saddle = theory.cgmt(alpha, source.n / source.rank, sigma, fit.lam)
        prediction.baselines["cgmt"] = float(saddle.test_risk)
        prediction.objective = float(saddle.value) if fit.lr is None else None
    return prediction


def _gaussian(fit: LinearFit, spectrum: theory.Spectrum, source: Source, epochs: int) -> Prediction:
    alpha, start = fit.problem.samples / spectrum.dimension, None
    if fit.pca:
        sigma = fit.problem.noise_deviation
        start = (
            theory.subspace_pca(spectrum, alpha, source.rank, sigma)
            if source.rank
            else theory.spiked_pca(alpha, sigma)
        )
    if fit.lr is None and start is not None:
        risk = theory.pca_risk(spectrum, alpha, start)
        return Prediction(
            "PCA, by contour integral", lambda t, _: np.full(len(t), risk), {"converged": risk}
        )
    converged = float(theory.ridge_risk(spectrum, alpha, fit.lam).test)
    baselines = {"converged": converged}
    if fit.lr is None:
        return Prediction(
            "ridge, spectral formula", lambda t, _: np.where(t > 0, converged, 1.0), baselines
        )
    if fit.departure or fit.lr >= theory.stable_lr(spectrum, alpha, fit.lam):
        return Prediction("model.lr is stable on this sample, but not in theory", None, baselines)
    curve = theory.DescentCurve(spectrum, alpha, fit.lam, fit.lr, epochs, start)
    return Prediction("descent, by contour integral", lambda t, _: curve(t), baselines)


def _from_pool(fit: LinearFit, source: Source, epochs: int) -> Prediction:
    samples = fit.problem.samples
    if obstacle := _samplewise_obstacle(source, samples, len(fit.problem.basis.vectors)):
        return Prediction(obstacle)
    equivalent = _Samplewise(source, fit.problem.features)
    spectrum = equivalent.pool.spectrum
    if spectrum.power == 0 or spectrum.rank == 0:
        return Prediction("the data does not vary")
    if fit.pca and source.sigma is None:
        return Prediction("the theory of PCA needs white Gaussian noise")
    gaussian = _gaussian(fit, spectrum, source, epochs)
    if not (fit.pca and fit.lr is None):
        gaussian.baselines["converged"] = equivalent.risk(samples, fit.lam)
    curve, converged = gaussian.curve, gaussian.baselines["converged"]
    if curve is None or fit.pca:
        gaussian.method += ", assuming Gaussian data" if curve else ""
        return gaussian
    if fit.lr is None:
        return Prediction(
            "ridge, per-sample equivalent",
            lambda t, _: np.where(t > 0, converged, 1 + 1 / samples),
            gaussian.baselines,
        )

    # t steps act much as a further penalty 1/(2·lr·t) does. At that penalty, the per-sample
    # equivalent says by what factor the Gaussian formula is out.
    knots = np.unique(np.geomspace(1, max(epochs, 1), 4).round())
    lams = fit.lam + 1 / (2 * fit.lr * knots)
    factors = [equivalent.risk(samples, lam) for lam in lams] / theory.ridge_risk(
        spectrum, samples / spectrum.dimension, lams
    ).test
    at, factors = np.log1p(np.append(0, knots)), np.append(1 + 1 / samples, factors)
    return Prediction(
        "descent for Gaussian data, corrected by the per-sample equivalent",
        lambda t, lams: curve(t, lams) * np.interp(np.log1p(t), at, factors),
        gaussian.baselines,
    )


@predict.register
def _(fit: Deconvolver, source: Source, epochs: int) -> Prediction:
    g, sigma = fit.problem.power.ravel(), fit.problem.sigma
    if sigma is None:
        return Prediction("the theory of deconvolution needs white Gaussian noise")
    ny, nx = fit.problem.kernel.shape[:2]
    delta, power = ny / nx, source.variance / source.n
    singular = None if fit.eigenvalues is None else np.sqrt(_host(fit.eigenvalues))

    def ridge_mse(lam: Array) -> Array:
        if singular is not None:
            return theory.kernel_mse(g, singular, sigma, lam)
        return theory.joint_law(g, delta, sigma, lam).mse

    baselines = {"optimal": float(ridge_mse(theory.best_penalty(g, sigma)).mean()) / power}
    if fit.solver != "gd":
        baselines["converged"] = float(ridge_mse(np.asarray(fit.lam)).mean()) / power
    evolution = (
        theory.state_evolution(g, delta, sigma, fit.lam, epochs) if fit.solver == "amp" else None
    )

    def by_frequency(epoch: int, lam: Tensor) -> Array:
        if evolution is not None:
            return evolution[epoch]
        return g if fit.solver == "exact" and epoch == 0 else ridge_mse(_host(lam).ravel())

    def curve(t: Array, lams: Sequence[Tensor | None]) -> Array:
        stacked = torch.stack([lam for lam in lams if lam is not None]).cpu()
        return (
            np.array([by_frequency(int(e), lam).mean() for e, lam in zip(t, stacked, strict=True)])
            / power
        )

    method = (
        "AMP's state evolution"
        if evolution is not None
        else "Corollary 1"
        if singular is None
        else "exact, for this kernel"
    )
    return Prediction(method, curve, baselines, by_frequency=by_frequency)
