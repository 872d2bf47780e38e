"""Ridge on data that is not Gaussian: a deterministic equivalent that keeps every sample.

After Louart and Couillet. With E over the pool, each pair has its own weight w = 1/(1 + δ):

    Q = (E[w·yyᵀ] + λ)⁻¹       δ = yᵀQy/N              W̄ = E[w·xyᵀ]·Q
    A = Q·E[w²ε·yyᵀ]·Q/N       ε = ‖W̄y − x‖² + yᵀAy

The power of any noise on the training targets is added to ε inside A.

A finite pool is itself a sample, and its own overfitting would be counted on top. So a training set
is taken as a share p of the pool, drawn without replacement, which is a true sample of the data.
Then 1/w is the larger root of u² − (1 + δ)u + pδ, A gains a factor 1 − p, and the pool's errors are
replaced by leave-one-out ones, through each pair's leverage h = pwδ.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import NoConvergence, anderson
from scipy.sparse.linalg import LinearOperator, gmres

from theory.kappa import kappa
from theory.plan import NoPrediction
from theory.spectrum import Array, Spectrum, checked
from theory.whitening import BlockMatrix, Whitening, WhitePairs, squared_norms

_AT_THE_PEAK = "the per-sample equivalent has no solution this close to the interpolation peak"
_MEAN_TOLERANCE, _MOST_ITERATIONS = 1e-5, 200


@dataclass(frozen=True)
class EquivalentFit:
    """The mean W̄ᵀ of the fitted map over training sets, and its covariance A = E[ΔWᵀΔW].

    Both are in the coordinates of `whitening`. `pool_errors` is (1 − p)ε on the pool's pairs.
    """

    mean: Array
    covariance: BlockMatrix
    whitening: Whitening
    pool_errors: Array

    def errors(self, y: Array, x: Array) -> Array:
        """The expected squared error on test pairs, summed over entries.

        Args:
            y: Inputs, one to a row.
            x: Their targets.

        Returns:
            An error for each pair. Targets with more than 128 entries are folded, so that single
            errors scatter by about 10% while their mean does not.
        """
        return self.white_errors(self.whitening(y, x))

    def white_errors(self, test: WhitePairs) -> Array:
        """`errors`, for pairs that are in the pool's coordinates already."""
        bias = squared_norms(test.y @ self.mean - test.x) + test.unseen
        return bias + test.quadratic(self.covariance)


class RidgeEquivalent:
    """Solves the equations above for the pool (y, x), with an unpenalised intercept."""

    def __init__(self, y: Array, x: Array, target_noise: float = 0.0) -> None:
        self._target_noise = target_noise
        self.whitening, self._dimension = Whitening(y, x), y.shape[1]
        self._pool = pool = self.whitening(y, x, in_pool=True)
        self._least_squares = (pool.y.T @ pool.x).astype(float) / len(y)

    @cached_property
    def spectrum(self) -> Spectrum:
        """The pool's second moments, which are all that the Gaussian formulas need."""
        pool, variance = self._pool, self.whitening.variance
        floor = squared_norms(pool.y @ self._least_squares.astype(np.float32) - pool.x).mean()
        explained = squared_norms(self._least_squares[1:])
        by_direction = variance[::-1], explained[::-1], np.ones(len(variance))
        return Spectrum(*by_direction, floor, float(self._dimension), self._target_noise)

    def solve(self, samples: float, lam: float, share: float) -> EquivalentFit:
        """Ridge with penalty `lam` on `samples` > 1 pairs, which are the `share` p of the pool."""
        checked("samples", samples, least=1, strict=True), checked("lam", lam)
        pool, variance = self._pool, self.whitening.variance
        if len(variance) == 0:
            raise NoPrediction("the inputs do not vary")
        lam = max(lam, 1e-9 * variance[0])
        penalty = np.append(0.0, lam / variance)
        weights = self._weights(samples, lam, penalty, share)
        moment = pool.moment(weights)
        q = moment.inverse(penalty)
        mean, bias = self._mean(weights, penalty, q, q.times(moment.times(self._least_squares)))
        unfitted = np.maximum(1 - share * weights * pool.quadratic(q) / samples, 0.01)  # 1 − h

        def covariance(errors: Array) -> BlockMatrix:
            return q.around(pool.moment(weights**2 * errors / samples))

        def fed_back(errors: Array) -> Array:
            return (1 - share) * pool.quadratic(covariance(errors)) / unfitted

        # A pair's error is its bias plus yᵀAy, and A is made of those errors: a linear system.
        # The targets' noise is not in the pool, so it counts in full.
        system = LinearOperator((len(bias), len(bias)), lambda e: e - fed_back(e), dtype=float)
        noise = self._target_noise
        driving = (1 - share) * bias / unfitted**2 + noise
        errors, unfinished = gmres(system, driving, rtol=1e-3, restart=40, maxiter=3)
        if unfinished or errors.mean() < 0:
            raise NoPrediction(_AT_THE_PEAK)
        return EquivalentFit(mean, covariance(errors), self.whitening, errors - noise)

    def _weights(self, samples: float, lam: float, penalty: Array, share: float) -> Array:
        pool = self._pool

        def log_factor(weights: Array) -> Array:
            delta = pool.quadratic(pool.moment(weights).inverse(penalty)) / samples
            return np.log((1 + delta + np.sqrt((1 - delta) ** 2 + 4 * (1 - share) * delta)) / 2)

        # Gaussian data has the same 1 + δ = κ/λ for every pair: a start close to the answer.
        gaussian = 1 + (1 - share) * (kappa(self.spectrum, samples - 1, lam) / lam - 1)
        start = log_factor(np.full(len(pool.y), 1 / gaussian))
        try:
            with np.errstate(invalid="ignore"):  # SciPy's stopping rule divides ∞ by ∞
                solved = anderson(
                    lambda log: log_factor(np.exp(-log)) - log,
                    start,
                    alpha=1.0,
                    f_tol=1e-3,
                    maxiter=_MOST_ITERATIONS,
                    line_search=None,
                )
        except (NoConvergence, np.linalg.LinAlgError) as error:
            raise NoPrediction(_AT_THE_PEAK) from error
        return np.exp(-solved)

    def _mean(
        self, weights: Array, penalty: Array, q: BlockMatrix, mean: Array
    ) -> tuple[Array, Array]:
        """W̄ᵀ and each pair's bias, by conjugate gradients from `mean`, preconditioned with Q."""
        y, x = self._pool.y, self._pool.x
        shares = (weights / len(y)).astype(np.float32)[:, None]
        residuals = y @ mean.astype(np.float32) - x
        # Below this, what is left is rounding error.
        least_loss = 1e-7 * weights.mean() * self.spectrum.power
        direction, previous = np.zeros_like(mean), 1.0
        for _ in range(_MOST_ITERATIONS):
            gradient = y.T @ (shares * residuals) + penalty[:, None] * mean
            step, bias = q.times(gradient), squared_norms(residuals)
            gain = float(np.vdot(gradient, step))
            if gain <= _MEAN_TOLERANCE * (weights @ bias / len(y) + least_loss):
                return mean.astype(np.float32), bias
            direction, previous = step + gain / previous * direction, gain
            moved = y @ direction.astype(np.float32)
            curvature = weights @ squared_norms(moved) / len(y) + penalty @ squared_norms(direction)
            length = float(np.vdot(gradient, direction) / curvature)
            mean = mean - length * direction
            residuals -= length * moved
        raise NoPrediction("the per-sample equivalent did not converge")
