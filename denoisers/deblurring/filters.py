"""Circular filters on a grid that holds the whole scene."""

from math import prod

import torch
from torch import Tensor
from torch.fft import fft2, ifft2, irfftn, rfftn

from denoisers.linalg.fft_length import fast_length
from denoisers.linalg.gram import product

_MOST_PLANES = 96  # of the spectrum, for which a product along Z is quicker than an FFT


class Filters:
    """Filters (channels, *space) by gains on `rfftn`'s grid of this `size`."""

    share = 1.0  # of all frequencies, that gains are given for

    def __init__(self, scene: list[int]) -> None:
        self.size = [fast_length(n) for n in scene]

    def response(self, taps: Tensor) -> Tensor:
        """The gains of these taps."""
        return rfftn(taps, self.size)

    def __call__(self, values: Tensor, gains: Tensor, kept: list[int]) -> Tensor:
        """The result's first `kept` values on each axis."""
        return irfftn(rfftn(values, self.size).mul_(gains), self.size)[:, *map(slice, kept)]


class LowPassFilters(Filters):
    """For volumes, with gains that are zero at all but the first few frequencies along Z.

    A microscope passes few of those. A matrix product finds just them, and the other two axes then
    have far fewer planes to transform.
    """

    def __init__(self, scene: list[int], planes: int, like: Tensor) -> None:
        super().__init__(scene)
        self.size[0] = depth = scene[0]
        waves = torch.fft.rfft(torch.eye(depth, dtype=like.dtype, device=like.device))[:, :planes]
        frequencies = torch.arange(planes, device=like.device)
        twins = 2 - (2 * frequencies % depth == 0).to(like)  # ω stands for −ω too
        self.share = float(twins.sum()) / depth
        self._analysis = torch.cat([waves.real, waves.imag], 1).T
        self._synthesis = self._analysis.T * twins.repeat(2) / depth

    def response(self, taps: Tensor) -> Tensor:
        parts = product(self._analysis[:, : len(taps)].contiguous(), taps.flatten(1))
        return fft2(torch.complex(*parts.view(2, -1, *taps.shape[1:])), self.size[1:])

    def __call__(self, values: Tensor, gains: Tensor, kept: list[int]) -> Tensor:
        def filtered(volume: Tensor) -> Tensor:
            planes = ifft2(self.response(volume).mul_(gains))[:, : kept[1], : kept[2]]
            parts = torch.cat([planes.real, planes.imag]).view(-1, prod(kept[1:]))
            return product(self._synthesis[: kept[0]].contiguous(), parts).view(1, *kept)

        return filtered(values[0]) if len(values) == 1 else torch.cat(list(map(filtered, values)))


def filters_for(psf: Tensor, scene: list[int], negligible: float) -> Filters:
    """The quickest that keep every frequency at which the PSF's gain passes `negligible`."""
    if psf.ndim == 3 and len(psf) > 1:
        # No gain in a plane of the spectrum can pass this bound.
        bounds = torch.fft.rfft(psf, scene[0], dim=0).abs().sum((1, 2))
        planes = 1 + int((bounds >= min(negligible, 0.5)).nonzero().max())
        if planes <= _MOST_PLANES:
            return LowPassFilters(scene, planes, psf)
    return Filters(scene)
