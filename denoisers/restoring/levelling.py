"""Giving noise the same deviation in every file and at every brightness, and undoing that."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from denoisers.noise.measurement import MeasuredNoise
from denoisers.restoring.finest_detail import finest_share, may_be_interpolated, without_finest

_RADII = {1: 8, 2: 2, 3: 1}  # of the average that stands for the brightness
# With fewer photons in that average, it would show a network the noise that training hides.
_LEAST_PHOTONS, _MOST_WIDENING = 300, 6


def local_mean(y: Tensor, axes: int, radius: int) -> Tensor:
    """The average over a box around each value, along the last so many `axes`."""
    for axis in range(-axes, 0):
        side = y.shape[axis]
        places = torch.arange(-radius, side + radius, device=y.device).clamp(0, side - 1)
        padded = y.index_select(axis, places)
        shifted = (padded.narrow(axis, at, side) for at in range(1, 2 * radius + 1))
        y = sum(shifted, padded.narrow(axis, 0, side)) / (2 * radius + 1)
    return y


@dataclass(frozen=True)
class Levelled:
    """Frames (frames, channels, *space) whose noise has been brought to one deviation.

    This is Anscombe's square root, linearised about the local mean. So it is linear in the noise,
    and needs no correction for bias even where photons are few.

    Attributes:
        values: The levelled frames.
        scale: What a step of 1 in `values` is in the frames as they came, at each place.
        finest_noise: The noise in the detail that was kept out of `values`.
        finest_error: For each channel, the mean squared error that is left in that detail.
    """

    values: Tensor
    scale: Tensor
    finest_noise: Tensor
    finest_error: Tensor

    @classmethod
    def of(cls, y: Tensor, noises: Sequence[MeasuredNoise], sigma: float, trims: bool) -> Self:
        """Brings the channels, which have these `noises`, to the deviation `sigma`.

        With `trims`, those with strongly correlated noise lose their finest detail.
        """
        channels = [_levelled(y[:, at], noise, sigma) for at, noise in enumerate(noises)]
        values, scale = (torch.stack(side, 1) for side in zip(*channels, strict=True))
        finest_noise, finest_error = torch.zeros_like(values), values.new_zeros(len(noises))
        for at, noise in enumerate(noises):
            if trims and not noise.is_clean and may_be_interpolated(noise):
                finest = values[:, at] - without_finest(values[:, at])
                # A Wiener filter, for which a typical place holds nothing but noise.
                energy = local_mean(finest.square(), 2, 3).clamp(min=1e-30)
                removed = (energy.median() / energy).clamp(max=1)
                finest_noise[:, at] = finest * removed
                power = energy.median().clamp(max=finest_share(noise) * sigma**2)
                stein = finest_noise[:, at].square() + power * (1 - 2 * removed)
                finest_error[at] = stein.mean().clamp(min=0)
                values[:, at] -= finest
        return cls(values, scale, finest_noise, finest_error)


def _levelled(y: Tensor, noise: MeasuredNoise, sigma: float) -> tuple[Tensor, Tensor]:
    if noise.is_clean:
        return y, torch.ones_like(y)
    if not noise.gain:
        mean, scale = y.mean(), noise.sigma / sigma
        return mean + (y - mean) / scale, torch.full_like(y, scale)
    axes, photons = y.ndim - 1, (noise.sigma / noise.gain) ** 2
    radius = round((_LEAST_PHOTONS / max(photons, 1e-9)) ** (1 / axes) / 2 - 0.5)
    brightness = local_mean(y, axes, min(max(radius, _RADII[axes]), _MOST_WIDENING * _RADII[axes]))
    variance = noise.variance(brightness).clamp(min=noise.least_variance)
    # The tangent, at that brightness, of the curve whose slope is one over the deviation.
    values = sigma * (variance + noise.variance(y)) / (noise.gain * variance.sqrt())
    return values - values.mean() + y.mean(), variance.sqrt() / sigma
