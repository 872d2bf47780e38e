"""Exact, differentiable ridge deconvolution."""

from math import prod
from typing import Any

import torch
from torch import Tensor

from denoisers.errors import UserError
from denoisers.layers.conv import KernelLayer
from denoisers.layers.storable import StorableLayer
from denoisers.linalg.factors import factorise, ridge_inverse
from denoisers.linalg.gram import full_precision
from denoisers.linalg.response import Grid, Response
from denoisers.linalg.response_product import LEAST_PACKED, PackedMatrices, is_followed

# By then the calls have cost about as much as forming the inverse does. It may take up to 512 MB.
_CALLS_BEFORE_FREEZING, _MOST_FROZEN = 32, 2**26


def per_frequency(lam: Tensor, grid: Grid) -> Tensor:
    """λ as one value for each of the grid's frequencies."""
    if lam.numel() == 1:
        return lam.reshape(1).expand(prod(grid.shape))
    if lam.shape == grid.size and grid.real:
        # A real signal has the same power at ω and −ω, so only their mean penalty counts.
        opposite = lam.flip(grid.axes).roll([1] * lam.ndim, grid.axes)
        return ((lam + opposite) / 2)[..., : grid.shape[-1]].flatten()
    if lam.shape != grid.shape:
        raise UserError(f"lam is for signals of size {tuple(lam.shape)}; these have {grid.size}")
    return lam.flatten()


class CircularDeconv(KernelLayer, StorableLayer):
    """argmin ‖Y − K∗X‖² + Σ_ω λ(ω)‖X(ω)‖² for `CircularConv`'s K∗X; of least norm at λ = 0.

    Args:
        kernel: (n_y, n_x, *taps), real or complex. An `nn.Parameter` is trained.
        lam: A number, or a value per frequency in `torch.fft.fftn`'s order (`rfftn`'s will do for
            real data). An `nn.Parameter` is trained.
        keep_factors: Keep the factors until the kernel, λ or the signal's size changes. For a
            single solve, False saves their memory.

    Example:
        >>> CircularDeconv(torch.ones(3, 2, 5), lam=0.1)(torch.ones(4, 3, 16)).shape
        torch.Size([4, 2, 16])
    """

    lam: Tensor
    _frozen: "FrozenDeconv | None"
    _calls: int

    def __init__(
        self, kernel: Tensor, lam: Tensor | float = 0.0, keep_factors: bool = True
    ) -> None:
        super().__init__(kernel)
        self.keep_factors = keep_factors
        if not isinstance(lam, Tensor):
            lam = torch.as_tensor(lam, dtype=torch.float64, device=self.kernel.device)
        self._hold("lam", lam)
        self._check_lam()

    @property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        return {"kernel": self.kernel.detach(), "lam": self.lam.detach()}

    def for_other_noise(self, ratio: float) -> "CircularDeconv":
        return CircularDeconv(self.kernel, self.lam * ratio**2)

    def _check_lam(self) -> None:
        if self.lam.is_complex() or not (self.lam.isfinite() & (self.lam >= 0)).all():
            raise UserError("lam must be real, finite and at least 0")

    def forward(self, y: Tensor) -> Tensor:
        """(..., n_y, *size) → (..., n_x, *size), with exact first and second derivatives."""
        kernel, (batch, grid) = self.kernel, self._prepare(y, 0)
        with full_precision(kernel.device):
            lam = self._refresh(grid)
            learning = torch.is_grad_enabled() and (kernel.requires_grad or lam.requires_grad)
            if not (learning or is_followed(y)):
                self._calls += 1
                if self._calls == _CALLS_BEFORE_FREEZING and self._may_freeze(grid):
                    self._frozen = self.frozen(y)
                if self._frozen is not None:
                    return self._frozen(y)
            h = Response(kernel, grid) if learning and kernel.requires_grad else self._response
            solve, penalty = self._factors.solve, lam[:, None, None]
            # The factors are constants. A step of refinement is what carries the dependence on K
            # and λ, one order of derivative a step; it also mends poor conditioning.
            steps = 2 if learning else int(self._factors.needs_refinement)
            if h.tall:
                x = solve(h.adjoint_spectrum(batch))
                for _ in range(steps):
                    misfit = grid.transform(batch) - h.forward(x)
                    x = x + solve(h.forward(misfit, adjoint=True) - penalty * x)
            else:
                observed = grid.transform(batch)
                dual = solve(observed.clone() if steps else observed)
                x = h.forward(dual, adjoint=True)
                for _ in range(steps):
                    change = solve(observed - h.forward(x) - penalty * dual)
                    dual, x = dual + change, x + h.forward(change, adjoint=True)
            return self._batched_like(grid.invert(x), y)

    def frozen(self, like: Tensor) -> "FrozenDeconv":
        """The quickest form, for many signals of the size and type of `like`.

        It keeps the inverse of today's kernel and λ, and does not watch them for changes.

        Example:
            >>> y = torch.ones(3, 16)
            >>> CircularDeconv(torch.ones(3, 2, 5), lam=0.1).frozen(y)(y).shape
            torch.Size([2, 16])
        """
        grid = self._prepare(like, 0)[1]
        with torch.no_grad(), full_precision(self.kernel.device):
            inverse = ridge_inverse(self._refresh(grid), self._response, self._factors)
        return FrozenDeconv(inverse, grid)

    def _may_freeze(self, grid: Grid) -> bool:
        channels = self.kernel.shape[:2]
        fits = prod(channels) * prod(grid.shape) <= _MOST_FROZEN
        return fits and self.keep_factors and min(channels) >= LEAST_PACKED

    def _refresh(self, grid: Grid) -> Tensor:
        """λ at each frequency. The kernel is factorised again if anything has changed."""
        lam = per_frequency(self.lam.to(self.kernel.device, grid.precision), grid)
        if self._changed(grid, self.lam):
            # Until this succeeds there is nothing to reuse, and the old factors' memory is free.
            stamp, self._stamp = self._stamp, None
            self.__dict__.pop("_factors", None)
            self._frozen = None
            self._check_lam()
            self._response, self._calls = Response(self.kernel.detach(), grid), 0
            self._factors = factorise(self._response, lam.detach(), self.keep_factors)
            self._stamp = stamp
        return lam


class FrozenDeconv:
    """What `CircularDeconv.frozen` gives: a product at each frequency, with no gradient."""

    def __init__(self, inverse: Tensor, grid: Grid) -> None:
        self._inverse, self._grid = PackedMatrices(inverse), grid

    def __call__(self, y: Tensor) -> Tensor:
        """(..., n_y, *size) → (..., n_x, *size)."""
        grid, (_, nx, ny) = self._grid, self._inverse.shape
        shape = (ny, *grid.size)
        dtype = grid.precision if grid.real else grid.precision.to_complex()
        if y.shape[-len(shape) :] != shape or torch.promote_types(y.dtype, dtype) != dtype:
            raise UserError(
                f"this was frozen for {dtype} signals of shape {shape}; "
                f"got {y.dtype} of {tuple(y.shape)}"
            )
        with full_precision(y.device):
            spectrum = self._inverse @ grid.transform(y.detach().to(dtype).reshape(-1, *shape))
        return grid.invert(spectrum).reshape(*y.shape[: -len(shape)], nx, *grid.size)
