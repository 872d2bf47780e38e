"""PCA estimators: a gain on each sample eigenvector whose eigenvalue is above a threshold."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize.elementwise import find_root

from theory.contour import Contour
from theory.kappa import count_above, upper_bound
from theory.spectrum import Array, Spectrum, checked, checked_number


@dataclass(frozen=True)
class PcaStart:
    """The estimator W = Σ gain(z) vvᵀ over the sample covariance's eigenpairs (z, v).

    Attributes:
        threshold: Eigenvalues at or below this are dropped.
        gain: The gain, which must be analytic above the threshold and take complex arrays.

    Example:
        >>> wiener = PcaStart(0.5, lambda z: 1 - 0.25 / z)
    """

    threshold: float
    gain: Callable[[NDArray[Any]], NDArray[Any]]


def subspace_pca(spectrum: Spectrum, alpha: float, rank: float, sigma: float) -> PcaStart:
    """ÛÛᵀ/(1+σ²), where Û holds the top min(`rank`, N) sample eigenvectors.

    Args:
        spectrum: The data.
        alpha: N/n.
        rank: How many eigenvectors to keep, in the units of `spectrum.count`.
        sigma: The deviation of the noise.

    Returns:
        The estimator, for `pca_risk`, `DescentCurve` or `training_curve`.

    Example:
        >>> round(subspace_pca(Spectrum.of_subspace(4, 0.5), 2, 0.25, 0.5).threshold, 1)
        0.6
    """
    return subspace_pcas(spectrum, [checked_number("alpha", alpha, strict=True)], rank, sigma)[0]


def subspace_pcas(
    spectrum: Spectrum, alphas: ArrayLike, rank: float, sigma: float
) -> list[PcaStart]:
    """`subspace_pca` for each of `alphas`, in little more time than one takes."""
    # In a gap of the spectrum the count is flat; bracketing it finds the middle of the gap.
    sides = np.array([1 - 1e-5, 1 + 1e-5])
    samples = np.outer(checked("alpha", alphas, strict=True), [spectrum.dimension] * 2)
    available = np.minimum(samples, spectrum.rank)
    counts = np.minimum(rank, available) * sides
    top = np.log([[2 * upper_bound(spectrum, size)] * 2 for size in samples[:, 0]])

    def surplus(log_level: Array, size: Array, count: Array) -> Array:
        return count_above(spectrum, size, np.exp(log_level)) - count

    levels, sought = np.zeros_like(samples), counts < available
    bracket, given = (top[sought] - 28, top[sought]), (samples[sought], counts[sought])
    found = find_root(surplus, bracket, args=given, tolerances={"xatol": 1e-6})
    levels[sought] = np.where(found.success, np.exp(found.x), 0)  # else it is below the bracket
    gain = 1 / (1 + sigma**2)
    return [PcaStart(level, lambda z: np.full_like(z, gain)) for level in levels.mean(1).tolist()]


def spiked_pca(alpha: float, sigma: float) -> PcaStart:
    """Keep what stands above the noise's own spectrum, with the spiked model's best gain.

    An eigenvalue z reveals a signal variance ℓ, and its eigenvector holds a share cos² of it.

    Args:
        alpha: N/n.
        sigma: The deviation of the noise.

    Returns:
        The estimator, for `pca_risk`, `DescentCurve` or `training_curve`.

    Example:
        >>> spiked_pca(alpha=1, sigma=0.5).threshold
        1.0
    """
    noise, c = checked_number("sigma", sigma) ** 2, 1 / checked_number("alpha", alpha, strict=True)
    low, high = noise * (1 - np.sqrt(c)) ** 2, noise * (1 + np.sqrt(c)) ** 2

    def gain(z: NDArray[Any]) -> NDArray[Any]:
        strength = (z - noise * (1 + c) + np.sqrt(z - low) * np.sqrt(z - high)) / 2
        captured = (strength**2 - c * noise**2) / (strength + c * noise)
        return captured / (captured + noise)

    return PcaStart(float(high), gain)


def gains_given_signal(
    start: PcaStart, spectrum: Spectrum, samples: float, noise: float, clean: Array
) -> tuple[Array, Array]:
    """W and W², averaged over white noise of variance `noise` with the clean signals held fixed.

    Both are then functions of the clean sample covariance, given here at its eigenvalues `clean`.
    """
    top = upper_bound(spectrum, samples)
    if start.threshold >= top:
        return 0 * clean, 0 * clean
    threshold = max(start.threshold, 1e-12 * top)
    kept = Contour.between(spectrum, samples, (threshold, 2 * top), (1e-3 * threshold, top))
    # The resolvent of signal plus noise, after Dozier and Silverstein.
    b = 1 + noise * (kept.resolvent @ spectrum.count) / samples
    resolvent = 1 / (clean[:, None] / b - kept.z * b + noise * (1 - spectrum.rank / samples))
    gain = start.gain(kept.z)
    return kept.integral(gain * resolvent), kept.integral(gain**2 * resolvent)
