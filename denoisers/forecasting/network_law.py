"""A network's PSNR at any number of images and steps, from its ladder.

Each half of the pilot trains a network, which is then scored on both halves. The mean of its PSNR
on images that it saw and on others is what endless images would give, to first order. The gap
between the two is overfitting, which grows with the steps and falls with the images. How hard an
image is cancels in both, so a few images are enough.

The constants were fitted to pilots of photographs, textures, microscopy, print, and generated
tissue, discs and heartbeats; and the late decay to the default U-Net on satellite pictures, head
scans, clip art and clothes. benchmarks/network_forecasts.py scores them on other kinds.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from denoisers.forecasting.ladder import HALF, LONG, NARROW, OTHER_HALF, QUARTER, SHORT, Rung
from denoisers.report.fits import bootstrap_widening
from theory.spectrum import Array

_REPLICATES = 400
# The share of the last doubling's gain that the next one makes: up to the usual steps, and after.
_EARLY_DECAY, _DECAY = 0.5, 0.72
_EARLY_WEIGHT = 0.25  # the shortest rung is the most erratic
# Overfitting grows as this power of the steps: faster where the noise is never drawn anew.
_GROWTH_ON_FRESH_NOISE, _GROWTH_ON_FIXED_NOISE = 0.3, 0.5
_VARIETY = 0.2  # of a doubling's gain: what endless images add by making learning quicker
_WIDENING = 0.55  # the gain from doubling the width, over that from the last doubling
# The deviation of the law's own error: in dB, and as a share of the terms that make up a gain.
_DOUBT, _RELATIVE_DOUBT = 0.14, 0.3


def _decibels(errors: Array, weights: Array) -> Array:
    return -10 * np.log10((weights @ errors / weights.sum(1)).clip(1e-300))


def _steps_gain(doublings: float) -> float:
    """From the usual steps, in units of the gain of the doubling that led to them."""
    decay = _EARLY_DECAY if doublings < 0 else _DECAY
    return decay * (1 - decay**doublings) / (1 - decay)


@dataclass(frozen=True)
class NetworkLaw:
    """All in dB. In each array the first entry is for the pilot, and the rest are its replicates.

    Attributes:
        now: The PSNR on new images, after training on the whole pilot.
        overfit: What overfitting costs there.
        growth: The power of the steps at which that grows.
        slope: The gain from the doubling of the steps that ends at the usual number.
        wider: The gain from twice the width, where that was tried.
        back_test: The gain from the ladder's lowest rung to its highest: forecast, and measured.
    """

    now: Array
    overfit: Array
    growth: float
    slope: Array
    wider: Array | None
    back_test: tuple[float, float]
    parts: int

    @classmethod
    def of(cls, errors: Mapping[Rung, Array], sizes: Array, fresh_noise: bool = True) -> Self:
        """From each rung's error on each part of the pilot, and the parts' sizes."""
        draws = np.random.default_rng(0).exponential(size=(_REPLICATES, len(sizes)))
        weights, place = np.vstack([np.ones(len(sizes)), draws]) * sizes, np.arange(len(sizes))
        level = {rung: _decibels(each, weights) for rung, each in errors.items()}
        seen, unseen = (
            _decibels(np.where(place % 2 == own, errors[HALF], errors[OTHER_HALF]), weights)
            for own in (0, 1)
        )
        growth = _GROWTH_ON_FRESH_NOISE if fresh_noise else _GROWTH_ON_FIXED_NOISE
        slope, ideal = np.zeros_like(seen), (seen + unseen) / 2
        overfit = (seen - unseen) / 4  # half of the gap, at twice the images
        if LONG in level:
            early, last = level[HALF] - level[SHORT], level[LONG] - level[HALF]
            slope = last + _EARLY_WEIGHT * (_EARLY_DECAY * early - last)
            ideal, overfit = ideal + last, overfit * 2**growth
        wider = _WIDENING * (level[HALF] - level[NARROW]) if NARROW in level else None
        tested = _back_test(errors, weights[:1], place, growth)
        return cls(ideal - overfit, overfit, growth, slope, wider, tested, len(sizes))

    def gain(self, images: float, steps: float) -> tuple[float, float, float]:
        """From so many times the images and the steps, with its 90% interval."""
        # Validation keeps the best weights, so a longer run ends no worse than a shorter one.
        tried = np.geomspace(min(steps, 1), steps, 32)
        terms = max((self._terms(images, each) for each in tried), key=lambda t: t[:, 0].sum())
        size = np.linalg.norm(self._terms(images, steps)[:, 0])
        return self._interval(terms.sum(0), size, np.hypot(*np.log2([images, steps])) / 3)

    def gain_from_width(self) -> tuple[float, float, float]:
        assert self.wider is not None
        return self._interval(self.wider, abs(self.wider[0]) + abs(self.slope[0]), 1)

    def level_margin(self) -> float:
        """Half of the 90% interval of `now`, which is mostly about how hard the images are."""
        return bootstrap_widening(self.parts) * float(np.hypot(self.now[1:].std(), _DOUBT))

    def _terms(self, images: float, steps: float) -> Array:
        slope, overfit = (each - min(each[0], 0) for each in (self.slope, self.overfit))
        return np.stack(
            [
                slope * _steps_gain(np.log2(steps)),
                slope * _VARIETY * (1 - 1 / images),
                overfit * (1 - steps**self.growth / images),
            ]
        )

    def _interval(self, values: Array, size: Any, reach: float) -> tuple[float, float, float]:
        own = np.hypot(_DOUBT * reach**0.5, _RELATIVE_DOUBT * size)
        half = np.hypot(bootstrap_widening(self.parts) * values[1:].std(), 1.645 * own)
        return float(values[0]), float(values[0] - half), float(values[0] + half)


def _back_test(
    errors: Mapping[Rung, Array], weights: Array, place: Any, growth: float
) -> tuple[float, float]:
    """The forecast knows neither the highest rung, nor any error on the half where it is scored."""

    def gain(lower: Rung, higher: Rung, parts: Any) -> float:
        on_these = weights * parts
        return float((_decibels(errors[higher], on_these) - _decibels(errors[lower], on_these))[0])

    # The other half's network has seen neither quarter, so it shows how hard each one is.
    gap = gain(OTHER_HALF, QUARTER, place % 4 == 0) - gain(OTHER_HALF, QUARTER, place % 4 == 2)
    overfit, scored = max(gap, 0) / 2, place % 2 == 1
    if LONG not in errors:
        return overfit / 2, gain(QUARTER, HALF, scored)
    slope = gain(SHORT, HALF, ~scored)
    forecast = slope * (1 + _EARLY_DECAY + _VARIETY / 2) + overfit * (1 - 4**growth / 2)
    return forecast, gain(QUARTER, LONG, scored)
