"""Varying clean crops, before noise is added, beyond what turning them does."""

from math import log2

from torch import Tensor
from torch.nn import functional

from denoisers.data.stream import Stream

_HIGH_SHARE, _HIGHEST_CONTRAST = 0.04, 16.0  # of the crops that stand for nearly clean inputs
_ONE_SMALL_IMAGE, _ENOUGH_VALUES = 2**15, 2**20
_EDGE_SHARPNESS = 20


def scarcity(values: int) -> float:
    """1 for a single small image, falling smoothly to 0 where there is enough data."""
    return min(max(log2(_ENOUGH_VALUES / values) / log2(_ENOUGH_VALUES / _ONE_SMALL_IMAGE), 0), 1)


def vary_contrast(x: Tensor, stream: Stream) -> Tensor:
    """Scales each crop of a batch. Under one level of noise, that stands for many levels."""
    usual, rare, high = stream.uniform(3, len(x), *[1] * (x.ndim - 1))
    return x * 2 ** (2 * usual - 1) * _HIGHEST_CONTRAST ** (high * (rare < _HIGH_SHARE))


def collage(x: Tensor, share: float, step: float, stream: Stream) -> Tensor:
    """Lets another crop cover part of a `share` of images.

    That makes new edges, about `step` high, from data that holds too few of its own.
    """
    each = (len(x), 1, 1, 1)
    covered, x = stream.uniform(*each) < share, x - x.mean((2, 3), keepdim=True)
    smooth = functional.interpolate(stream.normal(len(x), 1, 3, 3), x.shape[2:], mode="bicubic")
    mask = (_EDGE_SHARPNESS * smooth).sigmoid()
    return x.lerp(x.roll(1, 0) + step * stream.normal(*each), mask * covered)
