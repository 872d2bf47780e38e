"""The noise of some data: its variance at each brightness, and its correlation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from denoisers.noise.blocks import Array, Blocks
from denoisers.noise.correlation import (
    WHITE,
    Taps,
    autocorrelation,
    coloured_variance,
    excess,
    fit_correlation,
    grain,
)

_MOST_BINS, _BLOCKS_IN_BIN = 24, 48
_CLIPPED_BIN = 0.02  # this share of clipped values lowers a variance by 4%
_MILDLY_CLIPPED = 0.2
CLIPPING_POWER = (
    1.6  # a normal value keeps the unclipped share of its variance, to about this power
)
_MODEL_ERROR = 0.04
_SMOOTH = 1.1  # bins of pure noise differ this much in their coarseness
_LEAST_RISE = 1.3  # of the variance from dark to bright; texture alone can give less
# A clean picture's flattest parts have a grain too, but it is faint and explains little of the
# rest. These bounds were chosen on 60 photographs, with and without noise.
_FAINT = 0.018  # of the span
_MOST_EXCESS_IF_FAINT, _MOST_EXCESS_IF_CORRELATED = 1.25, 2.3
_AGREEMENT, _CORRELATION_AGREEMENT = (0.9, 1.25), 0.15  # texture can only raise a variance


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

    def explains(self, other: "MeasuredNoise") -> bool:
        """Whether `other`, measured on part of the data, may be this same noise."""
        if self.is_clean or not other.sigma or len(self.taps) != len(other.taps):
            return False
        brightness, variances = np.array(other.curve)
        ratios = variances / self.variance(brightness).clip(self.least_variance)
        halves = np.array_split(ratios, 2 if len(ratios) >= 8 else 1)
        gaps = np.abs(np.subtract(self.correlations, other.correlations))
        return bool(gaps.max() < _CORRELATION_AGREEMENT) and all(
            _AGREEMENT[0] < np.median(half) < _AGREEMENT[1] for half in halves
        )

    def plainly_is_in(self, blocks: Blocks) -> bool:
        """Whether this is white noise that both the dark and the bright half of `blocks` show."""
        if self.is_clean or self.correlation or len(blocks) < 2 * _BLOCKS_IN_BIN:
            return False
        even = blocks.divided_by(self.variance(blocks.brightness).clip(self.least_variance))
        is_dark = blocks.brightness.argsort().argsort() < len(blocks) // 2
        return even.coarseness() < _LEAST_RISE and all(
            _AGREEMENT[0] < even[half].white_variance()[0] < _AGREEMENT[1]
            for half in (is_dark, ~is_dark)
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
    if usable.white_variance()[0] <= 1e-13 * np.abs(brightness).max() ** 2:
        return MeasuredNoise(0.0, 0.0, 0.0, white, is_clean=True)

    gain, offset, variances = 0.0, 1.0, np.ones(len(bins))

    def expected(at: Array) -> Array:
        return (gain * at + offset).clip(variances.min() / 2)

    def refit(variance_of: Callable[[Blocks], tuple[float, float]]) -> Blocks:
        """Blocks are compared in units of the line so far, or the darker would seem the flatter."""
        nonlocal gain, offset, variances
        even = [each.divided_by(expected(each.brightness)) for each in bins] if gain else bins
        ratios, errors = np.array(list(map(variance_of, even))).clip(1e-30).T
        texture = _texture(even) if variance_of is Blocks.white_variance else np.ones(len(bins))
        variances = ratios * (expected(brightness) if gain else 1) / texture
        gain, offset = _line(brightness, variances, errors + _MODEL_ERROR + np.log(texture) / 2)
        return usable.divided_by(expected(usable.brightness))

    levelled = refit(Blocks.white_variance)
    levelled = refit(Blocks.white_variance) if gain else levelled
    coloured = fit_correlation(levelled) if may_correlate else None
    if coloured:  # such noise is weak at the finest frequencies
        levelled = refit(partial(coloured_variance, taps=coloured[1]))
        coloured = fit_correlation(levelled) or (1.0, coloured[1])
    if not gain and len(bins) < len(every_bin):  # the unclipped bins may hold only texture
        levelled = Blocks.join([levelled, *_unclipped(every_bin, shares > allowed, offset)])
    if gain and not coloured:
        # Bright parts hold most of the noise, and where photons are few, flat blocks are no sample.
        levelled = levelled[expected(levelled.brightness) >= expected(brightness).mean() / 2]
    level, taps = coloured or (levelled.white_variance()[0] * (1 - grain(levelled)), white)
    gain, offset = gain * level, offset * level
    sigma = float(np.mean((gain * blocks.brightness + offset).clip(0))) ** 0.5
    curve = tuple(brightness.tolist()), tuple((variances * level).tolist())
    span = np.ptp(np.quantile(blocks.brightness, [0.001, 0.999]))
    allowed = _MOST_EXCESS_IF_CORRELATED if coloured else np.inf
    allowed = _MOST_EXCESS_IF_FAINT if sigma < _FAINT * span else allowed
    is_clean = bool(excess(levelled, taps) > allowed * level)
    return MeasuredNoise(sigma, gain, offset, taps, is_clean, curve)


def _texture(bins: list[Blocks]) -> Array:
    """About how many times texture raises each bin's variance, beyond the smoothest bins'.

    Without this, a picture whose bright parts are rough would seem to have Poisson noise.
    """
    coarseness = np.array([each.coarseness() for each in bins])
    return (coarseness / (_SMOOTH * np.sort(coarseness)[len(bins) // 8])).clip(1)


def _unclipped(bins: list[Blocks], which: Array, variance: float) -> Iterator[Blocks]:
    """Those of `which` bins that are mildly clipped, in units of the `variance` that is left."""
    for each in compress(bins, which):
        if (share := np.median(each.clipped)) < _MILDLY_CLIPPED:
            yield each.divided_by(np.full(len(each), variance * (1 - share) ** CLIPPING_POWER))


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
