"""Linear fits: by the formulas for Gaussian data where they hold, and otherwise from a pool."""

from contextlib import suppress

import numpy as np

import theory
from denoisers.data.source import Source
from denoisers.models.estimators import LinearFit
from denoisers.prediction.coverage import gaussian_spectrum
from denoisers.prediction.pairing import (
    Prediction,
    by_epoch,
    one_step,
    optima,
    predict,
    tuned_ridge,
)
from denoisers.prediction.pool import on_host, pool_of
from theory.spectrum import Array


@predict.register
def _linear(fit: LinearFit, source: Source, epochs: int) -> Prediction:
    descent = fit.descent
    if descent and descent.fresh_noise and (fit.features or source.sigma is None):
        raise theory.NoPrediction("the theory of fresh noise needs white noise on a linear model")
    if spectrum := _spectrum(fit, source):
        prediction = _from_spectrum(fit, source, spectrum, epochs)
    else:
        prediction = _from_pool(fit, source, epochs)
    prediction.baselines = optima(fit, source) | prediction.baselines
    if descent and not descent.reaches_minimum:
        prediction.baselines |= tuned_ridge(source, fit.samples)
    elif not fit.is_pca_estimator and fit.problem.freedom > 1:
        prediction.baselines["cavity"] = fit.problem.held_out_error(fit.lam) / source.variance
    return prediction


def _spectrum(fit: LinearFit, source: Source) -> theory.Spectrum | None:
    batched = fit.descent is not None and fit.descent.batches_per_pass > 1
    spectrum, known = gaussian_spectrum(source, fit.samples, batched), source.known_covariance
    if fit.features is None:
        return spectrum
    if not (known and source.gaussian):
        return None
    weights, signal = on_host(fit.features.projection), on_host(known.root @ known.root.T)
    activation = theory.ACTIVATIONS[fit.features.settings["activation"]]
    spectrum = theory.feature_spectrum(weights, signal, known.sigma, activation)
    return spectrum.with_noisy_targets(source.target_sigma, outputs=source.n)


def pca_start(
    source: Source, spectrum: theory.Spectrum, samples: int, sigma: float
) -> theory.PcaStart:
    if source.rank:
        return theory.subspace_pca(spectrum, samples / source.n, source.rank, sigma)
    return theory.spiked_pca(samples / source.n, sigma)


def _from_spectrum(
    fit: LinearFit, source: Source, spectrum: theory.Spectrum, epochs: int
) -> Prediction:
    alpha, descent, sigma = (
        fit.samples / spectrum.dimension,
        fit.descent,
        fit.problem.noise_deviation,
    )
    start = pca_start(source, spectrum, fit.samples, sigma) if fit.pca else None
    if descent is None and start is not None:
        risk = theory.pca_risk(spectrum, alpha, start)
        return Prediction("PCA, by contour integral", one_step(risk, risk), {"converged": risk})
    ridge = float(theory.ridge_risk(spectrum, alpha, fit.lam).test)
    if descent is None:
        prediction = Prediction("ridge, spectral formula", one_step(1.0, ridge))
    elif descent.is_plain:  # step by step as it is asked for, so that any length will do
        if descent.lr >= theory.stable_lr(spectrum, alpha, fit.lam):
            raise theory.NoPrediction("the rate is stable on this sample, but not in theory")
        curve = theory.DescentCurve(spectrum, alpha, fit.lam, descent.lr, descent.steps, start)
        prediction = Prediction(
            "descent, by contour integral", lambda t, _: curve(np.rint(t * descent.epoch_steps))
        )
    else:

        def risks_at(last: int, steps: Array) -> Array:
            plan = descent.plan(fit.lam, last)
            return theory.training_curve(spectrum, alpha, plan, steps, start, sigma)

        prediction = Prediction(
            "descent, by dynamical mean field", by_epoch(risks_at, descent, epochs)
        )
    prediction.baselines["optimal"] = float(theory.optimal_risk(spectrum))
    if descent is None or descent.reaches_minimum:
        prediction.baselines["converged"] = ridge
        # The CGMT's saddle point is derived for clean targets.
        if source.rank and sigma > 0 and fit.features is None and not source.target_sigma:
            saddle = theory.cgmt(alpha, source.n / source.rank, sigma, fit.lam)
            prediction.baselines["cgmt"] = float(saddle.test_risk)
            prediction.objective = None if descent else float(saddle.value)
    return prediction


def _from_pool(fit: LinearFit, source: Source, epochs: int) -> Prediction:
    problem, descent = fit.problem, fit.descent
    pool = pool_of(source, fit.samples, problem.features, problem.width)
    if pool.spectrum.power == 0 or pool.spectrum.rank == 0:
        raise theory.NoPrediction("the data does not vary")
    start = {"pca_sigma": problem.noise_deviation, "rank": source.rank} if fit.pca else {}

    def risks_at(last: int, steps: Array) -> Array:
        plan = descent.plan(fit.lam, last) if descent else theory.Plan(np.zeros(0))
        return pool.descent(fit.samples, plan, steps, sigma=source.sigma, **start)

    if descent is None and fit.pca:
        risk = float(risks_at(0, np.zeros(1))[0])
        return Prediction(
            "PCA, over the pool (Monte Carlo)", one_step(risk, risk), {"converged": risk}
        )
    if descent is None:
        ridge = pool.ridge(fit.samples, fit.lam)
        mean_alone = pool.mean_alone(fit.samples)
        return Prediction(
            "ridge, per-sample equivalent", one_step(mean_alone, ridge), {"converged": ridge}
        )
    prediction = Prediction(
        "descent, over the pool (Monte Carlo)", by_epoch(risks_at, descent, epochs)
    )
    if descent.reaches_minimum:
        with suppress(theory.NoPrediction):
            prediction.baselines["converged"] = pool.ridge(fit.samples, fit.lam)
    return prediction
