"""Power spectra g(ω) of stationary signals, at the T frequencies of the DFT."""

import numpy as np

from theory.spectrum import Array, checked


def ar1_spectrum(length: int, variance: float, coefficient: float = 0.0) -> Array:
    """g(ω) = q/|1 − coefficient·e^(−iω)|², for an endless signal of this variance. 0 is white."""
    checked("1 − |ar|", 1 - abs(coefficient), strict=True)
    shift = np.exp(-2j * np.pi * np.arange(length) / length)
    return variance * (1 - coefficient**2) / np.abs(1 - coefficient * shift) ** 2


def ar1_periodogram(length: int, variance: float, coefficient: float = 0.0) -> Array:
    """The expected periodogram of `length` consecutive values: what a finite signal shows."""
    checked("1 − |ar|", 1 - abs(coefficient), strict=True)
    lag = np.arange(length)
    tapered = variance * coefficient**lag * (1 - lag / length)
    return 2 * np.fft.fft(tapered).real - variance
