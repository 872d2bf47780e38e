"""Factorisations of G(ω) + λ(ω), where G is the smaller of HᴴH and HHᴴ."""

from collections.abc import Iterator
from math import prod

import torch
from torch import Tensor

from denoisers.layers.gram import lower_gram
from denoisers.layers.response import Response, chunk_length, multiply


def _tall(matrices: Tensor) -> Tensor:
    return matrices if matrices.shape[1] >= matrices.shape[2] else matrices.mH


def grams(response: Response) -> Iterator[Tensor]:
    """G(ω) at every frequency, a few at a time."""
    tall, held = _tall(response.matrices), response.held
    m = tall.shape[-1]
    formed = (lower_gram(part) for part in tall.split(chunk_length(tall[0].numel(), tall.device)))
    if held == response.grid:
        yield from formed
        return
    known = tall.new_empty(prod(held.size), m, m)
    done = 0
    for gram in formed:
        known[done : done + len(gram)] = gram
        done += len(gram)
    order = torch.arange(prod(held.size), device=tall.device).view(held.size)
    if held.real:  # G(−ω) is the conjugate of G(ω)
        stored = held.shape[-1]
        negated = (
            order.flip(held.axes).roll([1] * len(held.size), held.axes)[..., stored:].flatten()
        )
        known[done:] = known[negated // held.size[-1] * stored + negated % held.size[-1]].conj()
        order = torch.cat([order[..., :stored].flatten(), order[..., stored:].flatten()])
    flat = torch.view_as_real(known).flatten(1)
    frequencies = torch.arange(prod(response.grid.shape), device=tall.device)
    for part in frequencies.split(max(16, chunk_length(m * m, tall.device))):
        weights = response.interpolation(part)[:, order.flatten()].to(flat.dtype)
        yield torch.view_as_complex((weights @ flat).view(-1, m, m, 2))


class Scalars:
    """With one channel on the smaller side, G(ω) is a number."""

    delicate = False

    def __init__(self, response: Response, lam: Tensor) -> None:
        h = response.matrices.flatten(1)
        gram = torch.addcmul(h.real.square(), h.imag, h.imag)
        gram = gram[:, 0] if h.shape[1] == 1 else gram.sum(1)
        unseen = gram <= (8 * torch.finfo(gram.dtype).eps) ** 2 * gram.max()
        self._inverse = gram.add_(lam).reciprocal_().masked_fill_(unseen & (lam == 0), 0)

    def solve(self, spectrum: Tensor) -> Tensor:
        scaled = torch.view_as_real(spectrum.resolve_conj()) * self._inverse[:, None, None, None]
        return torch.view_as_complex(scaled)


class Cholesky:
    """The fast way, for as long as G + λ is well conditioned."""

    def __init__(self, response: Response, lam: Tensor) -> None:
        self._factors, scales, failures = [], [], []
        done = 0
        for gram in grams(response):
            diagonal = gram.diagonal(dim1=1, dim2=2).real
            scales.append(diagonal.max())
            diagonal += lam[done : done + len(gram), None]
            # LAPACK is column-major: handing it the transpose spares a transposing copy.
            upper, info = torch.linalg.cholesky_ex(gram.mT, upper=True)
            self._factors.append(upper.mT)
            failures.append(info.any())
            done += len(gram)
        self._scale, self._failed = torch.stack(scales).max(), torch.stack(failures).any()
        self._eps = torch.finfo(lam.dtype).eps
        self.delicate = bool(lam.min() <= self._eps**0.3 * self._scale)

    def trustworthy(self) -> bool:
        """Whether one step of refinement gives full accuracy, judged by inverse iteration."""
        if self._failed or not self.delicate:
            return not self._failed
        first = self._factors[0]
        probe = torch.arange(first.shape[1], device=first.device).square().sin() + 0.5
        once = self.solve(
            probe.to(first.dtype)[:, None].expand(sum(map(len, self._factors)), -1, 1)
        )
        once = once / once.norm(dim=1, keepdim=True)
        return bool(self.solve(once).norm(dim=1).max() * self._scale < self._eps**-0.5)

    def solve(self, spectrum: Tensor) -> Tensor:
        parts = spectrum.split([len(factor) for factor in self._factors])
        solved = []
        for factor, part in zip(self._factors, parts, strict=True):
            half = torch.linalg.solve_triangular(factor, part, upper=False)
            solved.append(torch.linalg.solve_triangular(factor.mT, half.conj(), upper=True).conj())
        return torch.cat(solved)


class Singular:
    """The SVD of H(ω) itself, which can tell a small singular value from none."""

    delicate = True

    def __init__(self, response: Response, lam: Tensor) -> None:
        tall = _tall(Response(response.kernel, response.grid, coarse=False).matrices)
        parts = tall.split(chunk_length(tall[0].numel(), tall.device))
        found = [torch.linalg.svd(part, full_matrices=False)[1:] for part in parts]
        values, self._rows = (torch.cat(side) for side in zip(*found, strict=True))
        seen = values > max(tall.shape[1], 8) * torch.finfo(values.dtype).eps * values.max()
        self._inverse = torch.where(seen, 1 / (values.square() + lam[:, None]), 0)[..., None]

    def solve(self, spectrum: Tensor) -> Tensor:
        return multiply(self._rows, self._inverse * multiply(self._rows, spectrum), adjoint=True)


Factors = Scalars | Cholesky | Singular


def factorise(response: Response, lam: Tensor) -> Factors:
    """`lam` has one value per frequency of the response's grid."""
    if min(response.matrices.shape[1:]) == 1:
        return Scalars(response, lam)
    cholesky = Cholesky(response, lam)
    return cholesky if cholesky.trustworthy() else Singular(response, lam)
