"""Gram matrices, at little more than half the cost of a product and never in low precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import torch
from torch import Tensor


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """No TF32 and no autocast, whatever the program has chosen elsewhere."""
    chosen = torch.backends.cuda.matmul.fp32_precision
    torch.backends.cuda.matmul.fp32_precision = "ieee"
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        torch.backends.cuda.matmul.fp32_precision = chosen


def lower_gram(a: Tensor) -> Tensor:
    """AᴴA for A of shape (..., rows, m). Only the lower triangle is to be read."""
    m = a.shape[-1]
    strips = 1 if a.is_cuda else min(m // 48, 6)
    if strips < 2:
        return a.mH @ a
    left, gram = a.mH.resolve_conj(), a.new_zeros(*a.shape[:-2], m, m)
    for start, stop in pairwise(m * strip // strips for strip in range(strips + 1)):
        gram[..., start:stop, :stop] = left[..., start:stop, :] @ a[..., :stop]
    return gram


def mirrored(lower: Tensor) -> Tensor:
    return lower.tril() + lower.tril(-1).mH
