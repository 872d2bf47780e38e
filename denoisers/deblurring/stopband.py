"""Poisson noise, measured at every pixel where a PSF leaves nothing else at the finest scale."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from denoisers.noise.blocks import Array
from denoisers.noise.correlation import WHITE
from denoisers.noise.measurement import MeasuredNoise

_DIFFERENCE = np.array([1, -4, 6, -4, 1]) / 70**0.5  # it keeps the variance of white noise
_STOPPED = 1e-6  # the most of a scene's power that may pass both the PSF and the differences
_MOST_VALUES, _LEAST_RISE, _OUTLIER = 2**18, 1.3, 30


def _filtered(values: Array, taps: Array) -> Array:
    """By five symmetric taps along every axis, wherever they fit."""
    outer, inner, middle = taps[:3].tolist()
    for axis in range(values.ndim):
        a, b, c, d, e = np.moveaxis(sliding_window_view(values, 5, axis), -1, 0)
        values = outer * (a + e) + inner * (b + d) + middle * c
    return values


def poisson_noise(planes: Array, psf: Array, highest: float) -> MeasuredNoise | None:
    """The white noise of (planes, *space), if it can be seen alone and it grows with brightness.

    Flat blocks miss this in a sparse scene, where nothing bright is flat. Values at `highest` are
    clipped, and are left out.
    """
    axes, space = psf.ndim, planes.shape[1:]
    if min(space) < 10 or np.sum(_filtered(np.pad(psf, 4), _DIFFERENCE) ** 2) > _STOPPED:
        return None
    side = round(_MOST_VALUES ** (1 / axes))
    plane, *peak = np.unravel_index(planes.argmax(), planes.shape)
    starts = (max(min(at - side // 2, n - side), 0) for at, n in zip(peak, space, strict=True))
    part = planes[plane][tuple(slice(start, start + side) for start in starts)]
    # In units of its own span, single precision is enough.
    lowest, unit = float(part.min()), float(np.ptp(part)) or 1.0
    scaled = ((part - lowest) / unit).astype(np.float32)
    squares = _filtered(scaled, _DIFFERENCE).ravel() ** 2
    brightness = _filtered(scaled, _DIFFERENCE**2).ravel()  # as the differences' variance sees it
    if part.max() >= highest:
        usable = (ndimage.maximum_filter(part, 5) < highest)[(slice(2, -2),) * axes].ravel()
        squares, brightness = squares[usable], brightness[usable]
    if squares.size < 1000 or not squares.any() or not np.ptp(brightness):
        return None

    darkest = float(np.quantile(brightness[:: len(brightness) // 2**15 | 1], 0.01))
    light, typical = brightness - darkest, float(squares.mean())
    deviation, expected = float(light.std()), np.full_like(squares, typical)
    design = np.stack([light / deviation, np.ones_like(light)])
    for _ in range(4):  # a square's own variance is twice its mean's square
        weighted = design * (typical / expected) ** 2
        covariance = np.linalg.inv((weighted @ design.T).astype(float))
        tamed = np.minimum(squares, _OUTLIER * expected + typical)
        slope, least = (covariance @ (weighted @ tamed)).tolist()
        expected = (slope * design[0] + least).clip(typical / 10)
    gain, least = slope / deviation, max(least, 0.0)
    # Neighbouring differences are much alike, so there are far fewer independent ones.
    error = typical * np.sqrt(2 * 3**axes * covariance[0, 0])
    if slope < 3 * error or gain * light.max() < (_LEAST_RISE - 1) * least:
        return None
    gain, darkest = gain * unit, lowest + darkest * unit
    least, typical = least * unit**2, typical * unit**2
    offset = least - gain * darkest
    sigma = max(gain * float(planes.mean()) + offset, least, typical / 100) ** 0.5
    return MeasuredNoise(sigma, gain, offset, (WHITE,) * axes, curve=((darkest,), (least,)))
