"""Approximate message passing for ridge deconvolution with a random kernel."""

import torch
from torch import Tensor, nn

from denoisers.layers.response import Response


def batch_major(spectrum: Tensor) -> Tensor:
    """The same spectrum, laid out in memory as products with H leave it."""
    return spectrum.mT.contiguous().mT


class Amp(nn.Module):
    """z ← y − Hx + (a/δ)z, then x ← a(Hᴴz + x), on spectra (frequency, channel, batch).

    At finite size a singular value can stray far enough past the Marchenko-Pastur edge to make
    its frequency diverge. A frequency whose steps grow is damped, which keeps the fixed point.
    """

    x: Tensor
    z: Tensor
    pace: Tensor
    last_step: Tensor

    def __init__(self, response: Response, observed: Tensor, shrinkage: float) -> None:
        super().__init__()
        self.response, self.observed, self.a = response, observed, shrinkage
        ny, nx = response.kernel.shape[:2]
        self.delta = ny / nx
        self.register_buffer("x", observed.new_zeros(len(observed), observed.shape[2], nx).mT)
        self.register_buffer("z", torch.zeros_like(observed))
        self.register_buffer("pace", observed.real.new_ones(len(observed), 1, 1))
        self.register_buffer("last_step", torch.full_like(self.pace, torch.inf))

    def step(self) -> None:
        z = (self.observed - self.response.forward(self.x)).add_(self.z, alpha=self.a / self.delta)
        change = self.response.forward(z, adjoint=True).mul_(self.a).add_(self.x, alpha=self.a - 1)
        size = torch.view_as_real(change).square().sum((1, 2, 3))[:, None, None]
        slowed = torch.where(size > self.last_step, 0.95 * self.pace, self.pace)
        self.pace, self.last_step = slowed.clamp(min=0.5), size
        pace = self.pace[..., None]
        torch.view_as_real(self.x).addcmul_(torch.view_as_real(change), pace)
        torch.view_as_real(self.z).lerp_(torch.view_as_real(z), pace)
