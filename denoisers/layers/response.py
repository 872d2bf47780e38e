"""A kernel's frequency response H(ω), applied to spectra of shape (frequency, channel, batch)."""

from dataclasses import dataclass
from math import prod

import torch
from torch import Tensor

CHUNK_VALUES = 2**19  # what stays in a CPU's cache


def chunk_length(values_each: int, device: torch.device) -> int:
    return max(1, CHUNK_VALUES * (1 if device.type == "cpu" else 128) // values_each)


@dataclass(frozen=True)
class Grid:
    """The DFT over trailing axes of this size. Real signals keep half of the spectrum."""

    size: tuple[int, ...]
    real: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.size[:-1], self.size[-1] // 2 + 1) if self.real else self.size

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.size), 0))

    def transform(self, signal: Tensor) -> Tensor:
        """(batch, channel, *size) → (frequency, channel, batch)."""
        fft = torch.fft.rfftn if self.real else torch.fft.fftn
        return fft(signal, dim=self.axes).flatten(2).permute(2, 1, 0)

    def invert(self, spectrum: Tensor) -> Tensor:
        ifft = torch.fft.irfftn if self.real else torch.fft.ifftn
        return ifft(spectrum.permute(2, 1, 0).unflatten(2, self.shape), s=self.size, dim=self.axes)

    def response(self, kernel: Tensor) -> Tensor:
        """H(ω) = Σ_s K[s]·e^(iωs), as (frequency, n_y, n_x)."""

        def padded_transform(taps: Tensor) -> Tensor:
            # An axis at a time, so that rows of padding are never transformed.
            first = torch.fft.ihfft if self.real else torch.fft.ifft
            taps = first(taps, n=self.size[-1], norm="forward")
            for axis in self.axes[:-1]:
                taps = torch.fft.ifft(taps, n=self.size[axis], dim=axis, norm="forward")
            return taps.flatten(2).permute(2, 0, 1)

        ny, nx = kernel.shape[:2]
        rows = chunk_length(nx * prod(self.shape), kernel.device)
        if kernel.requires_grad or rows >= ny:
            return padded_transform(kernel).resolve_conj().contiguous()
        matrices = kernel.new_empty(prod(self.shape), ny, nx, dtype=kernel.dtype.to_complex())
        for start in range(0, ny, rows):
            matrices[:, start : start + rows] = padded_transform(kernel[start : start + rows])
        return matrices


def multiply(matrices: Tensor, spectrum: Tensor, adjoint: bool = False) -> Tensor:
    if matrices.shape[-2 if adjoint else -1] == 1:
        return (matrices.mH if adjoint else matrices) * spectrum
    # Conjugating the thin factor spares a copy of the matrices.
    rows = spectrum.mT.contiguous()
    return (rows.conj() @ matrices).mH.resolve_conj() if adjoint else (rows @ matrices.mT).mT


class Response:
    """H(ω) on `grid`, held at only 2k frequencies where the kernel is short and has many channels.

    That is enough to filter block by block (overlap-save), and to know HᴴH, which has 2k − 1 lags.
    """

    def __init__(self, kernel: Tensor, grid: Grid, coarse: bool = True) -> None:
        self.kernel, self.grid = kernel, grid
        self.taps, channels = kernel.shape[2:], kernel.shape[:2]
        size = tuple(2 * k if 3 * k <= t else t for k, t in zip(self.taps, grid.size, strict=True))
        worthwhile = coarse and min(channels) >= 8 and prod(size) <= max(channels)
        self.held = Grid(size, grid.real) if worthwhile else grid
        self.matrices = self.held.response(kernel)

    def forward(self, spectrum: Tensor, adjoint: bool = False) -> Tensor:
        if self.held == self.grid:
            return multiply(self.matrices, spectrum, adjoint)
        return self.grid.transform(self.filter(self.grid.invert(spectrum), adjoint))

    def filter(self, signal: Tensor, adjoint: bool = False) -> Tensor:
        """K∗x, or the adjoint, for signals of shape (batch, channel, *size)."""
        merges = []
        for axis, taps, whole, held in zip(
            self.grid.axes, self.taps, self.grid.size, self.held.size, strict=True
        ):
            if held < whole:
                hop, lead = held - taps + 1, (taps - 1) * adjoint
                starts = torch.arange(-lead, whole - lead, hop, device=signal.device)
                index = (starts[:, None] + torch.arange(held, device=signal.device)) % whole
                blocks = signal.index_select(axis, index.flatten()).unflatten(axis, index.shape)
                signal = blocks.movedim(axis - 1, 1).flatten(0, 1)
                merges.append((axis, len(starts), lead, hop, whole))
        signal = self.held.invert(multiply(self.matrices, self.held.transform(signal), adjoint))
        for axis, count, lead, hop, whole in reversed(merges):
            blocks = signal.narrow(axis, lead, hop).unflatten(0, (-1, count)).movedim(1, axis - 1)
            signal = blocks.flatten(axis - 1, axis).narrow(axis, 0, whole)
        return signal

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
