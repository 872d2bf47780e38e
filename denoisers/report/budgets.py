"""What a pair of sizes costs, and the pair of least error for a given cost."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import RBFInterpolator

from denoisers.report.joint_law import JointLaw
from theory.spectrum import Array

_LEAST_POWER = 0.1  # below this, a size is all but free
_POINTS = 200


@dataclass(frozen=True)
class Cost:
    """`factor`·size₁^p·size₂^q, where `powers` is (p, q)."""

    factor: float = 1.0
    powers: tuple[float, float] = (1.0, 1.0)

    def __call__(self, sizes: ArrayLike) -> Array:
        return self.factor * np.prod(np.power(sizes, self.powers), -1)

    def pairs(self, budget: ArrayLike, first: Array) -> Array:
        """These first sizes, each beside the second size that uses up the budget."""
        p, q = self.powers
        return np.stack([first, (budget / (self.factor * first**p)) ** (1 / q)], -1)

    def best_split(self, law: JointLaw, budget: float) -> Array:
        """The sizes of least error: a row for the law's estimate, and one for each replicate.

        There, a share of the budget lowers the error as much through one size as the other.
        """
        (p, q), (_, log_a, log_b, *exponents) = self.powers, law.estimates.T
        a, b = np.clip(exponents, 1e-3, None)
        balance = log_a - log_b + np.log(a * q / (b * p)) + b / q * np.log(budget / self.factor)
        return self.pairs(budget, np.exp((balance / (a + b * p / q)).clip(-80, 80)))

    def growth(self, law: JointLaw) -> Array:
        """The power of the budget at which each best size grows, likewise by rows."""
        a, b = law.estimates[:, 3:].clip(1e-3).T
        return np.column_stack([b, a]) / (a * self.powers[1] + b * self.powers[0])[:, None]

    def within(self, budget: float, sizes: Array) -> Array:
        """Pairs that cost `budget` and lie within the ranges of `sizes`; there may be none."""
        pairs = self.pairs(budget, np.geomspace(sizes[:, 0].min(), sizes[:, 0].max(), _POINTS))
        return pairs[(sizes[:, 1].min() <= pairs[:, 1]) & (pairs[:, 1] <= sizes[:, 1].max())]


def measured_cost(law: JointLaw, sizes: Array, flops: Array) -> Cost | None:
    """A power law through the FLOPs; None if they do not grow with both sizes.

    FLOPs are seldom quite a power law, so a second fit favours the points near the best split.
    """
    if not (flops > 0).all():
        return None
    terms, weights = np.column_stack([np.ones(len(sizes)), np.log(sizes)]), np.ones(len(sizes))
    for _ in range(2):
        level, p, q = np.linalg.lstsq(terms * weights[:, None], np.log(flops) * weights)[0]
        if min(p, q) < _LEAST_POWER:
            return None
        cost = Cost(float(np.exp(level)), (float(p), float(q)))
        best = np.array([cost.best_split(law, budget)[0] for budget in cost(sizes)])
        weights = 1 / (1 + np.square(np.log(sizes / best)).sum(1))
    return cost


def budgets(law: JointLaw, cost: Cost, sizes: Array, count: int = 4) -> Array:
    """Budgets whose best split lies among the measured sizes or, failing that, that were spent."""
    tried = np.geomspace(cost(sizes).min(), cost(sizes).max(), 60)
    best = np.array([cost.best_split(law, budget)[0] for budget in tried])
    inside = tried[((sizes.min(0) <= best) & (best <= sizes.max(0))).all(1)]
    inside = inside if len(inside) >= 15 else tried
    return np.array(
        [float(f"{each:.2g}") for each in np.geomspace(inside[0], inside[-1], count + 2)[1:-1]]
    )


def interpolated(sizes: Array, errors: Array, at: Array) -> Array:
    """Errors between distinct `sizes` that have no noise, such as the theory's."""
    return np.exp(
        RBFInterpolator(np.log(sizes), np.log(errors), kernel="cubic", degree=2)(np.log(at))
    )
