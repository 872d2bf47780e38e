"""Multi-channel circular convolution of signals and images."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from denoisers.errors import UserError
from denoisers.layers.layout import SPATIAL_AXES
from denoisers.linalg.gram import full_precision
from denoisers.linalg.response import Grid, Response


class KernelLayer(nn.Module):
    """Holds a kernel (n_y, n_x, *taps) with one to three axes of taps; a Parameter is trained."""

    kernel: Tensor

    def __init__(self, kernel: Tensor) -> None:
        super().__init__()
        self._hold("kernel", kernel)
        if self.kernel.ndim not in (3, 4, 5) or self.kernel.numel() == 0:
            raise UserError(
                "kernel must be (n_y, n_x, *taps), with one to three axes of taps, not "
                f"{tuple(self.kernel.shape)}"
            )
        self._stamp: tuple[object, list[Tensor]] | None = None

    def _hold(self, name: str, value: Tensor) -> None:
        if isinstance(value, nn.Parameter):
            self.register_parameter(name, value)
        else:
            held = value if isinstance(value, Tensor) else torch.as_tensor(value, device="cpu")
            self.register_buffer(
                name, held if held.is_floating_point() or held.is_complex() else held.float()
            )

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        def convert(tensor: Tensor) -> Tensor:
            # `.double()` would skip a complex kernel, and `.to(float64)` drop half of it.
            if tensor.is_complex():
                parts = fn(torch.view_as_real(tensor.resolve_conj()))
                if not parts.is_complex():
                    return torch.view_as_complex(parts)
            return fn(tensor)

        return super()._apply(convert, recurse)

    def _prepare(self, signal: Tensor, channel_axis: int) -> tuple[Tensor, Grid]:
        """The signal as (batch, channel, *size), in its and the kernel's common precision."""
        taps, channels = tuple(self.kernel.shape[2:]), self.kernel.shape[channel_axis]
        if signal.ndim <= len(taps) or signal.shape[-len(taps) - 1] != channels:
            wanted = f"(..., {channels}, {', '.join(SPATIAL_AXES[len(taps)])})"
            raise UserError(f"the signal must have shape {wanted}, not {tuple(signal.shape)}")
        size = tuple(signal.shape[-len(taps) :])
        if any(k > t for k, t in zip(taps, size, strict=True)):
            raise UserError(f"the kernel's size {taps} is larger than the signal's, {size}")
        dtype = torch.promote_types(torch.result_type(signal, self.kernel), torch.float32)
        grid = Grid(size, not dtype.is_complex, dtype.to_real())
        return signal.to(dtype).reshape(-1, channels, *size), grid

    def _changed(self, grid: Grid, *others: Tensor) -> bool:
        """Whether any value differs from the last call's: `.data` edits leave no other trace.

        A large kernel is compared through one projection along its output channels, which
        misses only what is below rounding.
        """
        kernel = taps = self.kernel.detach().resolve_conj()
        if taps.numel() > 2**16:
            taps = (torch.view_as_real(taps) if taps.is_complex() else taps).flatten(1)
            weights = torch.arange(len(taps), device=taps.device).square().sin().add(2)
            taps = weights.to(taps.dtype) @ taps
        setting = (
            grid,
            kernel.dtype,
            kernel.device,
            kernel.shape,
            torch.is_inference_mode_enabled(),
        )
        values = [taps.clone(), *(other.detach().clone() for other in others)]
        last, self._stamp = self._stamp, (setting, values)
        return last is None or last[0] != setting or not all(map(torch.equal, last[1], values))

    def _batched_like(self, result: Tensor, signal: Tensor) -> Tensor:
        return result.reshape(*signal.shape[: 1 - self.kernel.ndim], *result.shape[1:])


class CircularConv(KernelLayer):
    """Y[i,t] = Σ_j Σ_s K[i,j,s]·X[j,(t+s) mod T]: correlation, with the first tap at the origin.

    Args:
        kernel: (n_y, n_x, *taps), real or complex. An `nn.Parameter` is trained.

    Example:
        >>> CircularConv(torch.ones(3, 2, 5))(torch.ones(4, 2, 16)).shape
        torch.Size([4, 3, 16])
    """

    def forward(self, x: Tensor) -> Tensor:
        """(..., n_x, *size) → (..., n_y, *size)."""
        return self._filter(x, adjoint=False)

    def adjoint(self, y: Tensor) -> Tensor:
        """(..., n_y, *size) → (..., n_x, *size)."""
        return self._filter(y, adjoint=True)

    def _filter(self, signal: Tensor, adjoint: bool) -> Tensor:
        kernel, (batch, grid) = self.kernel, self._prepare(signal, 0 if adjoint else 1)
        with full_precision(kernel.device):
            if kernel.requires_grad and torch.is_grad_enabled():
                response = Response(kernel, grid)
            else:
                if self._changed(grid):
                    self._response = Response(kernel.detach(), grid)
                response = self._response
            return self._batched_like(response.filter(batch, adjoint), signal)
