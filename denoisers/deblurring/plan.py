"""What is read from the blurred data before deblurring: where to start, and the falling levels.

All the figures were chosen on Train400, on generated specimens and on generated blurs.
"""

from dataclasses import dataclass
from math import ceil, hypot
from typing import Self

import numpy as np
import torch
from torch import Tensor

from denoisers.deblurring.blurred_noise import white_noise
from denoisers.deblurring.brightness import Brightness
from denoisers.noise.measurement import MeasuredNoise

_LEAST_NOISE = 1e-3  # of the data's deviation
_MOST_PASSES, _MOST_STEPS, _HIGHEST_LAST = 12, 24, 1.3
_USUAL_SKEWNESS, _SPARSE_SKEWNESS, _POINTS_SKEWNESS = 1.2, 3.0, 5.0
_USUAL_PSF_VALUES = 200  # how many it spreads a point over, in effect


@dataclass(frozen=True)
class Schedule:
    """How the denoiser's level falls, for data of contrast c and noise σ.

    Attributes:
        steps: How many times the denoiser is called; a sparse scene or a wide PSF gets more.
        first: Its first level, as a multiple of c.
        last: Its last level, as a multiple of σ^¾·c^¼.
        spread: How wrong a guess is taken to be, as a multiple of the level: at first and at last.
        lengthening: With more steps, the last level grows as this power of their number.
        hidden: The least contrast, as a multiple of σ. A faint volume hides far brighter detail.
    """

    steps: int
    first: float
    last: float
    spread: tuple[float, float]
    lengthening: float = 2
    hidden: float = 0


FOR_COSINES = Schedule(6, 1.0, 0.45, (2.3, 2.0))
FOR_COSINES_IN_VOLUMES = Schedule(4, 1.0, 0.55, (2.3, 2.1), lengthening=1, hidden=1.7)
FOR_MODELS = Schedule(12, 2.0, 1.3, (1.5, 2.1))


@dataclass(frozen=True)
class Plan:
    """A schedule, worked out for one input. All its parts share it, so they join without a seam.

    Attributes:
        noise: The input's, but never none at all.
        brightness: For Poisson noise, and for sparse scenes.
        passes: How often the input is `smoothed` to give the first guess.
        steps: The denoiser's level and the guess's spread at each step.

    Example:
        Plan.of(y, psf, white_noise(0.01, 2), FOR_COSINES).steps
    """

    noise: MeasuredNoise
    brightness: Brightness | None
    passes: int
    steps: list[tuple[float, float]]

    @classmethod
    def of(cls, y: Tensor, psf: Tensor, noise: MeasuredNoise, schedule: Schedule) -> Self:
        """For `y`, (channels, *space), which is not constant."""
        if noise.sigma < _LEAST_NOISE * (deviation := float(y.std())):
            noise = white_noise(_LEAST_NOISE * deviation, y.ndim - 1)
        signal = max(deviation**2 - noise.sigma**2, deviation**2 / 100) ** 0.5
        passes = min(ceil((2 * noise.sigma / signal) ** 2), _MOST_PASSES)
        sample = smoothed(y, passes).flatten()[:: y.numel() // 2**20 | 1]
        mean, contrast = float(sample.mean()), float(sample.std()) or signal
        skewness = float(((sample - mean) / contrast).pow(3).mean())

        brightness, first = None, schedule.first
        if noise.gain:
            brightness = Brightness.of(noise, mean)
        elif skewness > _SPARSE_SKEWNESS and y.ndim > 2:
            brightness = Brightness(min(float(sample.min()), 0.0), mean)
        if brightness:  # whose curve holds for moderate changes only
            contrast, first = float(brightness.levelled(sample)[0].std()) or signal, min(first, 1.0)
        contrast = hypot(contrast, schedule.hidden * noise.sigma)
        # A sparse scene sharpens slowly, and so does one under a wide PSF. They get more steps,
        # and longer ones at the end, unless they are mere points, which those would overshoot.
        width = (1 / float(psf.square().sum()) / _USUAL_PSF_VALUES) ** 0.5
        slowness = max(skewness / _USUAL_SKEWNESS, min(width, 2), 1)
        count = min(round(schedule.steps * slowness), _MOST_STEPS)
        longer = slowness**schedule.lengthening if skewness < _POINTS_SKEWNESS else 1
        last = min(schedule.last * longer, _HIGHEST_LAST)
        last *= min(noise.sigma, contrast / 4) ** 0.75 * contrast**0.25
        levels = np.geomspace(first * contrast, last, count)
        spreads = levels * np.geomspace(*schedule.spread, count)
        return cls(
            noise, brightness, passes, list(zip(levels.tolist(), spreads.tolist(), strict=True))
        )


def smoothed(y: Tensor, passes: int) -> Tensor:
    """The mean of each value of (channels, *space) and its neighbours, taken so many times."""
    for axis in list(range(1, y.ndim)) * passes:
        n = y.shape[axis]
        padded = torch.cat([y.narrow(axis, 0, 1), y, y.narrow(axis, n - 1, 1)], axis)
        y = (padded.narrow(axis, 0, n) + y).add_(padded.narrow(axis, 2, n)).div_(3)
    return y
