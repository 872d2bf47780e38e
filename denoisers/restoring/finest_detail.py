"""Keeping the finest detail from a network, where the noise is strongly correlated.

Such noise usually comes from interpolation, as in a colour camera. Its finest frequencies then
repeat the coarser ones, which drawn noise does not. A network would learn to tell the two apart by
that, and then remove only the drawn one.
"""

import torch
from torch import Tensor

from denoisers.noise.correlation import noise_spectrum
from denoisers.noise.measurement import MeasuredNoise

_STRONG_CORRELATION = 0.4
_HIGHEST = 0.45  # the sum of the last two axes' frequencies; repeats begin at 0.5
_GRID = 128  # frequencies along each axis, for summing a spectrum


def may_be_interpolated(noise: MeasuredNoise) -> bool:
    """Whether this noise is strongly correlated along both axes of a picture."""
    return len(noise.taps) > 1 and min(noise.correlations[-2:]) > _STRONG_CORRELATION


def _is_kept(height: int, width: int, device: torch.device) -> Tensor:
    down = torch.fft.fftfreq(height, device=device).abs()
    return down[:, None] + torch.fft.rfftfreq(width, device=device) < _HIGHEST


def without_finest(y: Tensor, mirrors: bool = True) -> Tensor:
    """`y` without the finest frequencies of its last two axes. Noise alone needs no mirroring."""
    height, width = y.shape[-2:]
    for axis in (-2, -1) if mirrors else ():
        y = torch.cat([y, y.flip(axis)], axis)
    kept = _is_kept(y.shape[-2], y.shape[-1], y.device)
    return torch.fft.irfft2(torch.fft.rfft2(y) * kept, y.shape[-2:])[..., :height, :width]


def finest_share(noise: MeasuredNoise) -> float:
    """How much of this noise's variance lies in those frequencies."""
    power = noise_spectrum(noise.taps[-2:], [_GRID, _GRID])
    power[:, 1:-1] *= 2  # each stands for its mirror image too
    return float(power[~_is_kept(_GRID, _GRID, torch.device("cpu")).numpy()].sum() / power.sum())
