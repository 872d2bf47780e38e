"""error = floor + a·size^(−b), with bootstrap intervals that allow for drift."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtrit

from theory.spectrum import Array

LEAST_SIZES = 5
REPLICATES = 400
EXPONENTS = (0.02, 6.0)
# A drifting law is in (size^p + c)^(1/p), which tends to size. With p = 1 it is exact for least
# squares, whose error falls as 1/(N − n). With p = 1/2 it stands for slower drifts.
_DRIFT_POWERS = (1.0, 0.5)
_MOST_RANGES = 12  # of sizes, that are tried
_STARTS = np.geomspace(1 / 8, 8, 121)  # (size^p + c)/size^p, at the smallest size

Interval = tuple[float, ...]  # an estimate, and the ends of its 90% interval


def bootstrap_widening(count: int, fitted: int = 1) -> float:
    """The factor from a bootstrap's standard deviation to half of a 90% interval.

    A bootstrap of `count` values, from which `fitted` parameters were estimated, is too narrow
    when they are few; Student's t makes up for it. For many values the factor is 1.645.
    """
    freedom = count - fitted
    return float(stdtrit(freedom, 0.95) * np.sqrt(count / freedom))


class NoFitError(ValueError):
    """Says why the data cannot support a fit."""


@dataclass(frozen=True)
class PowerLaw:
    """floor + a·(size + `shift`)^(−b) over `sizes`. The shift is 0 unless the data demands one.

    The intervals of `floor`, `a` and `b` allow for any drift that the data cannot rule out.
    """

    sizes: Array
    shift: float
    floor: Interval
    a: Interval
    b: Interval
    b_from_noise: Interval  # the exponent with no shift, and an interval for the noise alone
    estimates: Array  # row 0 is (floor, a, b) for the data; the other rows are its replicates
    widening: float  # from the replicates' deviation to half of a 90% interval

    def __call__(self, sizes: ArrayLike) -> tuple[Array, Array, Array]:
        """The error at these sizes, and its interval."""
        curves = _curve(self.estimates, np.asarray(sizes, float) + self.shift)
        return _interval(curves, self.widening)


def _interval(values: Array, widening: float) -> tuple[Array, Array, Array]:
    half = widening * values[1:].std(0)
    return values[0], values[0] - half, values[0] + half


def _curve(estimates: Array, sizes: Array) -> Array:
    floor, a, b = estimates.T[..., None]
    return floor + a * sizes**-b


def _least_squares(sizes: Array, curves: Array, has_floor: bool) -> Array:
    """Fits every row at once, in relative error. Given b the rest is linear, so b is searched.

    `sizes` is one row for all the curves, or a row for each.
    """
    sizes = np.broadcast_to(sizes, curves.shape)
    weights = curves[0] ** -2 / (curves[0] ** -2).sum()
    rows, targets = np.arange(len(curves)), curves[:, None, :]
    low, high = (np.full(len(curves), np.log(end)) for end in EXPONENTS)
    for _ in range(6):
        b = np.exp(np.linspace(low, high, 21).T)
        term = (sizes / sizes[:, :1])[:, None] ** -b[..., None]
        centred = term - (term @ weights)[..., None]
        a = (centred * targets) @ weights / (centred**2 @ weights)
        floor = (targets @ weights - a * (term @ weights)).clip(0) * has_floor
        a = np.where(floor > 0, a, (term * targets) @ weights / (term**2 @ weights))
        best = ((floor[..., None] + a[..., None] * term - targets) ** 2 @ weights).argmin(1)
        low, high = (np.log(b[rows, (best + side).clip(0, 20)]) for side in (-1, 1))
    return np.column_stack(
        [floor[rows, best], a[rows, best] * sizes[:, 0] ** b[rows, best], b[rows, best]]
    )


class _DriftingLaw:
    """The best law in (size^p + c)^(1/p), and how it responds to small changes in the errors.

    `estimate` is (floor, log a, b, c), with c in units of the smallest size to the power p.
    """

    def __init__(self, sizes: Array, errors: Array, p: float, has_floor: bool) -> None:
        powers = (sizes / sizes[0]) ** p + _STARTS[:, None] - 1
        shifted = sizes[0] * powers ** (1 / p)
        fits = _least_squares(shifted, np.broadcast_to(errors, shifted.shape), has_floor)
        misfits = 1 - _curve(fits, shifted) / errors
        best = (misfits**2).sum(1).argmin()
        (floor, a, b), shifted = fits[best], shifted[best]
        term = a * shifted**-b
        slopes = [np.full_like(term, has_floor), term, -term * np.log(shifted)]
        jacobian = np.array([*slopes, -term * b / (p * powers[best])]).T / errors[:, None]
        self.response = np.linalg.pinv(jacobian)
        step = self.response @ misfits[best]  # to the best c between those that were tried
        step *= 0 < best < len(_STARTS) - 1 and (floor > 0 or not has_floor)
        self.estimate = np.array([floor, np.log(max(a, 1e-300)), b, _STARTS[best] - 1]) + step
        self.misfit = misfits[best] - jacobian @ step
        self.roughness = float(np.sqrt(np.mean(self.misfit**2)))


def _past_the_peak(sizes: Array, errors: Array) -> NDArray[np.bool_]:
    """Which sizes are at least twice the last one at which error rose by more than its noise."""
    mean = np.nanmean(errors, 0)
    noise = np.nanstd(errors, 0) if len(errors) > 2 else 0.03 * mean
    rises = np.flatnonzero(np.diff(mean) > 3 * np.hypot(noise[1:], noise[:-1]) + 0.02 * mean[:-1])
    return sizes >= (2 * sizes[rises[-1] + 1] if len(rises) else 0)


def _noise(table: Array) -> float:
    """The relative standard error of the mean over seeds; a guess, if they are few."""
    if len(table) <= 2:
        return 0.02
    return float(np.sqrt(np.mean(np.nanvar(table / np.nanmean(table, 0), 0)) / (len(table) - 1)))


def _resampled(table: Array, misfit: Array, fitted: int) -> tuple[Array, float]:
    """Relative changes of the mean curve, a row for each replicate; and their widening."""
    rng, mean, seeds = np.random.default_rng(0), np.nanmean(table, 0), len(table)
    residuals = rng.choice(misfit - misfit.mean(), (REPLICATES, len(mean)))
    if seeds <= 2:
        return residuals, bootstrap_widening(len(mean), fitted)
    chosen = rng.integers(seeds, size=(REPLICATES, seeds))
    changes = np.where(np.isnan(table), mean, table)[chosen].mean(1) / mean - 1
    unexplained = misfit.std() > 2 * _noise(table)  # what seeds do not explain widens it too
    return changes + residuals * unexplained, bootstrap_widening(seeds)


def _with_noise(law: _DriftingLaw, table: Array, fitted: int) -> Array:
    """The estimate, low and high of each of its four parameters."""
    changes, widening = _resampled(table, law.misfit, fitted)
    return law.estimate + np.outer([0, -1, 1], widening * (changes @ law.response.T).std(0))


def _first_that_fits(sizes: Array, table: Array, has_floor: bool) -> int:
    """The first size from which a drifting law follows the errors, and keeps its exponent."""
    mean, last = np.nanmean(table, 0), len(sizes) - LEAST_SIZES
    firsts = np.unique(np.linspace(0, last, _MOST_RANGES).round().astype(int)).tolist()
    laws = [_DriftingLaw(sizes[first:], mean[first:], 1, has_floor) for first in firsts]
    b, low, _ = np.transpose(
        [
            _with_noise(law, table[:, first:], 3 + has_floor)[:, 2]
            for first, law in zip(firsts, laws, strict=True)
        ]
    )
    for index, (first, law) in enumerate(zip(firsts, laws, strict=True)):
        # It takes strong evidence to doubt the whole range, and then little to doubt a part.
        steady = np.abs(b - b[index]) <= (1 if index else 4) * (b - low) + 0.005
        if steady[index:].all() and law.roughness <= max(2 * _noise(table[:, first:]), 1e-3):
            return first
    return last


def _usable(sizes: Array, table: Array, has_floor: bool) -> tuple[Array, Array]:
    if len(sizes) >= LEAST_SIZES:
        kept = _past_the_peak(sizes, table)
        sizes, table = sizes[kept], table[:, kept]
    if len(sizes) < LEAST_SIZES or sizes[-1] < 4 * sizes[0]:
        raise NoFitError(
            f"it takes {LEAST_SIZES} sizes clear of any peak, over a factor of 4; "
            f"there are {len(sizes)}"
        )
    if np.nanmean(table, 0).min() <= 0:
        raise NoFitError("some errors are zero")
    first = _first_that_fits(sizes, table, has_floor)
    return sizes[first:], table[:, first:]


def fit_power_law(sizes: ArrayLike, errors: ArrayLike, floor: float | None = None) -> PowerLaw:
    """Fits error = floor + a·size^(−b), or raises `NoFitError` with the reason.

    `errors` is (seed, size), with NaN where a point is missing; `sizes` ascend. With a known
    `floor`, the excess over it is fitted.

    Seeds are resampled whole, since a seed's training sets are nested. With fewer than three,
    residuals are. The smallest sizes are left out for as long as they spoil the fit.

        exponent, low, high = fit_power_law(sizes, errors).b
    """
    has_floor, known = floor is None, np.array([floor or 0.0, 0, 0])
    table = np.atleast_2d(np.asarray(errors, float)) - known[0]
    x, table = _usable(np.asarray(sizes, float), table, has_floor)
    mean, fitted = np.nanmean(table, 0), 2 + has_floor
    laws = [_DriftingLaw(x, mean, p, has_floor) for p in _DRIFT_POWERS]
    if (roughness := min(law.roughness for law in laws)) > max(2 * _noise(table), 0.02):
        raise NoFitError("the errors do not follow a power law")

    def with_shift(shift: float) -> tuple[Array, float]:
        curve = _curve(_least_squares(x + shift, mean[None], has_floor), x + shift)[0]
        misfit = mean / curve - 1
        if curve[0] - curve[-1] < (4 * roughness + 1e-9) * curve[0]:
            raise NoFitError("the error does not fall with size")
        changes, widening = _resampled(table, misfit, fitted + bool(shift))
        curves = np.vstack([mean, mean * (1 + changes)])
        return _least_squares(x + shift, curves, has_floor) + known, widening

    estimates, widening = with_shift(0.0)
    b_from_noise = tuple(map(float, _interval(estimates[:, 2], widening)))
    drifts = np.array([_with_noise(law, table, fitted + 1) for law in laws])
    c, c_low, c_high = drifts[0, :, 3]
    shift = float(x[0] * c) if c_low * c_high > 0 and abs(c) > 0.01 and c > -1 else 0.0
    if shift:
        estimates, widening = with_shift(shift)
    _, low, _ = _interval(estimates[:, 2], widening)
    if low <= 0 or not EXPONENTS[0] * 1.01 < estimates[0, 2] < EXPONENTS[1] * 0.99:
        raise NoFitError("the errors do not settle an exponent")

    # Where there is drift, the slower kind counts too, if it is at least half as likely.
    faster, slower = (max(law.roughness, 1e-12) for law in laws)
    held = drifts if shift and slower < faster * 2 ** (1 / (len(x) - fitted - 1)) else drifts[:1]
    ends = np.array([held[:, 1, :3].min(0), held[:, 2, :3].max(0)]) + known
    ends[:, 1] = np.exp(ends[:, 1].clip(max=700))
    intervals = np.vstack(
        [estimates[0], np.minimum(ends[0], estimates[0]).clip(0), np.maximum(ends[1], estimates[0])]
    )
    floors, scales, exponents = map(tuple, intervals.T.tolist())
    return PowerLaw(x, shift, floors, scales, exponents, b_from_noise, estimates, widening)
