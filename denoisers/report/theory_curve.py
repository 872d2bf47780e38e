"""The theory between a series' measured points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.interpolate import Akima1DInterpolator

import theory
from denoisers.report.table import Results
from theory.spectrum import Array

_POINTS = 200
_NEAR_ONE = 1 + np.outer([-1, 1], np.geomspace(1e-7, 0.1, 40)).ravel()  # where peaks are
Formula = Callable[[Array], Array]


class TheoryCurve(NamedTuple):
    """`y` is NaN where there is no prediction. At x = `pole` it is unbounded."""

    x: Array
    y: Array
    pole: float | None = None


def _ridge_formula(setting: Callable, column: str) -> Formula:
    n, sigma, lam = setting("data.n"), setting("data.sigma"), setting("lam")
    if setting("data") == "power_law":
        spectrum = theory.Spectrum.of_power_law(n, setting("data.exponent"), sigma)
    else:
        beta = n / (setting("data.d") or round(n / setting("data.beta")))
        if column == "theory_objective":
            return lambda alpha: theory.cgmt(alpha, beta, sigma, lam).value
        spectrum = theory.Spectrum.of_subspace(beta, sigma)
    spectrum = spectrum.with_noisy_targets(setting("data.target_sigma") or 0)
    return lambda alpha: theory.ridge_risk(spectrum, alpha, lam).test


def _deconvolution_formula(setting: Callable) -> Formula:
    # The error is linear in each frequency's power, so only their mean matters.
    power, sigma, lam = setting("data.signal_var"), setting("data.sigma"), setting("lam")
    return lambda delta: theory.joint_law(power, delta, sigma, lam).mse / power


def _from_formula(setting: Callable, part: pd.DataFrame, x: str, column: str) -> TheoryCurve | None:
    """Exact ridge along the amount of data, if its formula gives the recorded predictions too."""
    if setting("lam") is None or part[column].isna().all():
        return None
    if x == "data.delta" and (ny := setting("data.ny")):
        formula, unit, ratios = _deconvolution_formula(setting), 1, ny / (ny / part[x]).round()
    elif x in ("data.alpha", "data.samples") and setting("data") in ("subspace", "power_law"):
        formula, ratios = _ridge_formula(setting, column), part["samples"] / setting("data.n")
        unit = setting("data.n") if x == "data.samples" else 1
    else:
        return None
    known = part[column].notna()
    if not np.allclose(formula(ratios[known].to_numpy()), part[column][known], 1e-4, 0):
        return None
    low, high = part[x].min() / unit, part[x].max() / unit
    near = _NEAR_ONE[(low < _NEAR_ONE) & (high > _NEAR_ONE)]
    at = np.union1d(np.geomspace(low, high, _POINTS), [*near, *[1.0] * bool(low <= 1 <= high)])
    values = formula(at)
    finite = np.isfinite(values)
    return TheoryCurve(at * unit, np.where(finite, values, np.nan), None if finite.all() else unit)


def _spline(x: Array, y: Array, at: Array) -> Array:
    """Through each run of finite values, in the logarithm of whatever is positive."""
    if x[0] > 0:
        x, at = np.log(x), np.log(at)
    positive = np.nanmin(y, initial=1) > 0
    y, values = np.log(y) if positive else y, np.full(len(at), np.nan)
    for run in np.ma.clump_unmasked(np.ma.masked_invalid(y)):
        inside = (x[run][0] <= at) & (at <= x[run][-1])
        if len(x[run]) < 3:
            values[inside] = np.interp(at[inside], x[run], y[run])
        else:
            values[inside] = Akima1DInterpolator(x[run], y[run], method="makima")(at[inside])
    return np.exp(values) if positive else values


def _around_pole(x: Array, y: Array, ratios: Array, at: Array) -> TheoryCurve:
    """Ridgeless risk is a smooth function over 1 − min(r, 1/r), where r = N/inputs."""
    order = np.argsort(ratios)
    pole = float(np.exp(np.interp(0, np.log(ratios[order]), np.log(x[order]))))

    def gap(where: Array) -> Array:
        return -np.expm1(-np.abs(np.interp(np.log(where), np.log(x), np.log(ratios))))

    clear = (gap(x) > 0.02) & np.isfinite(y)
    at = np.union1d(at[at != pole], (pole * _NEAR_ONE).clip(x[0], x[-1]))
    smooth = np.empty(len(at))
    for side in (np.less, np.greater):  # it has a kink at the pole, and goes on straight to there
        known, wanted = clear & side(x, pole), at[side(at, pole)]
        values, inside = (y * gap(x))[known], wanted.clip(x[known][0], x[known][-1])
        nearest = np.argsort(gap(x[known]))[:2]
        rise, run = (np.diff(np.log(each[nearest])).sum() for each in (values, x[known]))
        onward = np.where(gap(wanted) < gap(inside), wanted / inside, 1) ** (rise / (run or 1))
        smooth[side(at, pole)] = _spline(x[known], values, inside) * onward
    return TheoryCurve(at, smooth / gap(at).clip(1e-12), pole)


def theory_curve(results: Results, part: pd.DataFrame, x: str, column: str) -> TheoryCurve:
    """The predictions in `column` for one series, against the numeric key `x`.

    It is the formula itself where that is at hand, and otherwise a spline through the predictions.
    """

    def setting(key: str) -> object:
        return results.setting(part, key)

    exact = setting("model.solver") == "exact" or setting("model") == "ridge"
    if exact and (curve := _from_formula(setting, part, x, column)):
        return curve
    medians = part.groupby(x)[[column, "samples", "interpolates_at"]].median()
    points, (values, samples, inputs) = medians.index.to_numpy(float), medians.to_numpy().T
    spaced = np.geomspace if points[0] > 0 else np.linspace
    at, ratios = np.union1d(spaced(points[0], points[-1], _POINTS), points), samples / inputs
    ridgeless = exact and setting("lam") == 0 and setting("data.sigma") != 0
    known = ratios[np.isfinite(values)]
    if ridgeless and column == "theory_risk" and (known < 0.9).any() and (known > 1.1).any():
        return _around_pole(points, values, ratios, at)
    return TheoryCurve(at, _spline(points, values, at))
