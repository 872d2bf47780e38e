"""Gram matrices, at little more than half the cost of a product and never in low precision."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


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


def _suits_onednn(a: Tensor, b: Tensor) -> bool:
    """Large float32 products go to oneDNN, which unlike MKL uses AVX-512 on every maker's CPU."""
    large = a.numel() * b.shape[1] >= 2**21
    return large and AVX512 and a.is_cpu and a.dtype == b.dtype == torch.float32


def product(a: Tensor, b: Tensor) -> Tensor:
    """AB for two matrices, with no gradient. Either may be a transposed view."""
    if a.requires_grad or b.requires_grad:
        a, b = a.detach(), b.detach()
    if not _suits_onednn(a, b):
        return a.mm(b)
    # On a matrix with gaps between its rows, oneDNN takes a far slower route.
    filters = b.T if b.T.is_contiguous() else b.contiguous().T
    return torch.ops.mkldnn._linear_pointwise(a, filters, None, "none", [], "")


def add_product(total: Tensor, a: Tensor, b: Tensor, beta: float, alpha: float) -> Tensor:
    """`total` ← β·`total` + α·AB, where no gradient is being recorded."""
    if not _suits_onednn(a, b):
        return total.addmm_(a, b, beta=beta, alpha=alpha)
    return (total if beta == 1 else total.mul_(beta)).add_(product(a, b), alpha=alpha)


class _Product(torch.autograd.Function):
    """`product`, with gradients."""

    @staticmethod
    def forward(context: Any, a: Tensor, b: Tensor) -> Tensor:
        context.save_for_backward(a, b)
        return product(a, b)

    @staticmethod
    def backward(context: Any, outer: Tensor) -> Any:
        (a, b), (for_a, for_b) = context.saved_tensors, context.needs_input_grad
        return (
            _Product.apply(outer, b.T) if for_a else None,
            _Product.apply(outer.T, a).T if for_b else None,
        )


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """torch's `linear`, by `product` where that is quicker and nothing traces the operation."""
    traced = torch.compiler.is_compiling() or torch.jit.is_tracing()
    if traced or inputs.ndim != 2 or not _suits_onednn(inputs, weight.T):
        return torch.nn.functional.linear(inputs, weight, bias)
    repays = len(inputs) >= 16 and len(inputs) * weight.numel() >= 2**23  # a Function's overhead
    if not torch.is_grad_enabled():
        outputs = product(inputs, weight.T)
    elif repays and weight.requires_grad and not torch.is_autocast_enabled("cpu"):
        outputs = _Product.apply(inputs, weight.T)
    else:
        return torch.nn.functional.linear(inputs, weight, bias)
    return outputs if bias is None else outputs.add_(bias)


def lower_gram(a: Tensor) -> Tensor:
    """AᵀA for a real matrix A. Only the lower triangle is to be read."""
    m = a.shape[-1]
    strips = 1 if a.is_cuda else min(m // 48, 6)
    if strips < 2:
        return a.T @ a
    gram = a.new_zeros(m, m)
    for start, stop in pairwise(m * strip // strips for strip in range(strips + 1)):
        torch.mm(a[:, start:stop].T, a[:, :stop], out=gram[start:stop, :stop])
    return gram


def row_products(a: Tensor, b: Tensor) -> Tensor:
    """ABᵀ for batches of real matrices, with no gradient."""
    if a.is_cuda or a.dtype != torch.float32 or a[0].numel() * b.shape[1] < 2**22:
        return a @ b.mT
    return torch.stack(list(map(product, a, b.mT)))


def mirrored(lower: Tensor) -> Tensor:
    upper = lower.tril(-1).T
    return lower.tril().add_(upper)
