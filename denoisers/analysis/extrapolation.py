"""The tuned linear denoiser's error at any N, estimated from a small pilot.

The per-sample equivalent, with the pilot standing for the data, is optimistic on the pilot's own
pairs and pessimistic on pairs left out of it, to first order by the same amount. Their blend
has neither bias.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

import theory
from theory.spectrum import Array

ENDLESS = 1e12
_FOLDS, _REPLICATES = 5, 1000


@dataclass(frozen=True)
class Pilot:
    """Pairs with the image that each is from. A clean patch may recur, with other noise."""

    y: Array
    x: Array
    groups: NDArray[np.intp]

    def part(self, chosen: NDArray[np.bool_]) -> "Pilot":
        return Pilot(self.y[chosen], self.x[chosen], self.groups[chosen])

    def folds(self, count: int) -> NDArray[np.intp]:
        return np.unique(self.groups, return_inverse=True)[1] % count


@dataclass(frozen=True)
class Estimate:
    """Each holds (value, low, high) by size. `gain` is in dB over the first size."""

    mse: Array
    gain: Array


def _errors(pool: Pilot, test: Pilot, sizes: Array) -> Array:
    equivalent = theory.Pool(pool.y, pool.x)
    lams = theory.best_lam(equivalent.spectrum, sizes / pool.y.shape[1])
    fits = (equivalent.ridge(size, lam) for size, lam in zip(sizes, lams, strict=True))
    return np.column_stack([fit.errors(test.y, test.x) for fit in fits]) / test.x.shape[1]


def extrapolate(pilot: Pilot, sizes: Array) -> Estimate:
    names, group = np.unique(pilot.groups, return_inverse=True)
    count = min(_FOLDS, len(names))
    fold = pilot.folds(count)
    inside = _errors(pilot, pilot, sizes)
    outside = np.empty_like(inside)
    for held in range(count):
        outside[fold == held] = _errors(pilot.part(fold != held), pilot.part(fold == held), sizes)
    # A fold's pool is smaller than the pilot, so its bias is larger by count/(count − 1).
    errors = inside + (outside - inside) * (count - 1) / (2 * count - 1)

    # Many small groups are pooled: that keeps the variance, and bounds the cost.
    group, number = group % 500, min(len(names), 500)
    totals = np.column_stack([np.bincount(group, column) for column in errors.T])
    draws = np.random.default_rng(0).multinomial(number, np.full(number, 1 / number), _REPLICATES)
    draws = np.vstack([np.ones(number), draws])
    decibels = 10 * np.log10(draws @ totals / (draws @ np.bincount(group))[:, None])
    widening = stdtrit(number - 1, 0.95) * np.sqrt(number / (number - 1))

    def interval(values: Array, doubt: Array | float = 0.0) -> Array:
        half = widening * np.hypot(values[1:].std(0), doubt)
        return np.stack([values[0], values[0] - half, values[0] + half])

    # The blend is right to first order only. The gains of its two ends say how much that leaves.
    gains = [-10 * np.log10(side.mean(0) / side.mean(0)[0]) for side in (inside, outside)]
    gain = interval(decibels[:, :1] - decibels, (gains[0] - gains[1]) / 4)
    return Estimate(10 ** (interval(decibels) / 10), gain)
