"""Mini-batch descent of a model's matrix, with no autograd and no Trainer between steps."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from denoisers.linalg.gram import product
from denoisers.linalg.minibatch import MinibatchDescent
from denoisers.linalg.moments import Pairs
from denoisers.models.matrix import MatrixDenoiser

_ROWS_AT_ONCE = 4096


class DirectSolver(nn.Module):
    """Feeds `descent` its batches, after `transform`.

    Where the targets and the start lie in the span of `basis`, so does every step, and the matrix
    is trained in those fewer coordinates.
    """

    def __init__(
        self,
        model: MatrixDenoiser,
        lam: float,
        rectified: bool = False,
        transform: Callable[[Pairs], Pairs] | None = None,
        basis: Tensor | None = None,
    ) -> None:
        super().__init__()
        self._basis, self._transform, weight = basis, transform, model.matrix().detach()
        self._basis_in = cache(basis.to) if basis is not None else lambda _: None
        coordinates = weight if basis is None else weight[: basis.shape[1]]
        self.descent = MinibatchDescent(coordinates, lam, model.optimizer.momentum, rectified)
        self._redrawn = model.source.redraw_noise
        pairs = model.fitted if self._redrawn else self._prepared(model.fitted)
        self._batches = model.batches_of(pairs)
        self._at_once = max(_ROWS_AT_ONCE * model.per_pass // model.samples, 1)

    def _prepared(self, pairs: Pairs) -> Pairs:
        y, x = self._transform(pairs) if self._transform else pairs
        return Pairs(y, x if self._basis is None else x @ self._basis.to(x.dtype))

    @torch.no_grad()
    def forward(self, weight: Tensor, first: int, rates: list[float]) -> None:
        basis = self._basis_in(weight.dtype)
        trained, done = weight if basis is None else product(basis.T, weight), 0
        while done < len(rates):
            pairs, sizes = self._batches.take(first + done, min(self._at_once, len(rates) - done))
            y, x = (
                side.to(weight.dtype)
                for side in (self._prepared(pairs) if self._redrawn else pairs)
            )
            self.descent.run(trained, Pairs(y, x), sizes, rates[done : done + len(sizes)])
            done += len(sizes)
        if basis is not None:
            weight.copy_(product(basis, trained))

    def train_error(self, weight: Tensor, rows: int) -> Tensor:
        """On the first `rows` pairs, in the coordinates of training. Their noise must be fixed."""
        basis = self._basis_in(weight.dtype)
        y, x = (side[:rows].to(weight.dtype) for side in self._batches.pairs)
        trained = weight if basis is None else product(basis.T, weight)
        return self.descent.error(trained, Pairs(y, x))
