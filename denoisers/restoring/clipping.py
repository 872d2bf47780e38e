"""Undoing what clipping does to noise."""

from collections.abc import Iterator, Sequence
from math import isfinite, pi

import torch
from torch import Tensor
from torch.special import ndtr, ndtri

from denoisers.noise.frames import limits_of
from denoisers.noise.measurement import MeasuredNoise
from denoisers.restoring.levelling import local_mean

_RADII = {1: 24, 2: 8, 3: 3}  # of the box in which clipped values are counted
_MOST_CLIPPED = 0.99


def _limits(planes: Tensor, noise: MeasuredNoise) -> Iterator[tuple[float, int, float]]:
    """Each value at which they are clipped, the way inwards, and the noise's deviation there."""
    if noise.is_clean or noise.has_few_photons:  # a count of zero is no clipping
        return
    values = planes.detach().to("cpu", torch.promote_types(planes.dtype, torch.float32)).numpy()
    for limit, sign in zip(limits_of(values), (1, -1), strict=True):
        if isfinite(limit):
            yield limit, sign, max(noise.variance(limit), noise.least_variance) ** 0.5


def unclipped(y: Tensor, noises: Sequence[MeasuredNoise]) -> Tensor:
    """(frames, channels, *space), with each clipped value replaced by one that it could have had.

    Clipped values are all exactly alike, which drawn noise never leaves them. A network would learn
    to tell the two apart by that. The share that is clipped nearby says how far the tail reaches.
    """
    filled, axes, generator = y.clone(), y.ndim - 2, torch.Generator().manual_seed(0)
    for at, noise in enumerate(noises):
        for limit, sign, deviation in _limits(y[:, at], noise):
            clipped = sign * y[:, at] <= sign * limit
            share = local_mean(clipped.float(), axes, _RADII[axes])[clipped]
            share = share.clamp(max=_MOST_CLIPPED)
            chance = 1 - torch.rand(len(share), generator=generator, device="cpu").to(share)
            beyond = ndtri(chance * share) - ndtri(share)
            filled[:, at][clipped] += sign * deviation * beyond.to(y)
    return filled


def within_limits(
    restored: Tensor, y: Tensor, noises: Sequence[MeasuredNoise], biased: bool = False
) -> Tensor:
    """Keeps `restored` between the values at which `y` is clipped.

    If it is `biased`, it is the mean of clipped values, and the value behind that is found.
    """
    channels = list(restored.unbind(1))
    for at, noise in enumerate(noises):
        for limit, sign, deviation in _limits(y[:, at], noise):
            seen = (sign * (channels[at] - limit) / deviation).clamp(max=5)
            true = seen.clamp(min=0)
            for _ in range(3 * biased):  # Newton's method on E max(t + n, 0) = tΦ(t) + φ(t)
                density = (-(true**2) / 2).exp() / (2 * pi) ** 0.5
                true = ((seen - density) / ndtr(true)).clamp(min=0)
            channels[at] = channels[at] + sign * deviation * (true - seen)
    return torch.stack(channels, 1)
