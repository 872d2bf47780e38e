"""Measuring the noise in an input, and using a model at a level that it was not trained at."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from denoisers.layers.restorer import Restorer
from denoisers.layers.storable import StorableLayer
from denoisers.noise.blocks import Blocks
from denoisers.noise.correlation import WHITE
from denoisers.noise.frames import limits_of
from denoisers.noise.measurement import MeasuredNoise, measure
from denoisers.noise.texture import coarseness, fine_variance
from denoisers.restoring.clipping import unclipped, within_limits
from denoisers.restoring.levelling import Levelled

_BLOCKS = 2048  # enough for 1%
_COARSEST_TEXTURE = 4.0  # in one frame, only what is coarser than this must be correlated noise
_COARSE_SHARE = 0.65
_PROBED_VALUES = 2**15


def measure_frame(frame: Tensor) -> MeasuredNoise | None:
    """The noise in (channels, *space), or None if the frame is too small."""
    planes = frame.detach().cpu().numpy()
    blocks = Blocks.of(planes, limits_of(planes), _BLOCKS)
    if not blocks.are_enough:
        return None
    noise = measure(blocks, may_correlate=coarseness(blocks) > _COARSEST_TEXTURE)
    if noise.is_clean:  # a picture's own grain says nothing of gain or correlation
        sigma = fine_variance(blocks) ** 0.5
        return MeasuredNoise(sigma, 0.0, sigma**2, (WHITE,) * len(noise.taps))
    return noise


def white_level(noise: MeasuredNoise) -> float:
    """The level to tell a model of white noise.

    Correlated noise is strongest at coarse scales, which is where it is hard to tell from signal.
    """
    return noise.sigma * float(np.sum(noise.taps, 1).prod()) ** _COARSE_SHARE


def as_plain_noise(
    restore: Callable[[Tensor], Tensor], y: Tensor, noises: list[MeasuredNoise | None]
) -> Tensor:
    """Restores frames with these `noises`, where `restore` knows neither clipping nor photons."""
    frames, own = y.split(1), [[noise] * y.shape[1] if noise else [] for noise in noises]
    given = torch.cat(list(map(unclipped, frames, own)))
    if growing := {at: noise for at, noise in enumerate(noises) if noise and noise.gain}:
        values, scale = given.clone(), torch.ones_like(y)
        for at, noise in growing.items():
            levelled = Levelled.of(given[at, None], own[at], noise.sigma, trims=False)
            values[at], scale[at] = levelled.values[0], levelled.scale[0]
        restored = given + scale * (restore(values) - values)
    else:
        restored = restore(given)
    return torch.cat(list(map(within_limits, restored.split(1), frames, own)))


def restore_at(
    restorer: Restorer, y: Tensor, sigma: float, trained_sigma: float, spread: float | None
) -> Tensor:
    """Restores (batch, channels, *space), whose noise has the deviation `sigma`.

    `spread` is the deviation of the signal that it was trained on, where that is known.
    """
    network, ratio = restorer.network, max(sigma / trained_sigma, 1e-12)
    if abs(ratio - 1) < 1e-3:
        return Restorer.forward(restorer, y)
    usual_mean, each_frame = restorer.units.y_mean, tuple(range(1, y.ndim))
    mean = y.mean(each_frame, keepdim=True) if restorer.layout.cut else usual_mean
    # In other units the signal differs as well as the noise, and only their ratio counts.
    units = float(y.detach().std()) / spread if spread and restorer.layout.cut else 1
    units = 1 if 1 / 12 < units < 12 or not units > 0 else units
    other_ratio = max(sigma / trained_sigma / units, 1e-3)
    if isinstance(network, StorableLayer) and (other := network.for_other_noise(other_ratio)):
        linear = Restorer(other, restorer.layout, restorer.units)
        return linear(y) if units == 1 else mean + linear(y - mean) - linear(torch.zeros_like(y))

    def removed(part: Tensor) -> Tensor:
        """What the network takes for noise, once that is scaled to the level that it knows."""
        scaled = (part - mean) / ratio + usual_mean
        return (scaled - Restorer.forward(restorer, scaled)) * ratio

    if ratio > 1 or not restorer.layout.cut:
        return y - removed(y)
    # Scaling up shows the network contrasts that it never saw, and it removes signal with the
    # noise. Stein's unbiased estimate of the error says how much of the change to keep.
    side = round(_PROBED_VALUES ** (1 / (y.ndim - 2)))
    starts = (max(length - side, 0) // 2 for length in y.shape[2:])
    part = y[:, :, *(slice(start, start + side) for start in starts)].detach()
    probe = torch.randn(part.shape[1:], generator=torch.Generator().manual_seed(0), device="cpu")
    probe, change = probe.to(part), removed(part)
    divergence = (probe * (removed(part + 0.1 * sigma * probe) - change)).mean(each_frame, True)
    share = 10 * sigma * divergence / change.square().mean(each_frame, True).clamp(min=1e-30)
    return y - share.clamp(0, 1) * removed(y)
