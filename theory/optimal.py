"""The best linear estimator, for when the covariance is known."""

import numpy as np
from numpy.typing import ArrayLike

from theory.spectrum import Array, Spectrum, checked


def optimal_estimator(signal_covariance: Array, sigma: float, lam: float = 0.0) -> Array:
    """W = Σ(Σ + (σ² + λ)I)⁻¹, which minimises E‖Wy − x‖² + λ‖W‖²."""
    shifted = signal_covariance + (sigma**2 + lam) * np.eye(len(signal_covariance))
    return signal_covariance @ np.linalg.pinv(shifted, hermitian=True)


def optimal_risk(spectrum: Spectrum, lam: ArrayLike = 0.0) -> Array:
    """The risk of that estimator. At λ = 0 no linear map does better."""
    penalty = checked("lam", lam)[..., None]
    lost = spectrum.explained * (penalty / (spectrum.variance + penalty)) ** 2
    return (spectrum.floor + lost @ spectrum.count) / spectrum.power
