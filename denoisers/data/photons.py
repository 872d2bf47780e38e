"""Drawing noise for pixels that hold only a few photons.

Normal noise will not do there. It leaves a pixel with no photon at exactly black, so a network
learns to keep such pixels black, and the longer it trains the more speckle it leaves. Dealing the
photons into two halves gives two independent frames, in either of which any pixel may be black.
"""

import numpy as np
from torch import Tensor

from denoisers.data.stream import Stream
from denoisers.restoring.levelling import local_mean

_DARKEST, _DEVIATIONS_APART = (0.001, 0.023), 1.1  # two quantiles, and their gap in normal noise
_OFF_WHOLE = 0.25  # of a photon


def black_variance(planes: Tensor) -> float:
    """That of the darkest values: the read noise's, or more if no pixel is without a photon."""
    return float(np.ptp(np.quantile(planes.numpy(), _DARKEST)) / _DEVIATIONS_APART) ** 2


def shot_and_read(variance: Tensor, most_read: float) -> tuple[Tensor, Tensor]:
    """Parts each value's `variance` (planes, *space) into two, neither of which is negative.

    Read noise takes a variance below zero at some places, and those nearby make up for it.
    """
    axes = variance.ndim - 1
    nearby = local_mean(variance, axes, 3).relu()
    read = nearby.clamp(max=most_read)
    shot = (variance - read).relu()
    return shot * ((nearby - read) / local_mean(shot, axes, 3).clamp(min=1e-30)).clamp(max=1), read


def split_photons(count: Tensor, stream: Stream) -> Tensor:
    """Noise n, in photons, with mean 0 and variance `count`.

    For whole counts, `count` + n and `count` − n are twice two random halves. Other counts come
    from a detector whose pulses vary, so what is added varies too and does not betray the count.
    """
    pulses = count.round().clamp(min=1)
    spread = ((count - pulses).abs() / _OFF_WHOLE).clamp(max=1)
    own, added = count / pulses, 1 + spread * (2 * stream.uniform(*count.shape) - 1)
    worth = (own + added).clamp(min=1e-30)
    return worth * stream.binomial(pulses, own / worth) - count
