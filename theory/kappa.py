"""The effective penalty κ, which solves κ = λ + (κ/N) Σ e/(e+κ), on and off the real axis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq

from theory.plan import NoPrediction
from theory.spectrum import Array, ComplexArray, Spectrum

_POINTS_AT_ONCE = 12  # of a path: near enough to each other to start from the same value


def _newton(spectrum: Spectrum, samples: Any, lam: Any, kappa: Any, tolerance: float) -> Any:
    e, count = spectrum.variance, spectrum.count
    total = e * count
    for _ in range(200):
        inverse = 1 / (e + np.asarray(kappa)[..., None])
        squared = inverse * inverse
        # Newton's step, arranged so that nothing cancels as λ → 0.
        slope = 1 - squared @ (e * total) / samples
        following = (lam + kappa**2 * (squared @ total) / samples) / slope
        # Near α = 1 the slope is small, and rounding limits how well κ can be known.
        reachable = tolerance + 1e-14 / np.abs(slope)
        if (np.abs(following - kappa) <= reachable * np.abs(following)).all():
            return following
        kappa = following
    raise NoPrediction("the fixed point for the effective penalty κ did not converge")


def kappa(spectrum: Spectrum, samples: ArrayLike, lam: ArrayLike) -> Array:
    """κ for λ ≥ 0. The equation is convex, so Newton's method descends to it from above."""
    size, penalty = np.broadcast_arrays(np.asarray(samples, float), np.asarray(lam, float))
    result = np.zeros(size.shape)
    positive = (penalty > 0) | (size < spectrum.rank * (1 - 1e-12))
    size, penalty = size[positive], penalty[positive]
    above = penalty + spectrum.count @ spectrum.variance / size
    result[positive] = _newton(spectrum, size, penalty, above, 1e-11)
    return result


def overlap(spectrum: Spectrum, samples: ArrayLike, kappas: Array) -> Array:
    """γ = (1/N) Σ (e/(e+κ))². Test error is inflated by 1/(1 − γ)."""
    e = spectrum.variance
    return (e / (e + np.asarray(kappas)[..., None])) ** 2 @ spectrum.count / np.asarray(samples)


def kappa_at(spectrum: Spectrum, samples: Any, z: Any) -> Any:
    """κ at λ = −z, for a point or an array of points in the upper half-plane."""
    # Far above the axis κ is nearly −z, and continuing from there keeps to the right branch.
    height = 4 * (np.max(np.abs(z)) + upper_bound(spectrum, np.min(samples)))
    lowest = np.min(z.imag)
    values = -(z.real + 1j * height)
    while height > lowest:
        stage = z.real + 1j * np.maximum(z.imag, height)
        values, height = _newton(spectrum, samples, -stage, values, 1e-2), height / 4
    return _newton(spectrum, samples, -z, values, 1e-8)


def kappa_along(spectrum: Spectrum, samples: float, paths: ComplexArray) -> ComplexArray:
    """κ at λ = −z along finely spaced paths in the upper half-plane, one to a row."""
    parts = [kappa_at(spectrum, samples, paths[:, :1])]
    for start in range(0, paths.shape[1], _POINTS_AT_ONCE):
        z = paths[:, start : start + _POINTS_AT_ONCE]
        parts.append(_newton(spectrum, samples, -z, parts[-1][:, -1:], 1e-8))
    return np.hstack(parts[1:])


def upper_bound(spectrum: Spectrum, samples: float) -> float:
    """A number above every eigenvalue of the sample covariance."""
    return float(spectrum.variance.max() * (1 + np.sqrt(spectrum.rank / samples)) ** 2)


def top_kappa(spectrum: Spectrum, samples: float) -> float:
    """κ at the upper edge of the sample spectrum: the root of γ = 1 below −max(e)."""
    e = spectrum.variance
    reach = 1 + 2 * np.sqrt(spectrum.rank / samples)
    edge = brentq(
        lambda k: 1 / overlap(spectrum, samples, np.asarray(k)) - 1,
        -e.max() * reach,
        -e.max() * (1 + 1e-12),
        xtol=1e-14 * e.max(),
    )
    return float(edge)


def top_eigenvalue(spectrum: Spectrum, samples: float) -> float:
    """The upper edge of the sample spectrum."""
    e, edge = spectrum.variance, top_kappa(spectrum, samples)
    return float(edge * (spectrum.count @ (e / (e + edge)) / samples - 1))


def count_above(spectrum: Spectrum, samples: Array, level: Array) -> Array:
    """How many sample eigenvalues exceed `level` > 0: the phase of E log det(S − z)."""
    z = level * (1 + 1e-10j)
    k = kappa_at(spectrum, samples, z)
    log_determinant = (
        np.log(spectrum.variance + k[..., None]) @ spectrum.count
        + (spectrum.rank - samples) * (np.log(-z) - np.log(k))
        - samples * z / k
    )
    return spectrum.rank + log_determinant.imag / np.pi
