"""Ridge at one penalty, by Cholesky's method: a tenth of the work of an eigenbasis."""

from dataclasses import dataclass

import torch
from torch import Tensor

from denoisers.linalg.moments import Moments

_LEAST_PIVOT = 1e-8  # over the largest variance; below it, rounding may hide a null space


@dataclass(frozen=True)
class CholeskyRidge:
    """The `weight` that minimises (1/N) Σ‖Wy − x‖² + λ‖W‖², and its error on those pairs."""

    weight: Tensor
    train_error: Tensor
    lam: float
    factor: Tensor

    @classmethod
    def of(cls, moments: Moments, lam: float) -> "CholeskyRidge | None":
        """None if the equations are close to singular."""
        shifted = moments.yy.clone()
        shifted.diagonal().add_(lam)
        factor, failed = torch.linalg.cholesky_ex(shifted.T)  # LAPACK's order, of the same matrix
        if failed or factor.diagonal().min() ** 2 <= _LEAST_PIVOT * shifted.diagonal().max():
            return None
        half = torch.linalg.solve_triangular(factor, moments.xy.T, upper=False)
        weight = torch.linalg.solve_triangular(factor.T, half, upper=True).T
        error = moments.power - half.square().sum() - lam * weight.square().sum()
        return cls(weight, error.clamp(min=0), lam, factor)

    def fitted_dimensions(self) -> float:
        """The trace of the hat matrix: Σ z/(z + λ) over the eigenvalues of E[yyᵀ]."""
        lost = self.lam and self.lam * float(torch.cholesky_inverse(self.factor).trace())
        return len(self.factor) - lost
