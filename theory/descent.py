"""Test risk after every step of full-batch gradient descent."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log1p

from theory.contour import Contour, DoubleIntegral
from theory.kappa import top_eigenvalue
from theory.pca import PcaStart
from theory.spectrum import Array, Spectrum, checked

_STEPS_AT_ONCE = 512


def stable_lr(spectrum: Spectrum, alpha: float, lam: float = 0.0) -> float:
    """Descent converges for learning rates below this. `lr=auto` is half of it."""
    return 1 / (top_eigenvalue(spectrum, alpha * spectrum.dimension) + lam)


class DescentCurve:
    """W ← W − lr·∇loss, from zero or from `start`. Call it with step counts up to `horizon`."""

    def __init__(
        self,
        spectrum: Spectrum,
        alpha: float,
        lam: float,
        lr: float,
        horizon: int,
        start: PcaStart | None = None,
    ) -> None:
        checked("alpha", alpha, strict=True), checked("lam", lam), checked("lr", lr, strict=True)
        samples = alpha * spectrum.dimension
        top = top_eigenvalue(spectrum, samples)
        if lr * (top + lam) >= 1:
            raise ValueError(f"lr must be below {1 / (top + lam):.4g} for descent to be stable")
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
        blocks = np.array_split(t.reshape(-1, 1), t.size // _STEPS_AT_ONCE + 1)
        errors = np.concatenate([self._error(block) for block in blocks])
        return errors.reshape(t.shape) / self._spectrum.power

    def _error(self, t: Array) -> Array:
        spectrum, outer, inner = self._spectrum, self._outer, self._inner
        z = outer.z
        h = -np.expm1(t * log1p(-self._eta * (z + self._lam))) / (z + self._lam)
        g = 1 - z * h
        error = self._bias(g, g) + spectrum.floor * (1 - outer.integral(h * h * (outer.kappa + z)))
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
        steps = np.unique(np.geomspace(low + 1, high + 1, 128).round()) - 1
        values = curve(steps)
        best = int(np.argmin(values))
        if len(steps) > high - low:
            return int(steps[best]), float(values[best])
        low, high = int(steps[max(best - 1, 0)]), int(steps[min(best + 1, len(steps) - 1)])


def pca_risk(spectrum: Spectrum, alpha: float, start: PcaStart) -> float:
    """The risk of the PCA estimator itself: descent's curve at step 0."""
    return float(DescentCurve(spectrum, alpha, 0.0, stable_lr(spectrum, alpha) / 2, 0, start)(0))
