"""Optima beyond the linear one: a rectified output, and sparse signals."""

import numpy as np
from scipy.integrate import quad
from scipy.special import expit

from theory.optimal import optimal_risk
from theory.spectrum import Spectrum


def relu_optimal_risk(spectrum: Spectrum) -> float:
    """The best ReLU(Wy) on symmetric data, where any W has risk (1 + its linear risk)/2."""
    return (1 + float(optimal_risk(spectrum))) / 2


def sparse_bayes_risk(density: float, sigma: float) -> float:
    """The MMSE of a coefficient that is N(0, 1/ρ) with probability ρ and zero otherwise."""
    noise, slab = sigma**2, 1 / density
    known_support = noise / (slab + noise)
    if density == 1 or sigma == 0:
        return known_support
    prior_odds = np.log(density / (1 - density)) + np.log(known_support) / 2

    def doubt(g: float) -> float:
        """What not knowing the support adds, where a non-zero coefficient gave y = g·sd(y)."""
        missed = expit(-prior_odds - g**2 * slab / (2 * noise))
        return float(missed * g**2 * np.exp(-(g**2) / 2) * np.sqrt(2 / np.pi))

    reach = min(12.0, np.sqrt(2 * noise / slab * (60 - prior_odds)))
    return known_support + (1 - known_support) * quad(doubt, 0, reach, epsabs=0)[0]
