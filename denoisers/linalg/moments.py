"""Moments of pairs, summed block by block so that memory does not grow with N."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from denoisers.linalg.gram import lower_gram, mirrored


class Pairs(NamedTuple):
    """Noisy inputs and clean targets, a sample to a row."""

    y: Tensor
    x: Tensor

    def rows(self, which: slice | Tensor) -> "Pairs":
        return Pairs(self.y[which], self.x[which])

    def split(self, size: int) -> list["Pairs"]:
        return list(map(Pairs, self.y.split(size), self.x.split(size)))

    @staticmethod
    def join(blocks: Iterable["Pairs"]) -> "Pairs":
        return Pairs(*(torch.cat(side) for side in zip(*blocks, strict=True)))


@dataclass(frozen=True)
class Moments:
    """E[yyᵀ], E[xyᵀ] and E‖x‖², in float64."""

    yy: Tensor
    xy: Tensor
    power: Tensor


class Sums:
    """Running sums over pairs, from which the moments so far can be read at any time."""

    def __init__(self, blocks: Iterable[Pairs] = ()) -> None:
        self.samples = 0
        self._totals: list[Tensor] = []
        for block in blocks:
            self.add(block)

    def add(self, block: Pairs) -> None:
        y, x = block.y.double(), block.x.double()
        terms = [lower_gram(y), x.T @ y, x.flatten() @ x.flatten(), y.sum(0), x.sum(0)]
        if self._totals:  # they are left as they are, so that a shallow copy is a snapshot
            torch._foreach_add_(terms, self._totals)
        self._totals = terms
        self.samples += len(y)

    def means(self) -> Pairs:
        return Pairs(self._totals[3] / self.samples, self._totals[4] / self.samples)

    def power(self, centred: bool = False) -> Tensor:
        x = self.means().x
        return self._totals[2] / self.samples - (x @ x if centred else 0)

    def moments(self, centred: bool = False) -> Moments:
        yy, xy = mirrored(self._totals[0]).div_(self.samples), self._totals[1] / self.samples
        if centred:
            y, x = self.means()
            yy.addr_(y, y, alpha=-1)
            xy.addr_(x, y, alpha=-1)
        return Moments(yy, xy, self.power(centred))
