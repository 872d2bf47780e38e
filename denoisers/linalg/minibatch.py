"""Mini-batch descent of Wy or ReLU(Wy), with the gradient written out.

A small batch does little arithmetic for each pass over W, so consecutive small batches form a
block that reads and writes W once. With residuals R, every weight within a block is

    aW + bV + Σₛ cₛ RₛᵀYₛ

where W and V are the weight and velocity at its start, and a, b and c follow from the rates alone.
The outputs then need only YWᵀ, YVᵀ and the Gram matrix YYᵀ. Nothing is approximated.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
import torch
from torch import Tensor, nn

from denoisers.linalg.gram import add_product, full_precision, product
from denoisers.linalg.moments import Pairs

BLOCK_ROWS = 128
_where_positive = torch.ops.aten.threshold_backward.grad_input  # ReLU's own gradient


class MinibatchDescent(nn.Module):
    """The steps of torch's SGD on (1/B) Σ‖x̂ − x‖² + λ‖W‖², for a W shaped like `weight`.

    `lam` is λ. x̂ is ReLU(Wy) if `rectified`, else Wy. The velocity carries over between calls.

        descent = MinibatchDescent(weight, lam=0.0, momentum=0.9, rectified=False)
        descent.run(weight, pairs, sizes=[32, 32, 31], rates=[0.1, 0.09, 0.08])
    """

    velocity: Tensor | None

    def __init__(self, weight: Tensor, lam: float, momentum: float, rectified: bool) -> None:
        super().__init__()
        self.lam, self.momentum, self.rectified = lam, momentum, rectified
        self.register_buffer("velocity", torch.zeros_like(weight) if momentum else None)

    @torch.no_grad()
    def run(
        self, weight: Tensor, pairs: Pairs, sizes: Sequence[int], rates: Sequence[float]
    ) -> None:
        """Updates `weight`. `pairs` holds consecutive batches of these sizes, one for each rate."""
        if len(sizes) != len(rates):
            raise ValueError(f"Got {len(rates)} rates for {len(sizes)} batches.")
        steps = self._steps_in_block(max(sizes, default=1))
        starts = range(0, len(sizes), steps)
        rows = [sum(sizes[start : start + steps]) for start in starts]
        parts = zip(starts, pairs.y.split(rows), pairs.x.split(rows), strict=True)
        weight, velocity = weight.detach(), self.velocity
        with full_precision(weight.device):
            for start, y, x in parts:
                if steps == 1:
                    self._step(weight, velocity, y, x, rates[start])
                else:
                    block = slice(start, start + steps)
                    self._block(weight, y, x, sizes[block], rates[block])

    def error(self, weight: Tensor, pairs: Pairs) -> Tensor:
        """The mean of ‖x̂ − x‖²."""
        output = product(pairs.y, weight.T)
        missed = (output.relu_() if self.rectified else output).sub_(pairs.x)
        return missed.square_().sum().double() / len(missed)

    def _steps_in_block(self, batch_size: int) -> int:
        """A block adds arithmetic, twice as much with momentum, so only small batches gain."""
        small = batch_size <= (8 if self.momentum else 16)
        return BLOCK_ROWS // batch_size if small else 1

    def _residual(self, output: Tensor, x: Tensor) -> Tensor:
        """Overwrites the output with half the gradient of the squared error with respect to it."""
        if not self.rectified:
            return output.sub_(x)
        return _where_positive(output - x, output, 0, grad_input=output)

    def _step(
        self, weight: Tensor, velocity: Tensor | None, y: Tensor, x: Tensor, rate: float
    ) -> None:
        residual, scale = self._residual(product(y, weight.T), x).T, 2 / y.shape[0]
        if velocity is None:
            add_product(weight, residual, y, 1 - 2 * self.lam * rate, -rate * scale)
            return
        add_product(velocity, residual, y, self.momentum, scale)
        if self.lam:
            velocity.add_(weight, alpha=2 * self.lam)
        weight.sub_(velocity, alpha=rate)

    def _block(
        self, weight: Tensor, y: Tensor, x: Tensor, sizes: Sequence[int], rates: Sequence[float]
    ) -> None:
        velocity = self.velocity
        history, table = _coefficients(tuple(sizes), tuple(rates), self.momentum, self.lam)
        within, ends = table.to(y, non_blocking=True).split([len(y), 2])

        outputs = product(y * within[:, :1], weight.T)
        if velocity is not None:
            outputs.addcmul_(product(y, velocity.T), within[:, 1:2])
        coupling = product(y, y.T).mul_(within[:, 2:])
        residuals = self._block_residuals(outputs, x, coupling, sizes).T.contiguous()

        (weight_a, weight_b), (velocity_a, velocity_b) = history[-2:, :2].tolist()
        if velocity is None:
            weight_change = product(residuals * ends[0, 2:], y)
        else:
            scaled = (residuals * ends[:, None, 2:]).flatten(0, 1)
            weight_change, velocity_change = product(scaled, y).chunk(2)
            weight_change.add_(velocity, alpha=weight_b)
            velocity_change.add_(weight, alpha=velocity_a)
            torch.add(velocity_change, velocity, alpha=velocity_b, out=velocity)
        torch.add(weight_change, weight, alpha=weight_a, out=weight)

    def _block_residuals(
        self, outputs: Tensor, x: Tensor, coupling: Tensor, sizes: Sequence[int]
    ) -> Tensor:
        """Solves R = residual(outputs + coupling R), where a batch depends only on earlier ones."""
        if not self.rectified:
            # Transposed, the system lies in memory as LAPACK wants it, which saves two copies.
            return torch.linalg.solve_triangular(
                -coupling.T, outputs.sub_(x).T, upper=True, left=False, unitriangular=True
            ).T
        for start, stop in pairwise(accumulate(sizes, initial=0)):
            output = outputs[start:stop].addmm_(coupling[start:stop, :start], outputs[:start])
            self._residual(output, x[start:stop])
        return outputs


@lru_cache(2)  # at a constant rate, a pass has one kind of block and a last one
def _coefficients(
    sizes: tuple[int, ...], rates: tuple[float, ...], momentum: float, lam: float
) -> tuple[np.ndarray, Tensor]:
    """Rows (a, b, c₀, c₁, …) of the weight before each step, then of the last W and V.

    They are given twice: with a row and a column for each step, and with one for each sample.
    """
    weight, velocity, *gradients = np.diag([1, 1, *(2 / size for size in sizes)])
    rows = []
    for gradient, rate in zip(gradients, rates, strict=True):
        rows.append(weight)
        velocity = momentum * velocity + gradient + 2 * lam * weight
        weight = weight - rate * velocity
    history = np.array([*rows, weight, velocity])
    by_sample = history.repeat([*sizes, 1, 1], axis=0).repeat([1, 1, *sizes], axis=1)
    return history, torch.from_numpy(by_sample)
