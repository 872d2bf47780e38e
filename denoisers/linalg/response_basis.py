"""H(ω) in its singular basis, where ridge at any λ is a division."""

from dataclasses import replace

import torch
from torch import Tensor

from denoisers.linalg.memory import large_empty
from denoisers.linalg.response import Grid, Response
from denoisers.linalg.response_gram import grams
from denoisers.linalg.response_product import multiply


class SingularBasis:
    """With H = USVᴴ, y = Hx + noise becomes Uᴴy = SVᴴx + noise, and the noise stays white.

    Attributes:
        rows: SVᴴ, as (frequency, direction, n_x).
        eigenvalues: S², as (frequency, direction, 1); 0 where it is below rounding.
        shares: What part of the whole spectrum each frequency stands for, as (frequency, 1, 1).
    """

    is_accurate = True

    def __init__(self, kernel: Tensor, grid: Grid) -> None:
        (ny, nx), count, device = kernel.shape[:2], grid.shape[0], kernel.device
        side = min(ny, nx)
        # Nearly square matrices are ill-conditioned, and their Gram matrices more so.
        fine = replace(grid, precision=torch.float64) if side > 0.9 * max(ny, nx) else grid
        self.grid, self._response = grid, Response(kernel, fine)
        self._vectors = large_empty((count, side, side), fine.precision.to_complex(), device)
        values = kernel.new_empty(count, side, dtype=fine.precision)
        done = 0
        for gram in grams(self._response):
            these = slice(done, done := done + len(gram))
            values[these], self._vectors[these] = torch.linalg.eigh(gram)
        rounding = max(8 * torch.finfo(fine.precision).eps, torch.finfo(grid.precision).eps ** 2)
        values = torch.where(values > rounding * values.amax(1, keepdim=True), values, 0)[..., None]
        rows = large_empty((count, side, nx), self._vectors.dtype, device)
        if self._response.tall:
            torch.mul(self._vectors.mH, values.sqrt(), out=rows)
        else:
            torch.matmul(self._vectors.mH, fine.response(kernel), out=rows)
        self.rows, self.eigenvalues = (
            rows.to(grid.precision.to_complex()),
            values.to(grid.precision),
        )
        self.shares = self.eigenvalues.new_full((count, 1, 1), 1 / grid.size[0])
        if grid.real:  # ω stands for −ω too
            self.shares[1 : (grid.size[0] + 1) // 2] *= 2

    def observe(self, y: Tensor) -> Tensor:
        """Uᴴy, as (frequency, direction, batch), from signals (batch, n_y, T)."""
        response, seen = self._response, self.eigenvalues > 0
        spectrum = self.grid.transform(y.to(torch.promote_types(y.dtype, response.grid.precision)))
        if response.tall:  # U = HV/S
            spectrum = response.forward(spectrum, adjoint=True)
        rotated = multiply(self._vectors, spectrum, adjoint=True).to(self.rows.dtype)
        return rotated * torch.where(seen, self.eigenvalues.rsqrt() if response.tall else 1, 0)

    def residual(self, observed: Tensor, guess: Tensor) -> Tensor:
        """Uᴴ(y − H·guess)."""
        return observed - multiply(self.rows, self.grid.transform(guess))

    def power(self, residual: Tensor) -> Tensor:
        """Its energy for each value of the input: (batch,)."""
        return self.mean(residual.real.square() + residual.imag.square()) / self.grid.size[0]

    def ridge(self, residual: Tensor, lam: Tensor) -> tuple[Tensor, Tensor]:
        """The ridge estimate, with a λ for each signal; and its gain, 1/(S² + λ)."""
        gain = (self.eigenvalues > 0) / (self.eigenvalues + lam)
        return self.grid.invert(multiply(self.rows, residual * gain, adjoint=True)), gain

    def all_eigenvalues(self) -> Tensor:
        """Those of HᴴH at each of the T frequencies, as (T, n_x), with 0 for unseen directions."""
        values = self.eigenvalues[..., 0]
        if self.grid.real:
            values = torch.cat([values, values[1 : (self.grid.size[0] + 1) // 2].flip(0)])
        return torch.nn.functional.pad(values, (0, self.rows.shape[2] - values.shape[1]))

    def mean(self, values: Tensor) -> Tensor:
        """The sum over directions and the mean over frequencies, per input channel: (batch,)."""
        return (values.sum(1, keepdim=True) * self.shares).sum((0, 1)) / self.rows.shape[2]
