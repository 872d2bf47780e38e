"""Approximate message passing for ridge deconvolution with a random kernel."""

import torch
from torch import Tensor, nn

from denoisers.layers.response import Response


class Amp(nn.Module):
    """z ← y − Hx + (a/δ)z, then x ← a(Hᴴz + x), on spectra (frequency, channel, batch).

    At finite size a singular value can stray far enough past the Marchenko-Pastur edge to make
    its frequency diverge. A frequency whose steps grow is damped, which keeps the fixed point.
    """

    x: Tensor
    z: Tensor
    pace: Tensor
    last_step: Tensor

    def __init__(self, response: Response, observed: Tensor, shrinkage: Tensor) -> None:
        super().__init__()
        self.response, self.observed, self.a = response, observed, shrinkage[:, None, None]
        ny, nx = response.kernel.shape[:2]
        self.delta = ny / nx
        self.register_buffer("x", observed.new_zeros(len(observed), nx, observed.shape[2]))
        self.register_buffer("z", torch.zeros_like(observed))
        self.register_buffer("pace", torch.ones_like(self.a))
        self.register_buffer("last_step", torch.full_like(self.a, torch.inf))

    def step(self) -> None:
        z = self.observed - self.response.forward(self.x) + self.a / self.delta * self.z
        change = self.a * (self.response.forward(z, adjoint=True) + self.x) - self.x
        size = torch.linalg.vector_norm(change, dim=(1, 2), keepdim=True)
        self.pace = torch.where(size > self.last_step, 0.95 * self.pace, self.pace).clamp(min=0.5)
        self.last_step = size
        self.x, self.z = self.x + self.pace * change, self.z + self.pace * (z - self.z)
