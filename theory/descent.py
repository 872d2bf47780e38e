"""Test risk after every step of full-batch gradient descent."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log1p

from theory.contour import Contour, DoubleIntegral
from theory.kappa import top_eigenvalue
from theory.pca import PcaStart
from theory.plan import NoPrediction
from theory.spectrum import Array, Spectrum, checked, checked_number

_STEPS_AT_ONCE = 512
_KNOTS = 1500  # about 1% apart at a million steps


def stable_lr(spectrum: Spectrum, alpha: float, lam: float = 0.0) -> float:
    """The learning rate below which plain full-batch descent converges.

    Args:
        spectrum: The data.
        alpha: N/n.
        lam: The penalty λ.

    Returns:
        1/(λ + the largest sample eigenvalue). `largest_stable_rate` covers other training.

    Example:
        >>> round(stable_lr(Spectrum.of_subspace(4, 0.5), 2), 2)
        0.42
    """
    samples = checked_number("alpha", alpha, strict=True) * spectrum.dimension
    return 1 / (top_eigenvalue(spectrum, samples) + checked_number("lam", lam))


class DescentCurve:
    """Test risk under W ← W − lr·∇loss at the full batch. Call it with step counts.

    Args:
        spectrum: The data.
        alpha: N/n, a single number.
        lam: The penalty λ.
        lr: The learning rate, below `stable_lr`.
        horizon: The largest step count that will be asked for.
        start: The PCA estimator that descent starts from, or None for W = 0.

    Example:
        >>> curve = DescentCurve(Spectrum.of_subspace(4, 0.5), 2, lam=0, lr=0.1, horizon=300)
        >>> curve([0, 10, 300]).round(3).tolist()
        [1.0, 0.257, 0.388]
    """

    def __init__(
        self,
        spectrum: Spectrum,
        alpha: float,
        lam: float,
        lr: float,
        horizon: int,
        start: PcaStart | None = None,
    ) -> None:
        lam, lr = checked_number("lam", lam), checked_number("lr", lr, strict=True)
        samples = checked_number("alpha", alpha, strict=True) * spectrum.dimension
        top = top_eigenvalue(spectrum, samples)
        if lr * (top + lam) >= 1:
            raise NoPrediction(f"lr must be below {1 / (top + lam):.4g} for descent to be stable")
        self._spectrum, self._lam, self._eta, self._start = spectrum, lam, 2 * lr, start
        self.horizon = horizon

        # The contour may leave the disc |1 − η(z+λ)| ≤ 1 only so far that its power stays small.
        margin = 0.5 / (self._eta * max(horizon, 1))
        left = -min(lam / 2 + margin, top)
        right = min((top + 2 / self._eta - lam + margin) / 2, 2 * top)
        self._outer = Contour.between(spectrum, samples, (left, right), (-left, right - top))
        self._bias = DoubleIntegral(self._outer, self._outer, spectrum.explained, spectrum, samples)
        self._inner = None
        if start is not None and start.threshold < top:
            threshold = max(start.threshold, 1e-12 * top)
            finest = (1e-3 * min(threshold, right - threshold), right - top)
            self._inner = Contour.between(spectrum, samples, (threshold, right), finest)
            signal = np.sqrt(spectrum.explained * spectrum.variance)
            self._cross = DoubleIntegral(self._inner, self._outer, signal, spectrum, samples)

    def __call__(self, steps: ArrayLike) -> Array:
        t = checked("steps", steps)
        if t.max(initial=0) > self.horizon:
            raise ValueError(f"steps must be at most the horizon, {self.horizon}")
        is_long = t.size > 2 * _KNOTS and not (t % 1).any()
        errors = (self._interpolated if is_long else self._computed)(t.ravel())
        # Without noise the error falls to 0, and rounding can carry it just below.
        return np.maximum(errors, 0).reshape(t.shape) / self._spectrum.power

    def _computed(self, t: Array) -> Array:
        blocks = np.array_split(t[:, None], t.size // _STEPS_AT_ONCE + 1)
        return np.concatenate([self._error(block) for block in blocks])

    def _interpolated(self, t: Array) -> Array:
        """Over even steps, and over odd ones, the error is a sum of decaying exponentials."""
        from scipy.interpolate import CubicSpline  # it is slow to import

        even = 2 * np.unique(np.geomspace(1, t.max() // 2 + 2, _KNOTS).round()) - 2
        both = np.column_stack([self._computed(even), self._computed(even + 1)])
        return CubicSpline(even, both)(t - t % 2)[np.arange(len(t)), (t % 2).astype(int)]

    def _error(self, t: Array) -> Array:
        spectrum, outer, inner = self._spectrum, self._outer, self._inner
        z = outer.z
        h = -np.expm1(t * log1p(-self._eta * (z + self._lam))) / (z + self._lam)
        g = 1 - z * h
        fitted = -outer.integral(h * h * (outer.kappa + z))  # the share of noise that is learned
        error = (
            self._bias(g, g) + spectrum.floor + (spectrum.floor + spectrum.target_noise) * fitted
        )
        if inner is not None and self._start is not None:
            f = self._start.gain(inner.z) * np.exp(t * log1p(-self._eta * (inner.z + self._lam)))
            passed = inner.resolvent @ (spectrum.variance * spectrum.count)
            error += inner.integral(f * f * passed) - 2 * self._cross(f, g)
        return error

    def best_stop(self) -> tuple[int, float]:
        """The step of least risk within the horizon, and that risk."""
        return least_step(self, self.horizon)


def least_step(curve: Callable[[Array], Array], horizon: int) -> tuple[int, float]:
    """The minimum of a smooth curve over steps 0 … `horizon`, on ever finer geometric grids."""
    low, high = 0, horizon
    while True:
        steps = np.unique(np.geomspace(low + 1, high + 1, 48).round()) - 1
        values = curve(steps)
        best = int(np.argmin(values))
        if len(steps) > high - low:
            return int(steps[best]), float(values[best])
        low, high = int(steps[max(best - 1, 0)]), int(steps[min(best + 1, len(steps) - 1)])


def pca_risk(spectrum: Spectrum, alpha: float, start: PcaStart) -> float:
    """The risk of a PCA estimator, which is descent's curve at step 0.

    Args:
        spectrum: The data.
        alpha: N/n.
        start: The estimator, from `subspace_pca` or `spiked_pca`.

    Returns:
        Its test risk.

    Example:
        >>> from theory import subspace_pca
        >>> data = Spectrum.of_subspace(4, 0.5)
        >>> round(pca_risk(data, 2, subspace_pca(data, 2, 0.25, 0.5)), 3)
        0.318
    """
    return float(DescentCurve(spectrum, alpha, 0.0, stable_lr(spectrum, alpha) / 2, 0, start)(0))
