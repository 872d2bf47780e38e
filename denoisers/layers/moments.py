"""Second moments of pairs, summed block by block so that memory does not grow with N."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from denoisers.layers.gram import lower_gram, mirrored


class Pairs(NamedTuple):
    """Noisy inputs and clean targets, a sample to a row."""

    y: Tensor
    x: Tensor

    def rows(self, which: slice | Tensor) -> "Pairs":
        return Pairs(self.y[which], self.x[which])


@dataclass(frozen=True)
class Moments:
    """E[yyᵀ], E[xyᵀ] and E‖x‖², in float64."""

    yy: Tensor
    xy: Tensor
    power: Tensor

    @classmethod
    def of(cls, blocks: Iterable[Pairs]) -> "Moments":
        totals: list[Tensor] = []
        samples = 0
        for block in blocks:
            y, x = block.y.double(), block.x.double()
            sums = [lower_gram(y), x.T @ y, x.flatten() @ x.flatten()]
            totals = [t.add_(s) for t, s in zip(totals, sums, strict=True)] if totals else sums
            samples += len(y)
        return cls(mirrored(totals[0]) / samples, totals[1] / samples, totals[2] / samples)

    def error(self, weight: Tensor) -> Tensor:
        """E‖Wy − x‖²."""
        return self.power + ((weight @ self.yy - 2 * self.xy) * weight).sum()
