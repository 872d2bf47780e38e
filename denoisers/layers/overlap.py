"""Restoring images (batch, channel, H, W) with a patch model, averaged over overlapping patches."""

from collections.abc import Callable, Sequence
from itertools import product

import torch
from scipy.fft import next_fast_len
from torch import Tensor
from torch.nn import functional

from denoisers.layers.conv import CircularConv
from denoisers.layers.networks import Affine

Patch = tuple[int, int, int]


def reflection(images: Tensor, axis: int, start: int, length: int) -> Tensor:
    """`length` pixels from `start` on, of images that are mirrored without end at both edges."""
    period = 2 * images.shape[axis]
    index = torch.arange(start, start + length, device=images.device) % period
    return images.index_select(axis, torch.minimum(index, period - 1 - index))


def _reflected(images: Tensor, patch: Patch, size: Sequence[int]) -> Tensor:
    """Images grown to `size`, beginning a patch less one pixel before their own first pixel."""
    return reflection(reflection(images, -2, 1 - patch[1], size[0]), -1, 1 - patch[2], size[1])


def _window(patch: Patch, like: Tensor) -> Tensor:
    """Weights (h, w) that sum to one. A patch's middle sees most around it, and counts most."""
    down, across = (
        (torch.pi * (torch.arange(side, device=like.device).to(like.dtype) + 0.5) / side).sin() ** 2
        for side in patch[1:]
    )
    return down.outer(across) / (down.sum() * across.sum())


def patch_steps(patch: Patch) -> tuple[int, ...]:
    return tuple(max(1, side // 4) for side in patch[1:])


def average_patches(restore: Callable[[Tensor], Tensor], images: Tensor, patch: Patch) -> Tensor:
    """Any model of flat patches, moved in steps of a quarter of a patch."""
    sides, (height, width) = patch[1:], images.shape[-2:]
    size = (height + 2 * sides[0] - 2, width + 2 * sides[1] - 2)
    steps = patch_steps(patch)
    columns = functional.unfold(_reflected(images, patch, size), sides, stride=steps)
    rows = columns.mT.flatten(0, 1)
    restored = torch.cat([restore(part) for part in rows.split(4096)]).view(columns.mT.shape).mT
    weights = _window(patch, images).expand(patch).reshape(1, -1, 1)
    total, count = (
        functional.fold(values, size, sides, stride=steps)[
            ..., sides[0] - 1 : sides[0] - 1 + height, sides[1] - 1 : sides[1] - 1 + width
        ]
        for values in (restored * weights, weights.expand(1, -1, restored.shape[2]))
    )
    return total / count


class SlidingAffine:
    """An affine map averaged over every position is one convolution, of twice the patch's size."""

    def __init__(self, affine: Affine, patch: Patch) -> None:
        channels, h, w = self.patch = patch
        window = _window(patch, affine.weight)
        weight = affine.weight.view(*patch, *patch) * window[..., None, None, None]
        kernel = weight.new_zeros(channels, channels, 2 * h - 1, 2 * w - 1)
        for row, column in product(range(h), range(w)):
            top, left = h - 1 - row, w - 1 - column
            kernel[..., top : top + h, left : left + w] += weight[:, row, column]
        self.convolve = CircularConv(kernel)
        self.bias = (affine.bias.view(patch) * window).sum((1, 2), keepdim=True)

    def __call__(self, images: Tensor) -> Tensor:
        height, width = images.shape[-2:]
        size = [
            next_fast_len(length + 2 * side - 2, real=True)
            for length, side in zip((height, width), self.patch[1:], strict=True)
        ]
        return self.convolve(_reflected(images, self.patch, size))[..., :height, :width] + self.bias
