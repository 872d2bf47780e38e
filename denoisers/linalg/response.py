"""A kernel's frequency response H(ω), applied to spectra of shape (frequency, channel, batch)."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from math import prod
from typing import Any

import torch
from torch import Tensor

from denoisers.linalg.memory import chunk_length, in_strips
from denoisers.linalg.response_product import PackedMatrices, is_followed, multiply

_FEW_TAPS = 32
_REPAYS_PACKING = 64  # signals, or blocks of them


@dataclass(frozen=True)
class Grid:
    """The DFT over trailing axes of this size. Real signals keep half of the spectrum."""

    size: tuple[int, ...]
    real: bool
    precision: torch.dtype = torch.float64

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size[:-1], self.size[-1] // 2 + 1) if self.real else self.size

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.size), 0))

    def _along(
        self, axis: int, fft: Callable[..., Tensor], values: Tensor, **options: Any
    ) -> Tensor:
        """One axis of the DFT. Zero-padding an axis at a time never transforms rows of padding."""
        transform = partial(fft, n=self.size[axis], dim=axis, **options)
        if len(self.size) == 1:
            return transform(values)
        size = values.numel() // values.shape[axis] * self.shape[axis]
        return in_strips(transform, values, axis=-2 if axis == -1 else -1, size=size)

    def transform(self, signal: Tensor) -> Tensor:
        """(batch, channel, *size) → (frequency, channel, batch)."""
        values = self._along(-1, torch.fft.rfft if self.real else torch.fft.fft, signal)
        for axis in self.axes[:-1]:
            values = self._along(axis, torch.fft.fft, values)
        return values.flatten(2).permute(2, 1, 0)

    def invert(self, spectrum: Tensor) -> Tensor:
        values = spectrum.permute(2, 1, 0).unflatten(2, self.shape)
        for axis in self.axes[:-1]:
            values = self._along(axis, torch.fft.ifft, values)
        return self._along(-1, torch.fft.irfft if self.real else torch.fft.ifft, values)

    def _waves(self, axis: int, taps: Tensor) -> Tensor:
        """Σ_s taps[s]·e^(iωs) along an axis. For a few taps, a product is quicker than an FFT."""
        if axis != -2 or taps.shape[axis] > _FEW_TAPS:
            return self._along(axis, torch.fft.ifft, taps, norm="forward")
        units = torch.eye(taps.shape[axis], dtype=taps.dtype, device=taps.device)
        return torch.fft.ifft(units, self.size[axis], norm="forward").T.contiguous() @ taps

    def response(self, kernel: Tensor) -> Tensor:
        """H(ω) = Σ_s K[s]·e^(iωs), as (frequency, n_y, n_x), with the longer side contiguous."""

        def transform(taps: Tensor) -> Tensor:
            first = torch.fft.ihfft if self.real else torch.fft.ifft
            dtype = self.precision.to_complex() if taps.is_complex() else self.precision
            taps = self._along(-1, first, taps[0].to(dtype), norm="forward")
            for axis in self.axes[:-1]:
                taps = self._waves(axis, taps)
            return taps.flatten(2).permute(2, 0, 1)

        tall = kernel.shape[0] >= kernel.shape[1]
        wide = kernel.transpose(0, 1) if tall else kernel
        size = prod(wide.shape[:2]) * prod(self.shape)
        matrices = in_strips(transform, wide[None], axis=1, size=size).resolve_conj().contiguous()
        return matrices.mT if tall else matrices


def overlap_save(
    product: Callable[[Tensor], Tensor],
    signal: Tensor,
    blocks: Grid,
    reaches: list[tuple[int, int]],
) -> Tensor:
    """Filters (batch, channel, *size) circularly, by a `product` on the spectra of `blocks`.

    `reaches` says, for each axis, how far back and how far ahead the filter looks.
    """
    merges = []
    for axis, (back, ahead), held in zip(blocks.axes, reaches, blocks.size, strict=True):
        if held < (whole := signal.shape[axis]):
            hop = held - back - ahead
            count = -(-whole // hop)
            index = torch.arange(-back, count * hop + ahead, device=signal.device) % whole
            parts = signal.index_select(axis, index).unfold(axis, held, hop).movedim(-1, axis)
            signal = parts.movedim(axis - 1, 1).flatten(0, 1)
            merges.append((axis, count, back, hop, whole))
    signal = blocks.invert(product(blocks.transform(signal)))
    for axis, count, back, hop, whole in reversed(merges):
        parts = signal.narrow(axis, back, hop).unflatten(0, (-1, count)).movedim(1, axis - 1)
        signal = parts.flatten(axis - 1, axis).narrow(axis, 0, whole)
    return signal


class Response:
    """H(ω) on `grid`, held at only 2k frequencies where the kernel is short and has many channels.

    That is enough to filter block by block (overlap-save), and to know HᴴH, which has 2k − 1 lags.
    """

    def __init__(self, kernel: Tensor, grid: Grid, coarse: bool = True) -> None:
        self.kernel, self.grid = kernel, grid
        self.taps, channels = kernel.shape[2:], kernel.shape[:2]
        size = tuple(2 * k if 3 * k <= t else t for k, t in zip(self.taps, grid.size, strict=True))
        worthwhile = coarse and min(channels) >= 8 and prod(size) <= max(channels)
        # On a GPU the extra launches cost more than they save, until the response is huge.
        worthwhile &= kernel.is_cpu or prod(grid.shape) > chunk_length(
            prod(channels), kernel.device
        )
        self.held = replace(grid, size=size) if worthwhile else grid
        self.matrices = self.held.response(kernel)
        self.tall = channels[0] >= channels[1]
        self.wide = self.matrices.mT if self.tall else self.matrices

    def forward(self, spectrum: Tensor, adjoint: bool = False) -> Tensor:
        if self.held == self.grid:
            return self._product(spectrum, adjoint)
        return self.grid.transform(self.filter(self.grid.invert(spectrum), adjoint))

    def adjoint_spectrum(self, signal: Tensor) -> Tensor:
        """The spectrum of the adjoint's output, by the fewest transforms."""
        if self.held == self.grid:
            return self.forward(self.grid.transform(signal), adjoint=True)
        return self.grid.transform(self.filter(signal, adjoint=True))

    def filter(self, signal: Tensor, adjoint: bool = False) -> Tensor:
        """K∗x, or the adjoint, for signals of shape (batch, channel, *size)."""
        reaches = [(k - 1, 0) if adjoint else (0, k - 1) for k in self.taps]
        return overlap_save(partial(self._product, adjoint=adjoint), signal, self.held, reaches)

    def _product(self, spectrum: Tensor, adjoint: bool) -> Tensor:
        if spectrum.shape[2] < _REPAYS_PACKING or is_followed(spectrum, self.matrices):
            return multiply(self.matrices, spectrum, adjoint)
        return PackedMatrices(self.matrices, adjoint) @ spectrum

    def on(self, grid: Grid) -> "Response":
        """The same kernel's on another grid, which shares what is held if it can."""
        if self.held == self.grid:
            return self if grid == self.grid else Response(self.kernel, grid)
        other = copy.copy(self)
        other.grid = grid
        return other

    def interpolation(self, frequencies: Tensor) -> Tensor:
        """Real weights that give HᴴH at these of `grid`'s frequencies from all the held ones."""
        weights = torch.ones(len(frequencies), 1, dtype=torch.float64, device=frequencies.device)
        for axis, (taps, whole, held) in enumerate(
            zip(self.taps, self.grid.size, self.held.size, strict=True)
        ):
            index = frequencies // prod(self.grid.shape[axis + 1 :]) % self.grid.shape[axis]
            lag = torch.fft.fftfreq(held, 1 / held, dtype=torch.float64, device=index.device)
            phase = torch.exp(2j * torch.pi / whole * index.double()[:, None] * lag)
            along = torch.fft.fft(phase * (lag.abs() < taps), norm="forward").real
            weights = (weights[:, :, None] * along[:, None, :]).flatten(1)
        return weights
