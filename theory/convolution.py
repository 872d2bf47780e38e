"""Ridge deconvolution, frequency by frequency. g is the signal's power at each frequency.

Random kernels have entries of variance σ_K²/(k·n_y), and δ = n_y/n_x.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from theory.spectrum import Array, checked


def shrinkage(delta: ArrayLike, lam: ArrayLike) -> Array:
    """a, the smaller root of λ = (1 − a)(1 − a/δ)/a, for σ_K = 1."""
    ratio, penalty = checked("delta", delta, strict=True), checked("lam", lam)
    discriminant = (1 - 1 / ratio) ** 2 + penalty * (penalty + 2 + 2 / ratio)
    return 2 / (1 + 1 / ratio + penalty + np.sqrt(discriminant))


@dataclass(frozen=True)
class JointLaw:
    """Theorem 1: at each frequency (X, X̂) is distributed as (√g Z₀, a(√g Z₀ + τZ₁))."""

    g: Array
    a: Array
    tau_squared: Array

    @property
    def covariance(self) -> Array:
        """The 2×2 covariance of (X, X̂), in the last two axes."""
        g, cross, estimate = np.broadcast_arrays(
            self.g, self.a * self.g, self.a**2 * (self.g + self.tau_squared)
        )
        return np.stack([np.stack([g, cross], -1), np.stack([cross, estimate], -1)], -2)

    @property
    def mse(self) -> Array:
        return (1 - self.a) ** 2 * self.g + self.a**2 * self.tau_squared


def joint_law(
    g: ArrayLike, delta: ArrayLike, sigma: float, lam: ArrayLike, kernel_var: float = 1.0
) -> JointLaw:
    """The law of the ridge estimate for a random kernel. λ may differ between frequencies."""
    power, ratio = checked("g", g), np.asarray(delta, float)
    a = shrinkage(ratio, np.asarray(lam) / kernel_var)
    driven = float(checked("sigma", sigma)) ** 2 / kernel_var + (1 - a) ** 2 * power / ratio
    with np.errstate(divide="ignore", invalid="ignore"):
        return JointLaw(power, a, np.where(driven > 0, driven / (1 - a**2 / ratio), 0.0))


def deconvolution_mse(g: ArrayLike, delta: ArrayLike, sigma: float, lam: ArrayLike) -> Array:
    """Corollary 1: the error per entry, averaged over the last axis (frequency)."""
    return np.atleast_1d(joint_law(g, delta, sigma, lam).mse).mean(-1)


def best_penalty(g: ArrayLike, sigma: float) -> Array:
    """λ(ω) = σ²/g(ω), which makes ridge the best linear estimator."""
    return sigma**2 / np.maximum(checked("g", g), 1e-100)


def kernel_mse(g: ArrayLike, singular_values: Array, sigma: float, lam: ArrayLike) -> Array:
    """The exact error at each frequency for one given kernel.

    The last axis of `singular_values` holds H(ω)'s n_x values, with 0 for unseen directions.
    """
    power, penalty = checked("g", g)[..., None], checked("lam", lam)[..., None]
    total = singular_values**2 + penalty
    with np.errstate(invalid="ignore"):
        error = (penalty**2 * power + (sigma * singular_values) ** 2) / total**2
    return np.where(total > 0, error, power).mean(-1)


def state_evolution(
    g: ArrayLike, delta: float, sigma: float, lam: ArrayLike, iterations: int
) -> Array:
    """AMP's error after 0 … `iterations` steps from zero, along a new first axis."""
    law = joint_law(g, delta, sigma, lam)
    errors = [law.g + np.zeros_like(law.a)]
    for _ in range(iterations):
        errors.append((1 - law.a) ** 2 * law.g + law.a**2 * (sigma**2 + errors[-1] / delta))
    return np.stack(errors)
