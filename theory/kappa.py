"""The effective penalty κ, which solves κ = λ + (κ/N) Σ e/(e+κ), on and off the real axis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import brentq

from theory.spectrum import Array, ComplexArray, Spectrum


def _newton(spectrum: Spectrum, samples: Any, lam: Any, kappa: Any, tolerance: float) -> Any:
    e, count = spectrum.variance, spectrum.count
    for _ in range(200):
        inverse = 1 / (e + np.asarray(kappa)[..., None])
        weighted = e * inverse * inverse
        # Newton's step, arranged so that nothing cancels as λ → 0.
        following = (lam * samples + kappa**2 * (weighted @ count)) / (
            samples - weighted @ (e * count)
        )
        if np.all(np.abs(following - kappa) <= tolerance * np.abs(following)):
            return following
        kappa = following
    return kappa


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


def kappa_along(spectrum: Spectrum, samples: float, path: ComplexArray) -> ComplexArray:
    """κ at λ = −z along a finely spaced path in the upper half-plane."""
    # Far above the axis κ is nearly −z, and continuing from there keeps to the right branch.
    far = 4 * (abs(path[0]) + upper_bound(spectrum, samples))
    stages = int(np.log(far / path[0].imag) / np.log(4)) + 2
    approach = path[0].real + 1j * np.geomspace(far, path[0].imag, stages)
    current = -approach[0]
    for z in approach:
        current = _newton(spectrum, samples, -z, current, 1e-2)
    values: NDArray[Any] = np.empty_like(path)
    for index, z in enumerate(path):
        values[index] = current = _newton(spectrum, samples, -z, current, 1e-8)
    return values


def upper_bound(spectrum: Spectrum, samples: float) -> float:
    """A number above every eigenvalue of the sample covariance."""
    return float(spectrum.variance.max() * (1 + np.sqrt(spectrum.rank / samples)) ** 2)


def top_eigenvalue(spectrum: Spectrum, samples: float) -> float:
    """The upper edge of the sample spectrum, where γ = 1 with κ below −max(e)."""
    e = spectrum.variance
    reach = 1 + 2 * np.sqrt(spectrum.rank / samples)
    edge = brentq(
        lambda k: 1 / overlap(spectrum, samples, np.asarray(k)) - 1,
        -e.max() * reach,
        -e.max() * (1 + 1e-12),
        xtol=1e-14 * e.max(),
    )
    return float(edge * (spectrum.count @ (e / (e + edge)) / samples - 1))


def count_above(spectrum: Spectrum, samples: float, level: float) -> float:
    """How many sample eigenvalues exceed `level` > 0: the phase of E log det(S − z)."""
    z = level * (1 + 1e-10j)
    k = kappa_along(spectrum, samples, np.array([z]))[0]
    log_determinant = (
        spectrum.count @ np.log(spectrum.variance + k)
        + (spectrum.rank - samples) * (np.log(-z) - np.log(k))
        - samples * z / k
    )
    return float(spectrum.rank + log_determinant.imag / np.pi)
