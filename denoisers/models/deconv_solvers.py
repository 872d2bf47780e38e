"""Three ways to ridge deconvolution. Each gives errors by frequency, for test and then training."""

from dataclasses import replace
from functools import cached_property
from math import log
from typing import Any

import torch
from torch import Tensor, nn

import theory
from denoisers.data.source import Convolution
from denoisers.errors import UserError
from denoisers.layers.amp import Amp
from denoisers.layers.deconv import CircularDeconv
from denoisers.layers.priors import squared
from denoisers.layers.restorer import Restorer
from denoisers.linalg.gram import full_precision
from denoisers.linalg.moments import Pairs
from denoisers.linalg.penalty_error import PenaltyError
from denoisers.linalg.response import Grid, Response
from denoisers.models.estimators import AmpDeconvolver, Deconvolver, ExactDeconvolver
from denoisers.models.training import UNSET
from denoisers.settings import refuse_unused

_AUTO_LR, _LR_DECAY = 0.3, 0.985
_WELL_POSED = 0.01  # a λ at which single precision solves a random kernel to about 1e-5


def _by_set(squares: Tensor, counts: list[int]) -> Tensor:
    return torch.stack([part.mean(1) for part in squares.split(counts, 1)])


def by_frequency(residual: Tensor, counts: list[int]) -> Tensor:
    """The error per entry, by set and frequency, from the spectrum of sets of these sizes."""
    return _by_set(squared(residual).mean(1) / len(residual), counts)


class DeconvSolver(nn.Module):
    """What they share: the pairs, and the λ to start from."""

    epochs = 200

    def __init__(self, problem: Convolution, lam: float | str) -> None:
        super().__init__()
        self.problem, self.grid = problem, Grid(tuple(problem.test.x.shape[2:]), real=False)
        self._counts = [len(problem.test.y), len(problem.train.y)]
        value = self._best_scalar() if lam == "auto" else float(lam)
        self.start = torch.full((), value, dtype=torch.float64, device=problem.kernel.device)

    @cached_property
    def sets(self) -> list[Pairs]:
        double = torch.promote_types(self.problem.test.x.dtype, torch.float64)
        sets = self.problem.test, self.problem.train
        return [Pairs(y.to(double), x.to(double)) for y, x in sets]

    @cached_property
    def error_at(self) -> PenaltyError:
        return PenaltyError(Response(self.problem.kernel, self.grid), self.sets)

    @property
    def eigenvalues(self) -> Tensor | None:
        return None if self.problem.random_kernel else self.error_at.eigenvalues

    def _best_scalar(self) -> float:
        values = self.error_at.eigenvalues
        grid = values.mean() * torch.logspace(-8, 4, 121, device=values.device)
        return float(grid[torch.stack([self.error_at(lam)[1].sum() for lam in grid]).argmin()])

    def lam(self) -> Tensor:
        return self.start

    def restorer(self) -> Restorer:
        return self.problem.restorer(self.lam().detach().clone())


class ExactSolver(DeconvSolver):
    """One solve, by `CircularDeconv`."""

    epochs = 1
    solved: Tensor

    def __init__(
        self, problem: Convolution, lam: float | str, lr: Any, per_frequency: bool
    ) -> None:
        refuse_unused(
            {"lr": lr, "per_frequency": per_frequency}, (*UNSET, True), "unless `solver` is gd"
        )
        super().__init__(problem, lam)
        self._pairs = Pairs.join([problem.test, problem.train])
        self.register_buffer("solved", self._by_frequency(self._pairs.x))

    def _by_frequency(self, residual: Tensor) -> Tensor:
        return by_frequency(self.grid.transform(residual), self._counts).double()

    def step(self) -> None:
        y, x = self._pairs
        if not (self.problem.random_kernel and self.start >= _WELL_POSED):
            y = y.to(torch.promote_types(y.dtype, torch.float64))
        estimate = CircularDeconv(self.problem.kernel, self.start, keep_factors=False)(y)
        self.solved = self._by_frequency(estimate - x)

    def errors(self) -> Tensor:
        return self.solved

    def estimator(self) -> Deconvolver:
        return ExactDeconvolver(self.problem, self.eigenvalues, float(self.start))


class AmpSolver(ExactSolver):
    """An AMP iteration an epoch."""

    def __init__(self, problem: Convolution, lam: float | str, **unused: Any) -> None:
        if not problem.random_kernel:
            raise UserError("`solver` amp needs a random kernel, as the conv source has")
        super().__init__(problem, lam, **unused)
        ny, nx = problem.kernel.shape[:2]
        a = float(theory.shrinkage(ny / nx, float(self.start)))
        grid = replace(self.grid, precision=problem.test.x.dtype.to_real())
        y, x = map(grid.transform, self._pairs)
        with full_precision(y.device):
            self.amp = Amp(Response(problem.kernel, grid), y, x, a)
        # The error falls by a²/δ an iteration; this many leave a part in a million of it.
        self.epochs = max(20, int(-28 / log(min(max(a * a * nx / ny, 1e-9), 0.98))))

    def step(self) -> None:
        with full_precision(self.start.device):
            self.amp.step()
            squares = self.amp.squared_errors().double() / self.problem.test.x[0].numel()
        self.solved = _by_set(squares, self._counts)

    def estimator(self) -> Deconvolver:
        return AmpDeconvolver(self.problem, None, float(self.start))


class PenaltyLearner(DeconvSolver):
    """Learns log λ by Adam: for each frequency, or one for all."""

    def __init__(
        self, problem: Convolution, lam: float | str, lr: Any, per_frequency: bool
    ) -> None:
        if lam == 0:
            raise UserError("`lam` must be above 0 for `solver` gd, which learns its logarithm")
        super().__init__(problem, lam)
        self._lr = _AUTO_LR if lr == "auto" else lr
        shape = self.grid.size if per_frequency else ()
        self.log_lam = nn.Parameter(self.start.log().expand(shape).clone())

    def lam(self) -> Tensor:
        return self.log_lam.exp()

    def errors(self) -> Tensor:
        return self.error_at(self.lam())

    def loss(self) -> Tensor:
        # Frequencies differ in error by orders of magnitude. Where each has its own λ, the
        # logarithm puts them on one footing without moving any minimum.
        errors = self.errors()[1]
        return (errors if self.log_lam.ndim else errors.mean()).clamp(min=1e-300).log().sum()

    def optimizers(self) -> Any:
        adam = torch.optim.Adam([self.log_lam], self._lr, betas=(0.7, 0.9), eps=1e-12, fused=True)
        return [adam], [torch.optim.lr_scheduler.ExponentialLR(adam, _LR_DECAY)]

    def estimator(self) -> Deconvolver:
        return Deconvolver(self.problem, self.eigenvalues)
