"""A known covariance, which makes test error exact with no test set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from denoisers.linalg.gram import product
from denoisers.linalg.moments import Moments
from theory import Spectrum
from theory.spectrum import Array


@dataclass(frozen=True)
class Covariance:
    """Cov(x) = U·diag(`variances`)·Uᵀ with U = `basis`, and y = x + σz."""

    basis: Tensor
    variances: Array
    sigma: float

    @cached_property
    def deviations(self) -> Tensor:
        return torch.as_tensor(np.sqrt(self.variances), device=self.basis.device)

    @cached_property
    def root(self) -> Tensor:
        return self.basis * self.deviations

    @cached_property
    def _single_root(self) -> Tensor:
        return self.root.float()

    @cached_property
    def spectrum(self) -> Spectrum:
        n, d = self.basis.shape
        values, counts = np.unique(self.variances, return_counts=True)
        return Spectrum.of_signal(np.append(values, 0), self.sigma, np.append(counts, n - d))

    def moments_along(self, vectors: Tensor) -> Moments:
        """The moments of (Vᵀy, x), for orthonormal V."""
        overlap = self.root.T @ vectors
        yy = overlap.T @ overlap
        yy.diagonal().add_(self.sigma**2)
        return Moments(yy, self.root @ overlap, self.deviations.square().sum())

    def error_within(self, coordinates: Tensor) -> Tensor:
        """`error` of W = U·`coordinates`."""
        missed = coordinates @ self.root
        missed.diagonal().sub_(self.deviations)
        return missed.square_().sum() + self.sigma**2 * coordinates.square().sum()

    def error(self, weight: Tensor) -> Tensor:
        """E‖Wy − x‖²."""
        weight = weight.to(torch.promote_types(weight.dtype, torch.float32))
        root = self._single_root if weight.dtype == torch.float32 else self.root
        missed = product(weight, root).sub_(root)
        return missed.square_().sum().add_(weight.square().sum(), alpha=self.sigma**2).double()
