"""Ridge on data that is not Gaussian: a deterministic equivalent that keeps every sample.

After Louart and Couillet. A pool of pairs stands for the training distribution.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import anderson
from scipy.sparse.linalg import LinearOperator, gmres

from theory.kappa import kappa
from theory.spectrum import Array, Spectrum, checked


def _with_constant(y: Array) -> Array:
    return np.column_stack([y, np.ones(len(y))])


def _quadratic(rows: Array, matrix: Array) -> Array:
    return np.einsum("ij,ij->i", rows @ matrix, rows)


def _second_moment(rows: Array, weights: Array) -> Array:
    return (rows.T * weights) @ rows / len(rows)


@dataclass(frozen=True)
class EquivalentFit:
    """The mean W̄ of the fitted map over training sets, and its covariance A = E[ΔWᵀΔW]."""

    mean: Array
    covariance: Array
    centre: Array  # subtracted from y

    def errors(self, y: Array, x: Array) -> Array:
        """The expected squared error on each test pair: ‖W̄y − x‖² + yᵀAy."""
        inputs = _with_constant(y - self.centre)
        return np.square(inputs @ self.mean.T - x).sum(1) + _quadratic(inputs, self.covariance)


class Pool:
    """Pairs (y, x), one to a row. Fits have an unpenalised intercept."""

    def __init__(self, y: Array, x: Array) -> None:
        self._centre = y.mean(0)
        self._y, self._x = _with_constant(y - self._centre), x
        self._second = self._y.T @ self._y / len(y)
        targets = x - x.mean(0)
        cross, power = targets.T @ self._y[:, :-1] / len(y), np.square(targets).sum() / len(y)
        self.spectrum = Spectrum.of_moments(self._second[:-1, :-1], cross, float(power))

    def ridge(self, samples: float, lam: float) -> EquivalentFit:
        """Ridge trained on `samples` > 1 draws. The interpolation peak itself has no solution."""
        y, size = self._y, self._y.shape[1]
        checked("samples", samples, least=1, strict=True)
        lam = max(float(checked("lam", lam)), 1e-9 * self.spectrum.variance.max())
        penalty = np.diag(np.append(np.full(size - 1, lam), 0.0))

        def resolvent(weights: Array) -> Array:
            return np.linalg.inv(_second_moment(y, weights) + penalty)

        def mismatch(log_factor: Array) -> Array:
            return np.log1p(_quadratic(y, resolvent(np.exp(-log_factor))) / samples) - log_factor

        # Gaussian data has the same 1 + δ = κ/λ for every sample: a start close to the answer.
        gaussian = float(kappa(self.spectrum, samples - 1, lam)) / lam
        start = np.log1p(_quadratic(y, np.linalg.inv(self._second / gaussian + penalty)) / samples)
        with np.errstate(invalid="ignore"):  # SciPy's stopping rule divides ∞ by ∞
            solved = anderson(mismatch, start, alpha=1.0, f_tol=1e-3, maxiter=200, line_search=None)
        weights = np.exp(-solved)
        q = resolvent(weights)
        mean = (self._x.T * weights) @ y / len(y) @ q

        def spread(errors: Array) -> Array:
            return q @ _second_moment(y, weights**2 * errors) @ q / samples

        # A sample's error is its bias plus yᵀAy, and A is made of those errors: a linear system.
        bias = np.square(y @ mean.T - self._x).sum(1)
        system = LinearOperator(
            (len(y), len(y)), lambda errors: errors - _quadratic(y, spread(errors)), dtype=float
        )
        errors, _ = gmres(system, bias, rtol=1e-4, restart=40, maxiter=3)
        return EquivalentFit(mean, spread(errors), self._centre)
