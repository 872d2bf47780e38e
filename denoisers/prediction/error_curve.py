"""A prior's error in white noise, measured where no formula gives it."""

from functools import cache
from math import ceil, floor, log2

import numpy as np
import torch
from scipy.special import ndtri
from scipy.stats import qmc
from torch import Tensor

import theory
from denoisers.data.conv import Conv
from denoisers.data.stream import host_generator
from denoisers.layers.priors import NetworkPrior, squared
from denoisers.layers.storable import StorableLayer
from theory.spectrum import Array

_LEVELS_PER_OCTAVE = 2  # of τ, at which the curve is measured
_MOST_COLOUR = 0.1  # the correlation of neighbouring errors that still counts as white


def kurtosis(values: Tensor) -> float:
    """E|v|⁴/(E|v|²)². One value in about so many carries the power."""
    squares = squared(values).double()
    return float(squares.square().mean() / squares.mean().square())


class MeasuredCurve:
    """The prior on the clean signals `x` in white noise, as a cubic between fixed levels."""

    def __init__(self, prior: StorableLayer, x: Tensor, source: Conv) -> None:
        self._prior, self._x, self._unit_noise = prior, x, _even_noise(x, source)
        self._at_level = cache(self._measure)
        self.power = float(squared(x).double().mean())

    def __call__(self, tau: float) -> tuple[float, float]:
        """The mean squared error and the mean slope b, in noise of this deviation."""
        place = log2(tau) * _LEVELS_PER_OCTAVE
        levels = range(floor(place) - 1, floor(place) + 3)
        measured = [self._at_level(level)[0] for level in levels]
        rest, passed = np.exp(np.polyfit(np.array(levels) - place, measured, 3)[-1]).tolist()
        return passed + (1 - rest) ** 2 * tau**2, 1 - rest

    def rarity(self, tau: float) -> float:
        """The errors' highest kurtosis in noise from τ up to the signal's own size.

        Below the level at which the last wrong decision is met, errors look tame only by luck.
        """
        lowest, highest = (
            round(log2(each) * _LEVELS_PER_OCTAVE) for each in (tau, self.power**0.5)
        )
        return max(self._at_level(level)[1] for level in range(lowest, max(lowest, highest) + 1))

    @torch.no_grad()
    def _measure(self, level: int) -> tuple[Array, float]:
        """Logs of 1 − b and of the power of x̂ − x less b times the noise; and x̂ − x's kurtosis."""
        x, tau = self._x, 2 ** (level / _LEVELS_PER_OCTAVE)
        variance = x.real.new_full((len(x), 1, x.shape[2]), tau**2)
        estimate, slopes = self._prior(x + tau * self._unit_noise, variance)
        slope = float(slopes.double().mean())
        if not slope < 1:
            raise theory.NoPrediction("the prior removes no noise at a level that VAMP reaches")
        passed = estimate - x - slope * tau * self._unit_noise
        if isinstance(self._prior, NetworkPrior):
            _require_white(passed)
        return np.log([1 - slope, float(squared(passed).double().mean())]), kurtosis(estimate - x)


def _even_noise(x: Tensor, source: Conv) -> Tensor:
    """Unit white noise from a Sobol sequence, dealt out in the order of x's values.

    Every range of values then meets the whole Gaussian, which takes most of the chance out of a
    curve; iterating would multiply it.
    """
    parts = 2 if x.is_complex() else 1
    sobol = qmc.Sobol(parts, seed=host_generator(source.seed, "error curve"))
    uniform = sobol.random_base2(ceil(log2(x.numel())))[: x.numel()] + 2.0**-31
    normal = torch.from_numpy(ndtri(uniform) / parts**0.5).to(x.real)
    shuffled = source.stream("error curve").permutation(x.numel())  # this breaks the ties
    order = shuffled[x.real.flatten()[shuffled].argsort(stable=True)]
    noise = x.new_empty(x.numel())
    noise[order] = torch.view_as_complex(normal) if x.is_complex() else normal[:, 0]
    return noise.view(x.shape)


def _require_white(error: Tensor) -> None:
    correlation = torch.fft.ifft(squared(torch.fft.fft(error)).mean((0, 1))).abs()
    if (correlation[1:] > _MOST_COLOUR * correlation[0]).any():
        raise theory.NoPrediction("the prior's errors are not white, as state evolution needs")
