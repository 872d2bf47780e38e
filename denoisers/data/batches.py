"""Mini-batches as indices into tensors that are already on the device."""

from collections.abc import Iterator
from math import ceil

import torch
from torch import Tensor

from denoisers.data.source import Source


class Batches:
    """An endless run of shuffled passes. A batch depends only on its step, so runs resume."""

    def __init__(self, source: Source, count: int, size: int | None) -> None:
        self._source, self._count = source, count
        self.per_pass = ceil(count / (size or count))
        self._pass, self._batches = -1, tuple[Tensor, ...]()

    def __getitem__(self, step: int) -> Tensor:
        current, position = divmod(step, self.per_pass)
        if current != self._pass and (self.per_pass > 1 or self._pass < 0):
            order = torch.arange(self._count, device=self._source.device)
            if self.per_pass > 1:
                order = self._source.stream("order", current).permutation(self._count)
            self._pass, self._batches = current, order.tensor_split(self.per_pass)
        return self._batches[position]


class Steps:
    """What Lightning iterates over in an epoch: only the count, since the data is resident."""

    def __init__(self, count: int) -> None:
        self._count = count

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[int]:
        return iter(range(self._count))
