"""Approximate message passing for ridge deconvolution with a random kernel."""

from typing import Any

import torch
from torch import Tensor, nn

from denoisers.linalg.response import Response
from denoisers.linalg.response_gram import grams
from denoisers.linalg.response_product import PackedMatrices


def _batch_major(spectrum: Tensor) -> Tensor:
    """The same spectrum, laid out in memory as `PackedMatrices` leaves it."""
    return spectrum.permute(2, 0, 1).contiguous().permute(1, 2, 0)


def _dots(a: Tensor, b: Tensor) -> Tensor:
    """Re aᴴb over the channels, as (frequency, batch)."""
    rows = (torch.view_as_real(side.permute(2, 0, 1)).flatten(2) for side in (a, b))
    return torch.linalg.vecdot(*rows).T


class Amp(nn.Module):
    """z ← y − Hx + (a/δ)z, then x ← a(Hᴴz + x), on spectra (frequency, channel, batch).

    It runs on H's smaller side, where an iteration is one product with the Gram matrix G. If that
    is the input's side, `z` holds Hᴴz. Otherwise the estimate is Hᴴ times `x`.

    At finite size a singular value can stray far enough past the Marchenko-Pastur edge to make
    its frequency swing or diverge. Such a frequency is damped, which keeps the fixed point.

    Args:
        response: H.
        y: The observations' spectrum.
        target: The true signals', which only `squared_errors` reads.
        shrinkage: a.
    """

    x: Tensor
    z: Tensor
    image: Tensor  # Gx
    damping: Tensor
    last_change: Tensor

    def __init__(self, response: Response, y: Tensor, target: Tensor, shrinkage: float) -> None:
        super().__init__()
        ny, nx = response.kernel.shape[:2]
        self.a, self.delta, self._tall = shrinkage, ny / nx, response.tall
        self._response = response
        self._gram = PackedMatrices(torch.cat(list(grams(response))))
        self._observed = _batch_major(response.forward(y, adjoint=True) if self._tall else y)
        self._target = target = _batch_major(target)
        if not self._tall:
            self._power = _dots(target, target)
            self._target = _batch_major(response.forward(target))
        for name in ("x", "z", "image", "last_change"):
            self.register_buffer(name, torch.zeros_like(self._observed))
        self.register_buffer("damping", y.real.new_ones(len(y), 1, 1))

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Version 0.1.0 kept x on the input's side and z on the output's, in double precision."""
        if prefix + "image" not in state:
            h = Response(self._response.kernel, self._response.grid, coarse=False).matrices
            for key in (prefix + name for name in (["z"] if self._tall else ["x", "last_change"])):
                adjoint, old = h.mH.to(state[key]), state[key]
                state[key] = adjoint @ old if self._tall else torch.linalg.pinv(adjoint) @ old
            state[prefix + "image"] = self._gram @ state[prefix + "x"].to(self.x)
        super()._load_from_state_dict(state, prefix, *rest)

    def step(self) -> None:
        x, z, image, observed = map(
            torch.view_as_real, (self.x, self.z, self.image, self._observed)
        )
        new_z = (observed - image).add_(z, alpha=self.a / self.delta)
        change = torch.view_as_complex((self.a * new_z).add_(x, alpha=self.a - 1))
        before, self.last_change = self.last_change, change
        along, size = (_dots(side, before).sum(1)[:, None, None] for side in (change, before))
        # A step is normally at most a/√δ times the last; one that reverses by as much is unstable.
        unstable = along < -0.9 * self.a / self.delta**0.5 * size
        self.damping = torch.where(unstable, 0.95 * self.damping, self.damping).clamp(min=0.5)
        x.addcmul_(torch.view_as_real(change), self.damping[..., None])
        z.lerp_(new_z, self.damping[..., None])
        self.image = self._gram @ self.x

    def squared_errors(self) -> Tensor:
        """‖estimate − target‖², as (frequency, batch)."""
        if self._tall:
            error = self.x - self._target
            return _dots(error, error)
        return self._power + _dots(self.x, self.image - 2 * self._target)
