"""All that the theory needs to know about data: a spectrum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.floating]
ComplexArray = NDArray[np.inexact]


def checked(name: str, value: ArrayLike, least: float = 0.0, strict: bool = False) -> Array:
    """`value` as a float array, if it is finite and at least (if `strict`, above) `least`."""
    array = np.asarray(value, dtype=float)
    if not np.all(np.isfinite(array) & (array > least if strict else array >= least)):
        bound = "above" if strict else "at least"
        raise ValueError(f"{name} must be finite and {bound} {least:g}")
    return array


@dataclass(frozen=True)
class Spectrum:
    """A regression of x on y, seen in the eigenbasis of y's covariance.

    `variance` holds the non-zero eigenvalues e, `explained` the part t of E‖x‖² that each
    direction explains, and `count` their multiplicities. `floor` is what no linear map explains.
    `dimension` is the n in α = N/n.
    """

    variance: Array
    explained: Array
    count: Array
    floor: float
    dimension: float

    @classmethod
    def of_signal(cls, signal: ArrayLike, sigma: float, count: ArrayLike = 1.0) -> Spectrum:
        """A signal whose covariance has these eigenvalues, in white noise of deviation `sigma`."""
        s, counts = np.broadcast_arrays(
            np.atleast_1d(checked("the signal spectrum", signal)), checked("count", count)
        )
        noise = float(checked("sigma", sigma)) ** 2
        seen = (s + noise > 0) & (counts > 0)
        s, kept = s[seen], counts[seen]
        e = s + noise
        return cls(e, s * s / e, kept, float(kept @ (noise * s / e)), float(counts.sum()))

    @classmethod
    def of_subspace(cls, beta: float, sigma: float) -> Spectrum:
        """A unit-variance signal that fills 1/β of the dimensions."""
        share = 1 / float(checked("beta", beta, least=1))
        return cls.of_signal([1.0, 0.0], sigma, [share, 1 - share])

    @classmethod
    def of_moments(cls, covariance: Array, cross: Array, power: float) -> Spectrum:
        """Any regression, from E[yyᵀ], E[xyᵀ] and E‖x‖²."""
        e, vectors = np.linalg.eigh(covariance)
        seen = e > len(e) * np.finfo(float).eps * e[-1]
        explained = np.square(cross @ vectors[:, seen]).sum(0) / e[seen]
        floor = max(power - explained.sum(), 0.0)
        return cls(e[seen], explained, np.ones(seen.sum()), floor, float(len(e)))

    @property
    def power(self) -> float:
        """E‖x‖², which turns an error into a risk."""
        return self.floor + float(self.count @ self.explained)

    @property
    def rank(self) -> float:
        return float(self.count.sum())
