"""The correlation of neighbouring pixels' noise, from the spectrum of flat blocks.

The noise is taken to be white noise that has passed through five taps along each axis.
"""

from functools import cache, reduce

import numpy as np

from denoisers.noise.blocks import COARSE, Array, Blocks, cosines, radius
from denoisers.noise.texture import FlatSpectrum, Reading, roughness

Taps = tuple[tuple[float, ...], ...]  # five for each axis, whose squares add up to 1
WHITE = (0.0, 0.0, 1.0, 0.0, 0.0)
# Less correlation than this cannot be told from texture. It takes more in a signal, which has no
# second axis to help, and where a typical block has this many times the detail of the noise.
_LEAST, _LEAST_IF_DOUBTFUL, _TEXTURED = 0.12, 0.3, 1.5
_MOST = 0.82  # what is smoother than this is taken for the scene
_MODEL_ERROR = 0.05
_MOST_TEXTURE = 0.4  # that flat blocks can hold, as a share of what the others have in excess
_WEAK = 0.2  # frequencies with less than this share of the mean power hardly matter to a denoiser


def autocorrelation(taps: tuple[float, ...] | Array) -> Array:
    """Of noise that has passed through these taps, at distances from 0 to 4."""
    return np.correlate(taps, taps, "full")[4:]


def noise_spectrum(taps: Taps, size: list[int]) -> Array:
    """The power of unit noise with these taps, on the grid of `rfftn`."""
    angles = (2 * np.pi * np.outer(np.fft.fftfreq(n), range(len(WHITE))) for n in size)
    along = (np.abs(np.exp(1j * a) @ t) ** 2 for a, t in zip(angles, taps, strict=True))
    return reduce(np.multiply.outer, along)[..., : size[-1] // 2 + 1]


@cache
def _power_by_lag(side: int) -> Array:
    """What a correlation at each distance adds to each cosine's variance."""
    waves, distance = cosines(side), np.abs(np.subtract.outer(range(side), range(side)))
    return np.stack([((waves @ (distance == lag)) * waves).sum(1) for lag in range(5)], 1)


def _spectrum(taps: Array, shape: tuple[int, ...]) -> Array:
    along = (_power_by_lag(n) @ autocorrelation(t) for n, t in zip(shape, taps, strict=True))
    return reduce(np.multiply.outer, along).ravel()


def excess(blocks: Blocks, taps: Taps) -> float:
    """The detail in a typical block, as a multiple of what noise of variance 1 would give it."""
    used = radius(blocks.shape) > COARSE
    return float(np.median(blocks.power @ used) / (_spectrum(np.array(taps), blocks.shape) @ used))


def coloured_readings(bins: list[Blocks], taps: Taps) -> list[Reading]:
    """As `white_readings`, for noise with these taps. Only the coarsest band shows roughness."""
    expected, radii = _spectrum(np.array(taps), bins[0].shape), radius(bins[0].shape)
    used, spectra = radii > COARSE, list(map(FlatSpectrum.of, bins))
    variances, coarse = (
        np.array([each.power @ band for each in spectra]) / max(expected @ band, 1e-30)
        for band in (used, ~used & (radii > 0))
    )
    texture = roughness(coarse.clip(1e-30) / variances)
    spread = np.linalg.norm(expected[used]) / expected[used].sum()
    errors = spread * np.array([each.error for each in spectra]) + np.log(texture) / 2
    return list(map(Reading, variances / texture, errors, (b.brightness.mean() for b in bins)))


def fit_correlation(blocks: Blocks) -> tuple[float, Taps] | None:
    """The noise's variance and its taps, or None if it is white.

    The spectrum is fitted as the noise's plus what is left of the texture's, and of smooth slopes.
    """
    shape, (spectrum, error, texture) = blocks.shape, FlatSpectrum.of(blocks)
    radii = radius(shape)
    fine, middle = spectrum[blocks.fine], spectrum[~blocks.fine & (radii > COARSE)]
    if len(middle) == 0 or middle.mean() < fine.mean() * (1.15 + 3 * error / len(middle) ** 0.5):
        return None
    from scipy.optimize import least_squares

    level = spectrum[1:].mean()
    signal, most = (radii[1:].min() / radii[1:]) ** np.array([[2.0], [4.0]]), np.inf
    if len(shape) > 1:  # a signal is often as rough everywhere, so its blocks show no excess
        signal[0], most = texture[1:] / level, _MOST_TEXTURE

    def taps_of(values: Array) -> Array:
        taps = np.array([(far, near, 1, near, far) for near, far in values[3:].reshape(-1, 2)])
        return taps / np.linalg.norm(taps, axis=1, keepdims=True)

    def misfit(values: Array) -> Array:
        model = values[0] * _spectrum(taps_of(values), shape)[1:] + values[1:3] @ signal
        return np.log((model + _WEAK) / (spectrum[1:] / level + _WEAK))

    start = [0.5, 0.2 / max(signal[0].max(), 1), 0.2] + [0.3, 0.0] * len(shape)
    lowest = [1e-6, 0, 0] + [0, -0.3] * len(shape)
    highest = [np.inf, most, np.inf] + [0.9, 0.6] * len(shape)
    found = least_squares(
        misfit, start, bounds=(lowest, highest), loss="soft_l1", f_scale=error + _MODEL_ERROR,
        ftol=1e-4,
    ).x  # fmt: skip
    taps = taps_of(found)
    variance, fitted = float(found[0] * level), tuple(map(tuple, taps.tolist()))
    is_doubtful = len(shape) == 1 or excess(blocks, fitted) > _TEXTURED * variance
    least = (_LEAST_IF_DOUBTFUL if is_doubtful else _LEAST) + error / 2
    correlation = max(autocorrelation(each)[1] for each in taps)
    return (variance, fitted) if least < correlation < _MOST else None
