"""error = floor + A·size₁^(−a) + B·size₂^(−b), fitted robustly, with bootstrap intervals."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import least_squares, nnls

from denoisers.report.fits import EXPONENTS, Interval, NoFitError
from theory.spectrum import Array

LEAST_VALUES, _LEAST_POINTS, _PARAMETERS = 3, 9, 5
TOGETHER = "the two sizes grow together, so their effects cannot be told apart"
_REPLICATES = 2000
_OUTLIER = 4.5  # deviations from the law that the other points give
_LEAST_OUTLIER = 0.01  # a smaller relative miss is the law's own fault, however quiet the data
_MOST_OUTLIERS = 0.15  # as a share of the rows
_WORST_MISFIT = 1 / 3  # of the spread of the errors themselves


def interval(values: Array) -> Interval:
    """The first value, and the middle 90% of the others, which are its replicates."""
    return (float(values[0]), *np.quantile(values[1:], [0.05, 0.95]).tolist())


@dataclass(frozen=True)
class JointLaw:
    """Row 0 of `estimates` is (floor, log A, log B, a, b); the other rows are its replicates.

    `outliers` marks the rows that were left out, and `misfit` is the root mean square of the
    relative error on the others.
    """

    estimates: Array
    outliers: NDArray[np.bool_]
    misfit: float

    @property
    def floor(self) -> Interval:
        return interval(self.estimates[:, 0].clip(0))

    @property
    def coefficients(self) -> list[Interval]:
        return [interval(np.exp(logs.clip(max=700))) for logs in self.estimates.T[1:3]]

    @property
    def exponents(self) -> list[Interval]:
        return [interval(values) for values in self.estimates.T[3:]]

    def __call__(self, sizes: ArrayLike) -> Array:
        """The error at each pair of sizes, which lie along the last axis."""
        return self.estimates[0, 0] + _terms(self.estimates[0], np.log(sizes)).sum(-1)


def _terms(estimate: Array, logs: Array) -> Array:
    return np.exp(estimate[1:3] - estimate[3:] * logs)


def _residuals(estimate: Array, logs: Array, errors: Array) -> Array:
    return np.log((estimate[0] + _terms(estimate, logs).sum(1)) / errors)


def _jacobian(estimate: Array, logs: Array, _: object = None) -> Array:
    terms = _terms(estimate, logs)
    slopes = np.column_stack([np.ones(len(logs)), terms, -terms * logs])
    return slopes / (estimate[0] + terms.sum(1))[:, None]


def _start(logs: Array, errors: Array) -> Array:
    """The best of a grid of exponents, given which the rest is linear."""

    def fit(exponents: tuple[float, ...]) -> tuple[float, Array]:
        terms = np.column_stack([np.ones(len(logs)), np.exp(-logs * exponents)])
        (floor, *scales), misfit = nnls(terms / errors[:, None], np.ones(len(logs)))
        return misfit, np.array([floor, *np.log(np.maximum(scales, 1e-6)), *exponents])

    fits = map(fit, product(np.geomspace(0.05, 3, 10), repeat=2))
    return min(fits, key=lambda each: each[0])[1]


def _refined(start: Array, logs: Array, errors: Array, scale: float | None = None) -> Array:
    """Least squares in the logarithm; with a `scale`, misses far past it count for little."""
    bounds = np.array([(0, np.inf), (-50, 50), (-50, 50), EXPONENTS, EXPONENTS]).T
    loss = {"loss": "cauchy", "f_scale": scale} if scale else {}
    return least_squares(_residuals, start, _jacobian, bounds, args=(logs, errors), **loss).x


def _robust_fit(logs: Array, errors: Array) -> tuple[Array, NDArray[np.bool_]]:
    """The least-squares estimate on all rows but the outliers, and which rows those others are."""
    estimate = _start(logs, errors)
    for _ in range(3):
        # A robust fit passes through as many points as it has parameters, which say nothing.
        misses = np.sort(np.abs(_residuals(estimate, logs, errors)))[_PARAMETERS - 1 :]
        scale = max(1.48 * float(np.median(misses)), 1e-4)
        estimate = _refined(estimate, logs, errors, scale)
    misses = np.abs(_residuals(estimate, logs, errors))
    kept = misses <= max(3 * scale, np.quantile(misses, 1 - _MOST_OUTLIERS))

    # Each suspect is judged by the fit to the others, which is least sure at the grid's corners.
    estimate = _refined(estimate, logs[kept], errors[kept])
    misses, slopes = np.abs(_residuals(estimate, logs, errors)), _jacobian(estimate, logs)
    variance = (misses[kept] ** 2).sum() / (kept.sum() - _PARAMETERS)
    reach = 1 + ((slopes @ np.linalg.pinv(slopes[kept])) ** 2).sum(1)
    kept |= misses <= np.maximum(_OUTLIER * np.sqrt(variance * reach), _LEAST_OUTLIER)
    return _refined(estimate, logs[kept], errors[kept]), kept


def _shifts(slopes: Array, residuals: Array, points: ArrayLike, seeds: ArrayLike) -> Array:
    """How the estimate moves in each replicate of a wild bootstrap, to first order.

    A seed's points share a test set and nested training sets, so they are resampled together.
    Each part has Student's tails, since its variance is itself an estimate.
    """
    rng, response = np.random.default_rng(0), np.linalg.pinv(slopes)

    def resampled(values: Array, groups: ArrayLike, freedom: float) -> Array:
        pulls = pd.DataFrame(response.T * values[:, None]).groupby(groups).sum().to_numpy()
        spread = np.sqrt(freedom / rng.chisquare(freedom, (_REPLICATES, 1)))
        return rng.standard_normal((_REPLICATES, len(pulls))) @ pulls * spread

    def independent(values: Array, groups: ArrayLike) -> Array:
        """A fit shrinks the residuals of the points that sway it most, and few of those count."""
        sway = pd.Series((slopes * response.T).sum(1)).groupby(groups).transform("sum").to_numpy()
        count = len(np.unique(groups))
        return resampled(
            values / np.sqrt(1 - sway.clip(max=0.95)), groups, (count - _PARAMETERS) / 2
        )

    by_point = pd.Series(residuals).groupby(points)
    means, repeats = by_point.transform("mean").to_numpy(), by_point.size().median()
    if repeats < 2:
        return independent(residuals, np.arange(len(residuals)))
    count = len(np.unique(seeds))
    scatter = (residuals - means) * np.sqrt(repeats / (repeats - 1))
    offsets = pd.Series(scatter).groupby(seeds).transform("mean").to_numpy()
    if count < 3:  # too few to resample, but they do show how far a whole seed is shifted
        return independent(means, points) + resampled(offsets, seeds, 1)
    # What the law misses at a point counts as far as the seeds' scatter cannot explain it.
    explained = np.mean((scatter - offsets) ** 2) / repeats / max(np.mean(means**2), 1e-300)
    unexplained = means * np.sqrt(max(1 - 1.5 * explained, 0))
    return resampled(scatter, seeds, count - 1) + independent(unexplained, points)


def _require_spread(sizes: Array) -> None:
    points = np.unique(sizes, axis=0)
    if len(points) < _LEAST_POINTS or min(len(set(size)) for size in sizes.T) < LEAST_VALUES:
        raise NoFitError(f"it takes {LEAST_VALUES} values of each size, and {_LEAST_POINTS} points")
    if grow_together(points):
        raise NoFitError(TOGETHER)


def grow_together(sizes: ArrayLike) -> bool:
    """Whether one of two columns of sizes is nearly a power of the other."""
    return bool(abs(np.corrcoef(np.log(sizes).T)[0, 1]) > 0.995)


def fit_joint_law(
    sizes: ArrayLike,
    errors: ArrayLike,
    seeds: ArrayLike = 0,
    names: Sequence[str] = ("the first size", "the second size"),
) -> JointLaw:
    """Fits the law to rows of two `sizes` and an error, or raises `NoFitError` with the reason.

    The sizes need not lie on a grid. Rows with one of the `seeds` are taken to share their noise.

        (a, low, high), _ = fit_joint_law([[1e6, 1e9], ...], [3.1, ...]).exponents
    """
    sizes, errors = np.asarray(sizes, float), np.asarray(errors, float)
    _require_spread(sizes)
    if errors.min() <= 0:
        raise NoFitError("some errors are zero")
    centre, unit = np.log(sizes).mean(0), np.median(errors)
    logs, errors = np.log(sizes) - centre, errors / unit
    estimate, kept = _robust_fit(logs, errors)
    logs, errors = logs[kept], errors[kept]
    residuals, points = (
        _residuals(estimate, logs, errors),
        np.unique(logs, axis=0, return_inverse=True)[1].ravel(),
    )
    if pd.Series(residuals).groupby(points).mean().std() > _WORST_MISFIT * np.log(errors).std():
        raise NoFitError("the errors do not follow a sum of two power laws")
    shifts = _shifts(
        _jacobian(estimate, logs), residuals, points, np.broadcast_to(seeds, kept.shape)[kept]
    )
    estimates = np.vstack([estimate, estimate + shifts])
    estimates[:, 0] *= unit
    estimates[:, 1:3] += np.log(unit) + estimates[:, 3:] * centre
    law = JointLaw(estimates, ~kept, float(np.sqrt(np.mean(residuals**2))))
    falls = np.ptp(_terms(estimate, logs), axis=0)
    for name, fall, (exponent, low, _) in zip(names, falls, law.exponents, strict=True):
        if fall < max(law.misfit, 1e-4):
            raise NoFitError(f"the error does not fall with {name}")
        if low <= 0 or not EXPONENTS[0] * 1.01 < exponent < EXPONENTS[1] * 0.99:
            raise NoFitError(f"the errors do not settle an exponent for {name}")
    return law
