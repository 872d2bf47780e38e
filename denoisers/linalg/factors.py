"""Factorisations of G(ω) + λ(ω), where G is the smaller of HᴴH and HHᴴ."""

import torch
from torch import Tensor

from denoisers.linalg.memory import chunk_length, large_empty
from denoisers.linalg.response import Response
from denoisers.linalg.response_gram import grams
from denoisers.linalg.response_product import multiply


def _may_be_ill_conditioned(lam: Tensor, scale: Tensor) -> bool:
    """Whether λ is so small, beside G's diagonal, that G + λ may be ill conditioned."""
    return bool(lam.min() <= torch.finfo(lam.dtype).eps ** 0.3 * scale)


class Scalars:
    """With one channel on the smaller side, G(ω) is a number."""

    needs_refinement = False

    def __init__(self, response: Response, lam: Tensor) -> None:
        h = response.matrices.flatten(1)
        gram = large_empty(h.shape, lam.dtype, h.device)
        torch.mul(h.real, h.real, out=gram).addcmul_(h.imag, h.imag)
        gram = gram[:, 0] if h.shape[1] == 1 else gram.sum(1)
        if lam.min() == 0:
            unseen = gram <= (8 * torch.finfo(gram.dtype).eps) ** 2 * gram.max()
            gram.masked_fill_(unseen & (lam == 0), torch.inf)
        self._inverse = gram.add_(lam).reciprocal_()[:, None, None]

    def solve(self, spectrum: Tensor) -> Tensor:
        """Overwrites `spectrum`: a new array would cost more than the arithmetic."""
        for part in range(2):
            torch.view_as_real(spectrum)[..., part].mul_(self._inverse)
        return spectrum


class Cholesky:
    """The fast way, for as long as G + λ is well conditioned."""

    def __init__(self, response: Response, lam: Tensor) -> None:
        m, matrices = min(response.matrices.shape[1:]), response.matrices
        self._factors = large_empty((len(lam), m, m), matrices.dtype, matrices.device).mT
        failures = torch.empty(len(lam), dtype=torch.int32, device=lam.device)
        scales, done = [], 0
        for gram in grams(response):
            these, diagonal = slice(done, done + len(gram)), gram.diagonal(dim1=1, dim2=2).real
            scales.append(diagonal.max())
            diagonal += lam[these, None]
            torch.linalg.cholesky_ex(gram, out=(self._factors[these], failures[these]))
            done += len(gram)
        self._scale, self._failed = torch.stack(scales).max(), failures.any()
        self._eps = torch.finfo(lam.dtype).eps
        self.needs_refinement = _may_be_ill_conditioned(lam, self._scale)

    def trustworthy(self) -> bool:
        """Whether one step of refinement gives full accuracy, judged by inverse iteration."""
        if self._failed or not self.needs_refinement:
            return not self._failed
        count, m, _ = self._factors.shape
        probe = torch.arange(m, device=self._factors.device).square().sin() + 0.5
        once = self.solve(probe.to(self._factors.dtype)[:, None].expand(count, m, 1))
        once = once / once.norm(dim=1, keepdim=True)
        return bool(self.solve(once).norm(dim=1).max() * self._scale < self._eps**-0.5)

    def solve(self, spectrum: Tensor) -> Tensor:
        half = torch.linalg.solve_triangular(self._factors, spectrum, upper=False)
        # Conjugating the thin side spares a copy of the factors.
        return torch.linalg.solve_triangular(self._factors.mT, half.conj(), upper=True).conj()


class SingleUseCholesky:
    """Cholesky's again, for a single well-conditioned solve: each factor is used and dropped."""

    needs_refinement = False

    def __init__(self, response: Response, lam: Tensor) -> None:
        self._response, self._lam = response, lam

    def solve(self, spectrum: Tensor) -> Tensor:
        solved, done = [], 0
        for gram in grams(self._response):
            these, done = slice(done, done + len(gram)), done + len(gram)
            gram.diagonal(dim1=1, dim2=2).real.add_(self._lam[these, None])
            solved.append(torch.cholesky_solve(spectrum[these], torch.linalg.cholesky_ex(gram).L))
        return torch.cat(solved)


class Singular:
    """The SVD of H(ω) itself, which can tell a small singular value from none."""

    needs_refinement = True

    def __init__(self, response: Response, lam: Tensor) -> None:
        h = Response(response.kernel, response.grid, coarse=False).matrices
        tall = h if response.tall else h.mH
        parts = tall.split(chunk_length(tall[0].numel(), tall.device))
        found = [torch.linalg.svd(part, full_matrices=False)[1:] for part in parts]
        values, self._rows = (torch.cat(side) for side in zip(*found, strict=True))
        seen = values > max(tall.shape[1], 8) * torch.finfo(values.dtype).eps * values.max()
        self._inverse = torch.where(seen, 1 / (values.square() + lam[:, None]), 0)[..., None]

    def solve(self, spectrum: Tensor) -> Tensor:
        return multiply(self._rows, self._inverse * multiply(self._rows, spectrum), adjoint=True)


Factors = Scalars | Cholesky | SingleUseCholesky | Singular


def factorise(response: Response, lam: Tensor, keep: bool) -> Factors:
    """`lam` has one value per frequency of the response's grid."""
    if min(response.matrices.shape[1:]) == 1:
        return Scalars(response, lam)
    if not keep:
        scale = torch.view_as_real(response.wide).norm(dim=(2, 3)).max() ** 2
        if not _may_be_ill_conditioned(lam, scale):
            return SingleUseCholesky(response, lam)
    cholesky = Cholesky(response, lam)
    return cholesky if cholesky.trustworthy() else Singular(response, lam)


def ridge_inverse(lam: Tensor, response: Response, factors: Factors) -> Tensor:
    """The matrices (frequency, n_x, n_y) that give the ridge estimate, from these factors."""
    h = Response(response.kernel, response.grid, coarse=False).matrices
    wide = (h.mH if response.tall else h).resolve_conj()
    solved = factors.solve(wide.clone())
    if factors.needs_refinement:
        unit, residual = torch.eye(wide.shape[2], device=h.device), -lam[:, None, None] * solved
        for part, side, guess in zip(residual, wide, solved, strict=True):
            part += side @ (unit - side.mH @ guess)
        solved = solved + factors.solve(residual)
    return solved if response.tall else solved.mH
