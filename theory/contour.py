"""Contour integrals around the spectrum of the sample covariance."""

from dataclasses import dataclass

import numpy as np

from theory.kappa import kappa_along
from theory.spectrum import Array, ComplexArray, Spectrum

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(12)
_SLOPE = 0.75  # 37°: clear of the spectrum, yet inside the disc where descent is stable


def _ray(start: float, end: complex, first: float) -> tuple[ComplexArray, ComplexArray]:
    """Gauss-Legendre panels from `start` to `end` that double in length from `first`."""
    doublings = max(int(np.ceil(np.log2(abs(end - start) / first))), 1)
    edges = np.append(0.0, 0.5 ** np.arange(doublings, -1, -1))
    half = np.diff(edges)[:, None] / 2
    position = edges[:-1, None] + half * (1 + _NODES)
    return start + (end - start) * position.ravel(), (end - start) * (half * _WEIGHTS).ravel()


@dataclass(frozen=True)
class Contour:
    """The upper half of a clockwise contour; every integrand mirrors itself in the lower half."""

    z: ComplexArray
    weight: ComplexArray  # dz/2πi
    kappa: ComplexArray
    inverse: ComplexArray  # 1/(e+κ), by node and eigenvalue

    @classmethod
    def between(
        cls,
        spectrum: Spectrum,
        samples: float,
        ends: tuple[float, float],
        finest: tuple[float, float],
    ) -> "Contour":
        """A roof over the real interval `ends`, resolved down to `finest` at each end."""
        left, right = ends
        apex = (left + right) / 2 + 1j * _SLOPE * (right - left) / 2
        up, up_step = _ray(left, apex, finest[0])
        down, down_step = _ray(right, apex, finest[1])
        z = np.concatenate([up, down[::-1]])
        # Both rays are followed down from the apex together. The shorter one waits at its end.
        places = np.array([[len(up)], [len(down)]]) - 1 - np.arange(max(len(up), len(down)))
        rays = np.stack([up[places[0].clip(0)], down[places[1].clip(0)]])
        left_half, right_half = kappa_along(spectrum, samples, rays)
        kappa = np.concatenate([left_half[len(up) - 1 :: -1], right_half[: len(down)]])
        weight = np.concatenate([up_step, -down_step[::-1]]) / (2j * np.pi)
        return cls(z, weight, kappa, 1 / (spectrum.variance + kappa[:, None]))

    @property
    def resolvent(self) -> ComplexArray:
        """r_i(z), the deterministic equivalent of (S − z)⁻¹ along each population eigenvector."""
        return (self.kappa / -self.z)[:, None] * self.inverse

    def integral(self, values: ComplexArray) -> Array:
        """∮ over the last axis."""
        return 2 * (values @ self.weight).real


class DoubleIntegral:
    """(f, g) ↦ ∮∮ f(z) g(z') Σ c_i r_i(z) r_i(z') / (1 − γ(z, z')), as one real matrix."""

    def __init__(
        self, first: Contour, second: Contour, c: Array, spectrum: Spectrum, samples: float
    ) -> None:
        left = first.resolvent * first.weight[:, None] * (c * spectrum.count)
        right = second.resolvent * second.weight[:, None]
        spread = first.inverse * spectrum.variance**2 * spectrum.count / samples
        # The second contour's upper half, then its mirror image. Fresh memory costs as much as the
        # arithmetic here, so the two arrays are worked on in place.
        kernel = np.stack([right, right.conj()]) @ (2 * left.T)
        slack = np.stack([second.inverse, second.inverse.conj()]) @ -spread.T
        slack += 1
        same, mirrored = np.divide(kernel, slack, out=slack)
        np.add(same, mirrored, out=kernel[0])
        np.subtract(same, mirrored, out=kernel[1])
        self._matrix = kernel.view(float).reshape(2 * len(right), -1)
        kernel[1] *= 1j

    def __call__(self, f: ComplexArray, g: ComplexArray) -> Array:
        return np.vecdot(f.conj().view(float) @ self._matrix.T, np.hstack([g.real, g.imag]))
