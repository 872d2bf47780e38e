"""The correlation of neighbouring pixels' noise, from the spectrum of flat blocks.

The noise is taken to be white noise that has passed through five taps along each axis.
"""

from functools import cache, reduce

import numpy as np

from denoisers.noise.blocks import COARSE, Array, Blocks, cosines, flat, frequencies, radius

Taps = tuple[tuple[float, ...], ...]  # five for each axis, whose squares add up to 1
WHITE = (0.0, 0.0, 1.0, 0.0, 0.0)
# Less correlation than this cannot be told from texture. It takes more in a signal, which has no
# second axis to help, and where a typical block has this many times the detail of the noise.
_LEAST, _LEAST_IF_DOUBTFUL, _TEXTURED = 0.12, 0.3, 1.5
_GRAIN = 0.14  # in photographs, at fine frequencies over middle ones
_MODEL_ERROR = 0.05
_WEAK = 0.2  # frequencies with less than this share of the mean power hardly matter to a denoiser


def autocorrelation(taps: tuple[float, ...] | Array) -> Array:
    """Of noise that has passed through these taps, at distances from 0 to 4."""
    return np.correlate(taps, taps, "full")[4:]


@cache
def _power_by_lag(side: int) -> Array:
    """What a correlation at each distance adds to each cosine's variance."""
    waves, distance = cosines(side), np.abs(np.subtract.outer(range(side), range(side)))
    return np.stack([((waves @ (distance == lag)) * waves).sum(1) for lag in range(5)], 1)


def _spectrum(taps: Array, shape: tuple[int, ...]) -> Array:
    along = (_power_by_lag(n) @ autocorrelation(t) for n, t in zip(shape, taps, strict=True))
    return reduce(np.multiply.outer, along).ravel()


def _flat_spectrum(blocks: Blocks) -> tuple[Array, float]:
    """Each coefficient's variance in flat blocks, and its relative standard error.

    The even coefficients choose the blocks for the odd ones and the other way round, since those
    are uncorrelated whatever the noise's spectrum.
    """
    odd, spectrum, count = frequencies(blocks.shape).sum(0) % 2 == 1, np.ones(len(blocks.fine)), 0
    typical = np.median(blocks.power[:: len(blocks) // 512 + 1], axis=0).clip(1e-30)
    for measured in (odd, ~odd):
        choosing = ~measured / typical
        choosing[0] = 0
        chosen = flat(blocks.power @ choosing)
        spectrum[measured], count = blocks.power[chosen].mean(0)[measured], chosen.sum()
    return spectrum.clip(1e-30), float(2 / count) ** 0.5


def excess(blocks: Blocks, taps: Taps) -> float:
    """The detail in a typical block, as a multiple of what noise of variance 1 would give it."""
    used = radius(blocks.shape) > COARSE
    return float(np.median(blocks.power @ used) / (_spectrum(np.array(taps), blocks.shape) @ used))


def coloured_variance(blocks: Blocks, taps: Taps) -> tuple[float, float]:
    """The variance of noise with these taps, and the relative standard error of that."""
    (spectrum, error), used = _flat_spectrum(blocks), radius(blocks.shape) > COARSE
    expected = _spectrum(np.array(taps), blocks.shape)[used]
    spread = np.linalg.norm(expected) / expected.sum()
    return float(spectrum[used].sum() / expected.sum()), float(error * spread)


def grain(blocks: Blocks) -> float:
    """The share of `white_variance` that is the scene's own, judged by its coarser detail.

    It is only a percent or two, but an estimate of the error is a small difference of variances.
    """
    spectrum = _flat_spectrum(blocks)[0]
    middle = spectrum[~blocks.fine & (radius(blocks.shape) > COARSE)]
    left = middle.mean() / spectrum[blocks.fine].mean() - 1 if len(middle) else 0
    return _GRAIN * float(np.clip(left, 0, _TEXTURED - 1))


def fit_correlation(blocks: Blocks) -> tuple[float, Taps] | None:
    """The noise's variance and its taps, or None if it is white.

    The spectrum is fitted as the noise's plus what is left of the signal's, which falls as a power
    of the frequency.
    """
    shape, (spectrum, error) = blocks.shape, _flat_spectrum(blocks)
    radii = radius(shape)
    fine, middle = spectrum[blocks.fine], spectrum[~blocks.fine & (radii > COARSE)]
    if len(middle) == 0 or middle.mean() < fine.mean() * (1.15 + 3 * error / len(middle) ** 0.5):
        return None
    from scipy.optimize import least_squares

    level = spectrum[1:].mean()
    signal = (radii[1:].min() / radii[1:]) ** np.array([[2.0], [4.0]])

    def taps_of(values: Array) -> Array:
        taps = np.array([(far, near, 1, near, far) for near, far in values[3:].reshape(-1, 2)])
        return taps / np.linalg.norm(taps, axis=1, keepdims=True)

    def misfit(values: Array) -> Array:
        model = values[0] * _spectrum(taps_of(values), shape)[1:] + values[1:3] @ signal
        return np.log((model + _WEAK) / (spectrum[1:] / level + _WEAK))

    start, lowest = [0.5, 0.2, 0.2] + [0.3, 0.0] * len(shape), [1e-6, 0, 0] + [0, -0.3] * len(shape)
    highest = [np.inf] * 3 + [0.9, 0.6] * len(shape)
    found = least_squares(
        misfit, start, bounds=(lowest, highest), loss="soft_l1", f_scale=error + _MODEL_ERROR,
        ftol=1e-4,
    ).x  # fmt: skip
    taps = taps_of(found)
    variance, fitted = float(found[0] * level), tuple(map(tuple, taps.tolist()))
    is_doubtful = len(shape) == 1 or excess(blocks, fitted) > _TEXTURED * variance
    least = (_LEAST_IF_DOUBTFUL if is_doubtful else _LEAST) + error / 2
    return (variance, fitted) if max(autocorrelation(t)[1] for t in taps) > least else None
