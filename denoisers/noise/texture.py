"""Telling the noise from the texture that even the flattest blocks hold."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

from denoisers.noise.blocks import (
    COARSE,
    FINE,
    FLAT,
    Array,
    Blocks,
    fineness,
    flat,
    frequencies,
    radius,
)

_EDGES = (FINE, 0.65, 0.8)  # of the bands, in `fineness`
_GRAIN = 0.14  # photographs' texture beyond a band, as a share of that in it
_MOST_GRAIN = 0.5
_CLEAR = 2.0  # standard errors of a finer band: more grain than this is a reason to use it
_SMOOTH = 1.1  # bins of pure noise differ this much in their coarseness
_BLURRED = 0.06  # texture that keeps less than this from band to band has passed through a lens
# Where photons are few, the usual margin for a flat block would pass only those that lack noise.
_LENIENT, _MANY_PHOTONS = 2.0, 10
_USUAL_FALL = 2.5  # the power of the frequency at which texture falls


class Reading(NamedTuple):
    """A `variance`, its relative standard `error`, and the `brightness` at which it was found."""

    variance: float
    error: float
    brightness: float


class FlatSpectrum(NamedTuple):
    """Each coefficient's `power` in flat blocks, and the relative standard `error` of that.

    Noise is alike in all blocks, so what the others have in excess is `texture` alone.
    """

    power: Array
    error: float
    texture: Array

    @classmethod
    def of(cls, blocks: Blocks, margin: float = FLAT) -> Self:
        """The even coefficients choose the blocks for the odd ones, and the other way round.

        Those are uncorrelated, whatever the noise's spectrum.
        """
        odd, radii = frequencies(blocks.shape).sum(0) % 2 == 1, radius(blocks.shape)
        typical = np.median(blocks.power[:: len(blocks) // 512 + 1], axis=0).clip(1e-30)
        (power, texture), chance = np.zeros((2, len(odd))), 0.0
        for measured in (odd, ~odd):
            activity = blocks.power @ ((~measured & (radii > 0)) / typical)
            count = (chosen := flat(activity, margin)).sum()
            weights = ~chosen / activity.clip(1e-30)
            weights /= max(weights.sum(), 1e-30)
            quiet, rough = np.stack([chosen / count, weights]) @ blocks.power
            power[measured], texture[measured] = quiet[measured], (rough - quiet)[measured]
            chance += (weights @ weights + 1 / count) * quiet[1:].mean() ** 2
        # Where the excess is no more than chance, the usual shape stands in for it.
        usual = (chance**0.5 + 1e-30) * (radii.clip(0.01) / 0.3) ** -_USUAL_FALL
        return cls(power.clip(1e-30), float(2 / count) ** 0.5, texture.clip(0) + usual)


@cache
def _bands(shape: tuple[int, ...]) -> tuple[Array, Array]:
    """For each edge with coefficients on both sides: all those beyond it, and the band before."""
    beyond = np.array([fineness(shape) > edge for edge in _EDGES])
    before = ~beyond & np.vstack([radius(shape) > COARSE, beyond[:-1]])
    before = np.where(before.any(1, keepdims=True), before, beyond)
    kept = beyond.any(1)
    return beyond[kept], before[kept]


def _by_band(power: Array, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The mean power beyond each edge, and how many times that the band before it has."""
    beyond, before = ((band @ power / band.sum(1)).clip(1e-30) for band in _bands(shape))
    return beyond, before / beyond


def _flat_bands(blocks: Blocks, margin: float = FLAT) -> tuple[Array, Array, Array, float]:
    """`_by_band` for the flat blocks; with each relative standard error, and their brightness.

    Blocks are chosen by their coarse coefficients and measured by their fine ones, which white
    noise makes independent (after Ponomarenko et al., 2007). A hot pixel raises both, so its
    block is passed over.
    """
    chosen = flat(blocks.power @ (~blocks.fine & (radius(blocks.shape) > 0)), margin)
    errors = (2 / chosen.sum() / _bands(blocks.shape)[0].sum(1)) ** 0.5
    power = chosen @ blocks.power / chosen.sum()
    return *_by_band(power, blocks.shape), errors, float(blocks.brightness[chosen].mean())


def fine_variance(blocks: Blocks) -> float:
    """That of the flat blocks' finer half: white noise, with a little of the scene's grain."""
    return float(_flat_bands(blocks)[0][0])


def coarseness(blocks: Blocks) -> float:
    """Middle over fine frequencies in flat blocks: about 1 in white noise, more in texture."""
    return max(float(_flat_bands(blocks)[1][0]), 1.0)


def roughness(ratios: Array) -> Array:
    """How many times as coarse each bin of brightness is as the smoothest ones, beyond chance."""
    return (ratios / (_SMOOTH * np.sort(ratios)[len(ratios) // 8])).clip(1)


def white_readings(bins: list[Blocks]) -> list[Reading]:
    """White noise in each bin, which is lowered and doubted by as much as the bin is rough.

    Without that, a picture whose bright parts are rough would seem to have Poisson noise.
    """
    found, readings = list(map(_flat_bands, bins)), []
    rough = roughness(np.array([max(steps[0], 1) for _, steps, _, _ in found]))
    for (beyond, steps, errors, brightness), first in zip(found, rough, strict=True):
        texture, before = np.append(first, steps[1:] / _SMOOTH).clip(1), beyond * steps
        errors, best = errors + np.log(texture) / 2, 0
        if len(beyond) > 1 and before[1] - beyond[1] <= _BLURRED * (before[0] - beyond[1]):
            best = int(errors.argmin())
        readings.append(Reading(beyond[best] / texture[best], errors[best], brightness))
    return readings


def white_level(blocks: Blocks, photons: float) -> tuple[float, float]:
    """The variance of white noise, less the scene's own grain; and its relative standard error.

    Finer bands hold less grain, but fewer values. The grain is only a percent or two, but an
    estimate of the error is a small difference of variances.
    """
    margin = FLAT if photons > _MANY_PHOTONS else _LENIENT
    beyond, _, errors, _ = _flat_bands(blocks, margin)
    steps = _by_band(FlatSpectrum.of(blocks, margin).power, blocks.shape)[1]
    grain = (_GRAIN * (steps - 1)).clip(0)
    best = 0
    while best + 1 < len(grain) and grain[best] > _CLEAR * errors[best + 1]:
        best += 1
    error = np.hypot(errors[best], grain[best])
    return float(beyond[best] / (1 + min(grain[best], _MOST_GRAIN))), float(error)
