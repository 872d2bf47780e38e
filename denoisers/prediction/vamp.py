"""VAMP's state evolution from the prior's error curve, at the iterations where it holds."""

import numpy as np

import theory
from denoisers.data.conv import Conv
from denoisers.layers.priors import NetworkPrior, SoftThreshold, SparsePrior
from denoisers.layers.vamp import ITERATIONS
from denoisers.models.vamp_solver import VampDeconvolver
from denoisers.prediction.error_curve import MeasuredCurve, kurtosis
from denoisers.prediction.pairing import Prediction
from denoisers.prediction.pool import on_host
from theory.spectrum import Array
from theory.vamp import ErrorCurve, sparse_error_curve, vamp_evolution

_TOLERANCE = 0.05
_FEWEST_COUPLED, _FEWEST_CHANNELS_FOR_COLOUR = 64, 32
_SMALL_SWING = 0.14  # past this, a few stretches of the signal lag behind for good
_LAGGING = 1.5  # chosen on 420 small runs at random settings
_ROUNDING = 1e-9  # the least risk that single precision follows
_TO_CONVERGE = 300
_UNSURE = "the transition or of rare errors, where this size is too small for it"


def vamp_prediction(fit: VampDeconvolver, source: Conv, epochs: int) -> Prediction:
    """State evolution, beside the best ridge (`linear`) and the Bayes fixed point (`optimal`)."""
    problem, power, sigma = fit.problem, source.signal_var, source.sigma or 0.0
    v, g = on_host(fit.eigenvalues), problem.power
    ridge = theory.kernel_mse(g, np.sqrt(v), sigma, theory.best_penalty(g, sigma))
    baselines = {"linear": float(ridge.mean()) / power}
    if source.innovations == "gaussian" and not source.ar:
        bayes = sparse_error_curve(source.density, power, source.kernel.is_complex())
        fixed_point = vamp_evolution(bayes, v, sigma, power, _TO_CONVERGE)[-1]
        baselines["optimal"] = float(fixed_point) / power

    try:
        usual, holds = _evolution(fit, source, v, max(epochs, ITERATIONS))
    except theory.NoPrediction as error:
        return Prediction(str(error), None, baselines)
    known = np.where(np.logical_and(holds, usual > _ROUNDING), usual, np.nan)
    method = "VAMP's state evolution"
    if np.isnan(known[epochs]):
        method += ", short of " + ("rounding error" if holds[epochs] else _UNSURE)
    return Prediction(method, lambda done, _: known[done.astype(int)], baselines)


def _evolution(fit: VampDeconvolver, source: Conv, v: Array, steps: int) -> tuple[Array, Array]:
    """The risk after each step, and whether a run of this size will come within the tolerance."""
    (curve, start), swing = _error_curve(fit, source), _local_swing(fit, source)
    x, sigma = fit.problem.test.x, source.sigma or 0.0
    levels: list[float] = []

    def noted(tau: float) -> tuple[float, float]:
        levels.append(tau)
        return curve(tau)

    def risks(followed: ErrorCurve, side: int) -> Array:
        errors = vamp_evolution(followed, v, sigma, start, steps, np.exp(side * swing))
        return errors / source.signal_var

    usual, easier, harder = risks(noted, 0), risks(curve, -1), risks(curve, 1)
    # On ±s samples, for one, errors are far rarer than non-zero samples, and so they vary more.
    rarity = np.full(steps + 1, signal_rarity := kurtosis(x))
    if isinstance(curve, MeasuredCurve):
        rarity[1 : len(levels) + 1] = np.maximum(list(map(curve.rarity, levels)), signal_rarity)
    rarity = np.maximum.accumulate(rarity)
    excess, stretches = rarity / signal_rarity, x[:, 0].numel() / source.kernel.shape[2]
    # Stretches of a signal differ in difficulty. That biases their mean error where the response
    # is curved, and leaves it to chance where it is steep. Those that fall behind may stay there.
    with np.errstate(invalid="ignore", divide="ignore"):
        bend, steepness = np.abs((easier + harder) / 2 / usual - 1), np.abs(harder - easier) / usual
    if swing > _SMALL_SWING and not (bend < _TOLERANCE).all():
        raise theory.NoPrediction("the kernel couples too few non-zero samples for state evolution")
    bias = excess * (np.maximum.accumulate(bend) + _LAGGING * swing * steepness)
    chance = steepness * (excess / stretches) ** 0.5
    rare_errors = 2 * ((rarity - signal_rarity) / x.numel()) ** 0.5
    return usual, np.hypot(bias, chance) + rare_errors < _TOLERANCE


def _local_swing(fit: VampDeconvolver, source: Conv) -> float:
    """The relative deviation of the error from one kernel's length of the signal to the next."""
    (_, nx, k), g = source.kernel.shape, fit.problem.power
    if nx * k < _FEWEST_COUPLED:
        raise theory.NoPrediction("the kernel couples too few samples for state evolution")
    if source.ar and nx < _FEWEST_CHANNELS_FOR_COLOUR:
        raise theory.NoPrediction("state evolution needs a white signal, or more channels")
    correlation_time = np.mean(g**2) / np.mean(g) ** 2
    return float(kurtosis(fit.problem.test.x) / 3 * correlation_time / (nx * k)) ** 0.5


def _error_curve(fit: VampDeconvolver, source: Conv) -> tuple[ErrorCurve, float]:
    """The prior's curve, by quadrature where there is a formula, and the power of its signals."""
    signal = {"density": source.density, "power": source.signal_var}
    is_bayes = isinstance(fit.prior, SparsePrior) and fit.prior.settings == signal
    if source.innovations == "gaussian" and (is_bayes or isinstance(fit.prior, SoftThreshold)):
        threshold, is_complex = fit.prior.settings.get("threshold"), source.kernel.is_complex()
        curve = sparse_error_curve(source.density, source.signal_var, is_complex, threshold)
        return curve, source.signal_var
    if source.ar and isinstance(fit.prior, NetworkPrior):
        raise theory.NoPrediction(
            "state evolution needs a white signal when the prior is a network"
        )
    measured = MeasuredCurve(fit.prior, fit.problem.test.x, source)
    return measured, measured.power
