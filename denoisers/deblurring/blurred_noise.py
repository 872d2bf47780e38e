"""The noise in blurred data, told from blurred texture by what the PSF lets through."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
from scipy import fft

from denoisers.deblurring.stopband import poisson_noise
from denoisers.errors import UserError
from denoisers.noise.blocks import Array, Blocks
from denoisers.noise.correlation import WHITE, Taps, noise_spectrum
from denoisers.noise.frames import limits_of
from denoisers.noise.measurement import MeasuredNoise, measure

_WINDOWS = {1: 4096, 2: 160, 3: 40}  # the side of the part whose spectrum is fitted
_SLOPES = (1, 2, 3, 4)  # the scene's spectrum is a sum of these falling powers of the frequency
_FITTED_FREQUENCIES, _FIT_STEPS = 4096, 60
_WIDTHS = (0.42, 0.5, 0.56, 0.63, 0.7, 0.8, 0.9)
_CLEARLY_LESS, _CLEARLY_BETTER = 0.75, 0.015  # for a share of the variance, and for a loss
_GAP = 0.01  # where the PSF passes less than this share of the power, the noise shows its colour


def white_noise(sigma: float, axes: int) -> MeasuredNoise:
    """Gaussian noise of this deviation, in data with so many spatial axes."""
    return MeasuredNoise(sigma, 0.0, sigma**2, (WHITE,) * axes)


def measure_noise(planes: Array, psf: Array) -> MeasuredNoise:
    """The noise in (planes, *space), which `psf` has blurred.

    Flat blocks give its level and its gain. But blurred texture passes there for more noise, and
    for correlated noise, so the spectrum has the last word on both.
    """
    blocks = Blocks.of(planes, limits := limits_of(planes), most=2**12)
    if not blocks.are_enough:
        raise UserError("the input is too small or too flat to measure its noise; give `sigma`")
    if not (seeming := measure(blocks)).sigma:
        return seeming
    noise = measure(blocks, may_correlate=False) if seeming.correlation else seeming
    poisson = poisson_noise(planes, psf, limits[1])
    if poisson and not seeming.correlation:
        return poisson
    spectrum, taps = _Spectrum(planes, psf, noise), noise.taps
    white_loss, share = spectrum.fit(taps)
    share = share if share < _CLEARLY_LESS else 1.0
    if seeming.correlation and spectrum.passed < _GAP:
        loss, coloured_share, colour = min((*spectrum.fit(c), c) for c in _colours(seeming))
        if loss < white_loss - _CLEARLY_BETTER:
            share, taps = coloured_share, colour
    if taps == noise.taps and poisson:
        return poisson
    curve = noise.curve[0], tuple(share * variance for variance in noise.curve[1])
    gain, offset = share * noise.gain, share * noise.offset
    return MeasuredNoise(share**0.5 * noise.sigma, gain, offset, taps, curve=curve)


def _colours(seeming: MeasuredNoise) -> Iterator[Taps]:
    """The taps that the blocks found; then bells of some widths, on the axes that had any."""
    yield seeming.taps
    for width in _WIDTHS:
        bell = np.exp(-((np.arange(-2, 3) / width) ** 2) / 2)
        taps = tuple((bell / np.linalg.norm(bell)).tolist())
        yield tuple(taps if c > seeming.correlation / 3 else WHITE for c in seeming.correlations)


class _Spectrum:
    """The periodogram of the data's centre, and the shapes that a blurred scene's may take."""

    def __init__(self, planes: Array, psf: Array, noise: MeasuredNoise) -> None:
        space, axes = planes.shape[1:], tuple(range(-psf.ndim, 0))
        sides = zip(space, psf.shape, strict=True)
        self.size = [min(n, max(_WINDOWS[psf.ndim], k)) for n, k in sides]
        middle = (slice((n - m) // 2, (n + m) // 2) for n, m in zip(space, self.size, strict=True))
        part = planes[:64, *middle].astype(float)
        window = reduce(np.multiply.outer, (np.hanning(n + 2)[1:-1] for n in self.size))
        weights = window**2 / np.sum(window**2)
        centred = part - part.mean(axes, keepdims=True)
        self.power = self._power(centred * weights**0.5).mean(0)
        variance = noise.variance(part.mean(0)).clip(noise.least_variance)
        self.variance, passed = np.sum(variance * weights), self._power(psf)
        self.passed = np.quantile(passed, 1 / 8)  # at most, by the weakest eighth of frequencies

        squares = reduce(np.add.outer, (fft.fftfreq(n) ** 2 for n in self.size))
        self.radius = np.sqrt(squares[..., : self.size[-1] // 2 + 1]).clip(1 / max(self.size))
        scenes = np.stack([passed / self.radius**slope for slope in _SLOPES])
        # The window smears the spectrum, which fills the PSF's narrow gaps.
        smear = fft.irfftn(self._power(weights**0.5), self.size)
        self.scenes = fft.rfftn(fft.irfftn(scenes, self.size) * smear, self.size).real.clip(1e-30)

    def _power(self, values: Array) -> Array:
        return np.abs(fft.rfftn(values, self.size)) ** 2

    def fit(self, taps: Taps) -> tuple[float, float]:
        """Whittle's loss with noise of this colour, and the share of its variance that is there."""
        floor = self.variance * noise_spectrum(taps, self.size).clip(1e-6)
        used = np.flatnonzero(self.radius > 3 / max(self.size))
        used = np.random.default_rng(0).permutation(used)[:_FITTED_FREQUENCIES]
        shapes = np.concatenate([floor[None], self.scenes]).reshape(-1, floor.size)[:, used]
        power = self.power.ravel()[used]
        if not power.any():
            return 0.0, 1.0
        amounts = np.append(1.0, power.sum() / shapes[1:].sum(1) / len(_SLOPES))
        for _ in range(_FIT_STEPS):  # the multiplicative update of the Itakura-Saito divergence
            expected = amounts @ shapes
            amounts *= shapes @ (power / expected**2) / (shapes @ (1 / expected))
        expected = amounts @ shapes
        # The fitted amount may err low, which does far more harm. What is seen cannot.
        quietest = np.argsort(expected / shapes[0])[: len(used) // 8 + 1]
        share = power[quietest].sum() / shapes[0, quietest].sum()
        return float(np.mean(np.log(expected) + power / expected)), float(share)
