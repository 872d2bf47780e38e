"""A source's noisy inputs alone, factorised for the linear models that need no targets."""

import torch
from torch import Tensor

from denoisers.data.least_squares import LeastSquares
from denoisers.data.noise import Gaussian, PoissonGaussian
from denoisers.data.source import Source
from denoisers.errors import UserError
from denoisers.linalg.moments import Pairs, Sums
from denoisers.linalg.sure import SureBasis


class SureProblem(LeastSquares):
    """The regression of x on y as SURE estimates it, which reads no x."""

    basis: SureBasis

    @classmethod
    def of_inputs(cls, source: Source, pairs: Pairs | None = None) -> "SureProblem":
        """The fit to all N training inputs, or to those of `pairs`."""
        blocks = source.blocks("train", source.samples) if pairs is None else pairs.split(4096)
        sums = Sums(Pairs(y, y[:, :0]) for y, _ in blocks)
        problem = cls(source, sums.samples, lambda: sums, lifted=True)
        noise = _noise_covariance(source, sums.means().y)
        problem.basis = problem._narrow_basis = SureBasis.of_inputs(sums, problem.centred, noise)
        problem.means = problem.basis.means
        return problem

    @property
    def noise_deviation(self) -> float:
        return float(self.basis.noise.diagonal().mean()) ** 0.5

    def held_out_error(self, lam: float) -> float:
        return max(float(self.basis.leave_one_out(lam)), 0.0)


def _noise_covariance(source: Source, mean: Tensor) -> Tensor:
    """E[(y − x)(y − x)ᵀ], for inputs of this mean."""
    noise = source.noise
    if source.targets == "noise" and any(source.measured_noise.correlations):  # type: ignore[union-attr]
        draws = torch.cat([x for _, x in source.blocks("train", source.samples)]).to(mean)
        return draws.T @ draws / len(draws)
    if type(noise) is Gaussian:
        return torch.diag(torch.full_like(mean, noise.sigma**2))
    if type(noise) is PoissonGaussian:
        return torch.diag(mean.clamp(min=0) / noise.photons + noise.sigma**2)
    raise UserError("training on noisy data alone needs noise that is known: `sigma` or `photons`")
