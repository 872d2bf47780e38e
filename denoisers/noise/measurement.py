"""The noise of some data: its variance at each brightness, and its correlation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from math import hypot
from statistics import NormalDist
from typing import Any

import numpy as np

from denoisers.noise.blocks import Array, Blocks
from denoisers.noise.correlation import (
    WHITE,
    Taps,
    autocorrelation,
    coloured_readings,
    excess,
    fit_correlation,
)
from denoisers.noise.texture import Reading, coarseness, fine_variance, white_level, white_readings

_MOST_BINS, _BLOCKS_IN_BIN = 24, 48
_CLIPPED_BIN = 0.02  # this share of clipped values lowers a variance by 4%
_MOST_CLIPPED = 0.6
_MODEL_ERROR = 0.04
_LEAST_ERROR = 0.004  # a scene's own white grain cannot be told from noise
_COLOURED_ERROR = 0.03  # texture and correlated noise have much the same spectrum
_CLIPPED_ERROR = 0.03  # where the variance is worked out from clipped values
_FEW_PHOTONS = 25  # in a mean pixel
_LEAST_RISE = 1.3  # of the variance from dark to bright; texture alone can give less
# A clean picture's flattest parts have a grain too, but it is faint and explains little of the
# rest. These bounds were chosen on 60 photographs, with and without noise.
_FAINT = 0.018  # of the span
_MOST_EXCESS_IF_FAINT, _MOST_EXCESS_IF_CORRELATED = 1.25, 2.3
_AGREEMENT, _CORRELATION_AGREEMENT = (0.9, 1.25), 0.15  # texture can only raise a variance
_CLOSE = 1.1  # all that is allowed where there is little texture


@dataclass(frozen=True)
class MeasuredNoise:
    """Noise whose variance at a brightness x is `gain`·x + `offset`.

    All is in the units in which 8-bit and 16-bit integers span 0 to 1.

    Attributes:
        sigma: The deviation over the whole of the data; 0 if no noise could be measured.
        gain: The value of one photon; 0 for Gaussian noise.
        offset: The read noise's variance, less `gain` times the camera's black level.
        taps: For each axis, the filter that gives white noise this noise's correlation.
        is_clean: Whether what was measured is no more than a clean picture's own grain.
        curve: The brightnesses and the variances to which the line was fitted.
        error: The relative standard error of the variance.

    Example:
        >>> MeasuredNoise(0.1, gain=0.01, offset=0.005, taps=(WHITE, WHITE)).variance(0.5)
        0.01
    """

    sigma: float
    gain: float
    offset: float
    taps: Taps
    is_clean: bool = False
    curve: tuple[tuple[float, ...], tuple[float, ...]] = field(default=((), ()), repr=False)
    error: float = field(default=0.0, repr=False)

    @property
    def correlations(self) -> list[float]:
        """Between the noise of neighbouring pixels, along each axis."""
        return [float(autocorrelation(taps)[1]) for taps in self.taps]

    @property
    def correlation(self) -> float:
        """The largest of `correlations`."""
        return max(self.correlations)

    def variance(self, brightness: Any) -> Any:
        """At this brightness, or at each of an array or a tensor of them."""
        return self.gain * brightness + self.offset

    @property
    def least_variance(self) -> float:
        """A floor for the line, which may cross zero just below the darkest values."""
        return max(min(self.curve[1], default=self.sigma**2) / 2, 1e-3 * self.sigma**2)

    @property
    def has_few_photons(self) -> bool:
        """Whether this is white Poisson noise that is far from normal."""
        return not self.correlation and self.sigma**2 < _FEW_PHOTONS * self.gain**2

    def explains(self, other: "MeasuredNoise") -> bool:
        """Whether `other`, measured on part of the data, may be this same noise."""
        if self.is_clean or not other.sigma or len(self.taps) != len(other.taps):
            return False
        brightness, readings = np.array(other.curve)
        ours, line = self.variance(brightness).clip(self.least_variance), other.variance(brightness)

        def agrees(theirs: Array) -> bool:
            halves = np.array_split(theirs / ours, 2 if len(ours) >= 8 else 1)
            return all(_AGREEMENT[0] < np.median(half) < _AGREEMENT[1] for half in halves)

        gaps = np.abs(np.subtract(self.correlations, other.correlations))
        return bool(
            gaps.max() < _CORRELATION_AGREEMENT
            and (agrees(line) or agrees(readings))
            and line.sum() < ours.sum() * (_CLOSE + 4 * other.error)
        )

    def plainly_is_in(self, blocks: Blocks) -> bool:
        """Whether this is white noise that both the dark and the bright half of `blocks` show."""
        if self.is_clean or self.correlation or len(blocks) < 2 * _BLOCKS_IN_BIN:
            return False
        even = blocks.divided_by(self.variance(blocks.brightness).clip(self.least_variance))
        is_dark = blocks.brightness.argsort().argsort() < len(blocks) // 2
        return coarseness(even) < _LEAST_RISE and all(
            _AGREEMENT[0] < fine_variance(even[half]) < _CLOSE for half in (is_dark, ~is_dark)
        )

    def figures(self) -> dict[str, float]:
        """`sigma`, `gain`, `offset` and `correlation`."""
        return {name: getattr(self, name) for name in ("sigma", "gain", "offset", "correlation")}

    def __str__(self) -> str:
        kind = "Gaussian noise"
        if self.gain:
            kind = f"Poisson noise (gain {self.gain:.3g}, offset {self.offset:.3g})"
        spread = f"neighbour correlation {self.correlation:.2f}" if self.correlation else "white"
        if self.is_clean:
            return "no noise" + f", beyond a grain of sigma {self.sigma:.3g}" * (self.sigma > 0)
        return f"{kind}, sigma {self.sigma:.3g}, {spread}"


def measure(blocks: Blocks, may_correlate: bool = True) -> MeasuredNoise:
    """The noise in these blocks: first how it grows with brightness, then its level and colour."""
    white = (WHITE,) * len(blocks.shape)
    if not blocks.are_enough:
        return MeasuredNoise(0.0, 0.0, 0.0, white, is_clean=True)
    count = int(np.clip(len(blocks) // _BLOCKS_IN_BIN, 1, _MOST_BINS))
    every_bin = [blocks[part] for part in _by_brightness(blocks.brightness, count)]
    # Whole bins are left out, since leaving out single blocks would favour those with low noise.
    shares = np.array([each.clipped.mean() for each in every_bin])
    allowed = max(_CLIPPED_BIN, np.sort(shares)[:3].max())
    bins = [each for each, share in zip(every_bin, shares, strict=True) if share <= allowed]
    usable, brightness = Blocks.join(bins), np.array([each.brightness.mean() for each in bins])
    # What rounding to single precision leaves is not noise.
    if fine_variance(usable) <= 1e-13 * np.abs(brightness).max() ** 2:
        return MeasuredNoise(0.0, 0.0, 0.0, white, is_clean=True)

    gain, offset, variances = 0.0, 1.0, np.ones(len(bins))

    def expected(at: Array) -> Array:
        return (gain * at + offset).clip(variances.min() / 2)

    def refit(read: Callable[[list[Blocks]], list[Reading]]) -> Blocks:
        """Blocks are compared in units of the line so far, or the darker would seem the flatter."""
        nonlocal gain, offset, variances, brightness
        even = [each.divided_by(expected(each.brightness)) for each in bins] if gain else bins
        ratios, errors, brightness = np.array(read(even)).T
        variances = ratios.clip(1e-30) * (expected(brightness) if gain else 1)
        gain, offset = _line(brightness, variances, errors + _MODEL_ERROR)
        # The bins that are not clipped may hold only texture.
        others = [] if gain else _unclipped(compress(every_bin, shares > allowed), offset)
        return Blocks.join([usable.divided_by(expected(usable.brightness)), *others])

    levelled = refit(white_readings)
    levelled = refit(white_readings) if gain else levelled
    coloured = fit_correlation(levelled) if may_correlate else None
    if coloured:  # such noise is weak at the finest frequencies
        levelled = refit(partial(coloured_readings, taps=coloured[1]))
        (level, taps), error = fit_correlation(levelled) or (1.0, coloured[1]), _COLOURED_ERROR
    else:
        # Bright parts hold most of the noise, and where photons are few, flat blocks are no sample.
        levelled = levelled[expected(levelled.brightness) >= expected(brightness).mean() / 2]
        photons = expected(brightness).mean() / gain**2 if gain else np.inf
        (level, error), taps = white_level(levelled, photons), white
    gain, offset = gain * level, offset * level
    sigma = float(np.mean((gain * blocks.brightness + offset).clip(0))) ** 0.5
    curve = tuple(brightness.tolist()), tuple((variances * level).tolist())
    span = np.ptp(np.quantile(blocks.brightness, [0.001, 0.999]))
    allowed = _MOST_EXCESS_IF_CORRELATED if coloured else np.inf
    allowed = _MOST_EXCESS_IF_FAINT if sigma < _FAINT * span else allowed
    is_clean = bool(excess(levelled, taps) > allowed * level)
    error = hypot(error, _LEAST_ERROR, _CLIPPED_ERROR * np.mean(shares > _CLIPPED_BIN))
    return MeasuredNoise(sigma, gain, offset, taps, is_clean, curve, error)


def _unclipped(bins: Iterable[Blocks], variance: float) -> Iterator[Blocks]:
    """Those that are not clipped too much, in units of what is left of the noise's `variance`."""
    for each in bins:
        if (share := each.clipped.mean()) < _MOST_CLIPPED:
            # The first two moments of max(t + n, 0), where n is normal.
            t = NormalDist().inv_cdf(1 - share)
            mean = t * (1 - share) + NormalDist().pdf(t)
            left = t * mean + 1 - share - mean**2
            yield each.divided_by(np.full(len(each), variance * left))


def _by_brightness(brightness: Array, count: int) -> list[Array]:
    """Bins of equal size. The brightest is split further, since bright parts are often rare."""
    bins = np.array_split(np.argsort(brightness), count)
    while count > 1 and len(bins[-1]) >= 2 * _BLOCKS_IN_BIN and len(bins) < count + 3:
        bins += np.array_split(bins.pop(), 2)
    return bins


def _line(brightness: Array, variances: Array, errors: Array) -> tuple[float, float]:
    """The slope and the intercept; the slope is 0 unless the variance clearly rises."""
    constant = 0.0, float(np.median(variances))
    if len(variances) < 3 or np.ptp(brightness) == 0:
        return constant
    design = np.stack([(brightness - brightness[0]) / np.ptp(brightness), np.ones_like(errors)], 1)
    fitted, trust = variances, np.ones_like(errors)
    for _ in range(8):
        weights = trust / (errors * fitted)
        solver = np.linalg.pinv(design * weights[:, None])
        rise, darkest = solver @ (variances * weights)
        fitted = (design @ [rise, darkest]).clip(variances.min() / 2)
        # Texture raises a bin and saturation lowers it; either way it counts for less.
        trust = (1 + (np.log(variances / fitted) / (2 * errors)) ** 2) ** -0.5
    if rise < max((_LEAST_RISE - 1) * darkest, 3 * np.linalg.norm(solver[0])):
        return constant
    gain = rise / np.ptp(brightness)
    return float(gain), float(darkest - gain * brightness[0])
