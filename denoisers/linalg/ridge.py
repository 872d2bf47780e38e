"""Ridge regression and gradient descent, in the eigenbasis of the sample covariance.

With eigenvalues z, eigenvectors V and B = E[xyᵀ]V, every estimator here is

    W = (B·diag(h) + V·diag(f))·Vᵀ

for two vectors of gains: h is what has been learned, and f what is left of a PCA start.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

import theory
from denoisers.linalg.gram import lower_gram
from denoisers.linalg.moments import Moments, Pairs, Sums
from theory.spectrum import Array


@dataclass(frozen=True)
class Eigenbasis:
    """One factorisation that serves every λ and every step. Only non-zero z are kept, ascending."""

    z: Tensor
    vectors: Tensor
    cross: Tensor
    power: Tensor
    means: Pairs  # what was subtracted from the pairs; zero if they were not centred
    freedom: int  # N, less one if the pairs were centred on their own mean

    @classmethod
    def of_pairs(cls, pairs: Pairs, centred: bool) -> "Eigenbasis":
        """Through the N×N kernel matrix, which is the smaller side when N < n."""
        y, x, samples = pairs.y.double(), pairs.x.double(), len(pairs.y)
        means = Pairs(y.mean(0) * centred, x.mean(0) * centred)
        y, x = y - means.y, x - means.x
        z, left = _nonzero_eigenpairs(lower_gram(y.T) / samples, samples - centred)
        vectors = y.T @ (left / (z * samples).sqrt())
        cross = x.T @ (left * (z / samples).sqrt())
        return cls(z, vectors, cross, x.square().sum() / samples, means, samples - centred)

    @classmethod
    def of_sums(cls, sums: Sums, centred: bool) -> "Eigenbasis":
        moments, freedom = sums.moments(centred), sums.samples - centred
        z, vectors = _nonzero_eigenpairs(moments.yy, freedom)
        means = Pairs(*(mean * centred for mean in sums.means()))
        return cls(z, vectors, moments.xy @ vectors, moments.power, means, freedom)

    @cached_property
    def explained(self) -> Tensor:
        """The target power that least squares explains along each eigenvector."""
        return self.cross.square().sum(0) / self.z

    @cached_property
    def residual(self) -> Tensor:
        return (self.power - self.explained.sum()).clamp(min=0) * (self.freedom > len(self.z))

    @cached_property
    def _alignment(self) -> Tensor:
        return (self.cross * self.vectors).sum(0)

    def ridge(self, lam: float) -> Tensor:
        """h for the minimiser of (1/N) Σ‖Wy − x‖² + λ‖W‖²; of least norm at λ = 0."""
        return 1 / (self.z + lam)

    def has_minimum(self, lam: float) -> bool:
        return True

    def descend(self, lr: float, steps: Tensor | int) -> Tensor:
        """h after so many steps of unpenalised descent from zero."""
        return (1 - (1 - 2 * lr * self.z) ** steps) / self.z

    def stable_lr(self, lam: float) -> float:
        return 1 / ((float(self.z[-1]) if self.z.any() else 1.0) + lam)

    def weight(self, h: Tensor, f: Tensor | None = None) -> Tensor:
        gains = self.cross * h
        return (gains if f is None else gains.addcmul_(self.vectors, f)) @ self.vectors.T

    def train_error(self, h: Tensor, f: Tensor | None = None) -> Tensor:
        miss = self.z * h - 1
        error = self.residual + miss.square() @ self.explained
        return error if f is None else error + f @ (2 * miss * self._alignment + self.z * f)

    def squared_norm(self, h: Tensor, f: Tensor | None = None) -> Tensor:
        norm = h.square() @ (self.explained * self.z)
        return norm if f is None else norm + f @ (2 * h * self._alignment + f)

    def leave_one_out(self, lam: Array | float) -> Array:
        """The test error of ridge, estimated from the training data alone."""
        z, explained = self.z.cpu().numpy(), self.explained.cpu().numpy()
        return theory.leave_one_out_error(z, explained, float(self.residual), self.freedom, lam)

    def best_lam(self) -> float:
        if not self.z.any():
            return 0.0
        grid = float(self.z.mean()) * np.geomspace(1e-8, 1e3, 441)
        return float(grid[np.argmin(self.leave_one_out(grid))])


def eigenbasis_bytes(n: int) -> int:
    """The peak memory of a linear fit: about nine n×n float64 matrices."""
    return 72 * n * n


def nonzero_count(z: Tensor, most: int) -> int:
    """How many of the ascending eigenvalues `z` are more than rounding error."""
    return min(int((z > len(z) * torch.finfo(z.dtype).eps * z[-1]).sum()), most)


def _nonzero_eigenpairs(lower: Tensor, most: int) -> tuple[Tensor, Tensor]:
    z, vectors = torch.linalg.eigh(lower)
    first = len(z) - nonzero_count(z, most)
    return z[first:], vectors[:, first:]


class GainError:
    """Test error as a quadratic form in the gains. `test` has inputs in the eigenbasis, Vᵀy."""

    def __init__(self, basis: Eigenbasis, test: Moments, start_rank: int = 0) -> None:
        b, first = basis.cross, len(basis.z) - start_rank
        self._power, self._first = test.power, first
        self._hh, self._h = (b.T @ b).mul_(test.yy), 2 * (b * test.xy).sum(0)
        if start_rank:
            v = basis.vectors[:, first:]
            self._fh = 2 * (v.T @ b) * test.yy[first:]
            self._ff, self._f = test.yy.diagonal()[first:], 2 * (v * test.xy[:, first:]).sum(0)

    def __call__(self, h: Tensor, f: Tensor | None = None) -> Tensor:
        """Gains may have leading axes. f is zero below the top `start_rank` directions."""
        error = self._power + ((h @ self._hh - self._h) * h).sum(-1)
        if f is not None and self._first < h.shape[-1]:
            f = f[..., self._first :]
            error = error + ((h @ self._fh.T + self._ff * f - self._f) * f).sum(-1)
        return error.clamp(min=0)
