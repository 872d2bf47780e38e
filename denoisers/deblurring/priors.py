"""Denoisers as deblurring calls them."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from denoisers.deblurring.cosines import shrink_cosines

# Takes (channels, *space), the deviation of its noise, and the number of the step.
Prior = Callable[[Tensor, float, int], Tensor]
Denoise = Callable[[Tensor, float], Tensor]

_COSINES_SHARE = 0.3
_SHIFTS = ((0, 0, 0), (1, 1, 1), (3, 2, 2), (2, 3, 1), (2, 0, 3), (3, 1, 0), (1, 2, 3), (0, 3, 2))


def trained_prior(denoise: Denoise, turns: bool, is_strong: bool) -> Prior:
    """A trained denoiser, which sees the scene shifted anew at each step so that its faults cancel.

    The data step leaves smooth noise, which a denoiser of white noise takes for signal. So
    `shrink_cosines` has a share in each step.

    Args:
        denoise: Takes (channels, *space) and the deviation of its noise.
        turns: Whether it may also be shown the scene flipped and transposed.
        is_strong: Whether it is a U-Net that sees all the axes. Others have the smaller share.
    """
    share = _COSINES_SHARE if is_strong else 1 - _COSINES_SHARE

    def prior(noisy: Tensor, sigma: float, step: int) -> Tensor:
        shifts = _SHIFTS[step % len(_SHIFTS)][: noisy.ndim - 1]
        flips = [axis for axis, bit in ((-1, 2), (-2, 4)) if turns and step & bit]
        swapped = (-1, -2 if turns and step & 1 else -1)
        padding = [end for shift in reversed(shifts) for end in (shift, 0)]
        shown = functional.pad(noisy[None], padding, "replicate")[0].flip(flips).swapaxes(*swapped)
        restored = denoise(shown, sigma).swapaxes(*swapped).flip(flips)
        restored = restored[:, *(slice(shift, None) for shift in shifts)]
        return restored.lerp(shrink_cosines(noisy, sigma, step), share)

    return prior
