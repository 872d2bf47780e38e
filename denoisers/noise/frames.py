"""The noise of each frame and channel: the data's usual noise, unless it clearly differs."""

from dataclasses import replace
from itertools import pairwise
from math import prod

import numpy as np

from denoisers.noise.blocks import Array, Blocks, block_shape
from denoisers.noise.measurement import MeasuredNoise, measure
from denoisers.noise.texture import fine_variance

_LEAST_VALUES = 2**14  # smaller frames are measured together with their neighbours
_POOLED_BLOCKS, _FIRST_PARTS = 2**17, 12
_CLOSE = 0.25  # of the data's deviation
_SHARED_BY_CHANNELS = 0.2  # the least correlation that counts


def runs_of(shape: tuple[int, ...]) -> list[slice]:
    """The runs of (frames, channels, *space) in which each channel has a noise of its own."""
    count, _, *space = shape
    runs = max(count // -(-_LEAST_VALUES // prod(space)), 1)
    return [slice(run * count // runs, (run + 1) * count // runs) for run in range(runs)]


def own_noise(planes: Array, likely: MeasuredNoise | None = None) -> MeasuredNoise | None:
    """Of (planes, *space); None if there is too little of it to tell.

    Confirming a `likely` noise takes a tenth of the time of measuring one.
    """
    if planes.size < 2**10 or prod(block_shape(planes.shape[1:])) < 16:
        return None
    blocks = Blocks.of(planes, limits_of(planes))
    return likely if likely and likely.plainly_is_in(blocks) else measure(blocks)


def own_noises(parts: list[Array]) -> list[MeasuredNoise | None]:
    """That of each part. Of many, a few are measured first, since the rest are likely alike."""
    likely = None
    if len(parts) > 2 * _FIRST_PARTS:
        first = parts[:: len(parts) // _FIRST_PARTS]
        likely = usual_noise(first, list(map(own_noise, first)))
    return [own_noise(planes, likely) for planes in parts]


def settled(own: MeasuredNoise | None, usual: MeasuredNoise) -> MeasuredNoise:
    """The `usual` noise, which is known more exactly, wherever a part's `own` agrees with it."""
    return usual if own is None or own is usual or usual.explains(own) else own


def usual_noise(parts: list[Array], own: list[MeasuredNoise | None]) -> MeasuredNoise:
    """That of all noisy `parts` together; where they differ, that of the middle one."""
    noisy = [at for at, noise in enumerate(own) if noise is None or not noise.is_clean]
    chosen = [parts[at] for at in noisy] or parts
    shape = block_shape(tuple(np.min([part.shape[1:] for part in chosen], axis=0).tolist()))
    most = max(_POOLED_BLOCKS // len(chosen), 16)
    pooled = measure(Blocks.join([Blocks.of(p, limits_of(p), most, shape) for p in chosen]))
    known = sorted((n for n in own if n and not n.is_clean), key=lambda noise: noise.sigma)
    if 2 * sum(map(pooled.explains, known)) >= len(known) > 0:
        return pooled
    return known[len(known) // 2] if known else pooled if noisy else replace(pooled, is_clean=True)


def is_shared_by_channels(frames: Array) -> bool:
    """Whether the channels of (frames, channels, *space) have noise in common, as a camera's do."""
    for first, second in pairwise(frames.swapaxes(0, 1)):
        a, b, apart = (Blocks.of(each, most=2048) for each in (first, second, first - second))
        if a.are_enough and b.are_enough:
            ours, theirs = fine_variance(a), fine_variance(b)
            covariance = (ours + theirs - (fine_variance(apart) if len(apart) else 0)) / 2
            if covariance > _SHARED_BY_CHANNELS * (ours * theirs) ** 0.5:
                return True
    return False


def limits_of(planes: Array) -> tuple[float, float]:
    """The values at which the data is clipped: its extremes, where values pile up at them."""
    sample, limits = planes.ravel()[:: planes.size // 2**18 + 1], [-np.inf, np.inf]
    for side, extreme in enumerate((sample.min(), sample.max())):
        if (count := np.count_nonzero(at := sample == extreme)) < 8 or count == len(sample):
            continue
        others = sample[~at]
        beside = others.max() if side else others.min()
        # Where photons are few, zeros pile up too, but a whole photon from the next value.
        is_close = abs(beside - extreme) < _CLOSE * sample.std()
        if is_close and count > 2 * np.count_nonzero(others == beside):
            limits[side] = float(extreme)
    return limits[0], limits[1]
