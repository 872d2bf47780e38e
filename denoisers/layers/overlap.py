"""Restoring (batch, channels, *space) with a patch model, averaged over overlapping patches."""

from collections.abc import Callable, Sequence
from functools import reduce
from math import prod

import torch
from torch import Tensor

from denoisers.layers.conv import CircularConv
from denoisers.layers.layout import Patch
from denoisers.layers.networks import Affine
from denoisers.linalg.fft_length import fast_length


def reflection(inputs: Tensor, axis: int, start: int, length: int) -> Tensor:
    """`length` values from `start` on, of inputs that are mirrored without end at both edges."""
    period = torch.full((), 2 * inputs.shape[axis], device=inputs.device)  # ONNX needs a tensor
    index = torch.arange(start, start + length, device=inputs.device) % period
    return inputs.index_select(axis, torch.minimum(index, period - 1 - index))


def reflected(inputs: Tensor, patch: Patch, size: Sequence[int]) -> Tensor:
    """Inputs grown to `size`, beginning a patch less one step before their own first value."""
    for axis, (side, length) in enumerate(zip(patch[1:], size, strict=True), 2):
        inputs = reflection(inputs, axis, 1 - side, length)
    return inputs


def window(patch: Patch, like: Tensor) -> Tensor:
    """Weights over a patch that sum to one. Its middle sees most around it, and counts most."""
    tapers = (
        (torch.pi * (torch.arange(side, device=like.device).to(like.dtype) + 0.5) / side).sin() ** 2
        for side in patch[1:]
    )
    weights = reduce(lambda outer, inner: outer[..., None] * inner, tapers)
    return weights / weights.sum()


def patch_steps(patch: Patch) -> tuple[int, ...]:
    return tuple(max(1, side // 4) for side in patch[1:])


def average_patches(restore: Callable[[Tensor], Tensor], inputs: Tensor, patch: Patch) -> Tensor:
    """Any model of flat patches, moved in steps of a quarter of a patch."""
    sides, space = patch[1:], inputs.shape[2:]
    grown = reflected(inputs, patch, [n + 2 * k - 2 for n, k in zip(space, sides, strict=True)])
    # Where in a flattened input each value of each patch lies.
    places = torch.arange(grown[0].numel(), device=inputs.device).view(grown.shape[1:])
    for axis, (side, step) in enumerate(zip(sides, patch_steps(patch), strict=True), 1):
        places = places.unfold(axis, side, step)
    places = places.movedim(0, len(sides)).flatten(0, len(sides) - 1)
    weights, flat = window(patch, inputs).expand(patch).flatten(), grown.flatten(1)
    total, count = torch.zeros_like(flat), torch.zeros_like(flat[0])
    for part in places.split(max(4096 // len(flat), 1)):
        index = part.flatten()
        restored = restore(flat.index_select(1, index).view(-1, len(weights))) * weights
        total.index_add_(1, index, restored.view(len(flat), -1))
        count.index_add_(0, index, weights.repeat(len(part)))
    inner = [slice(side - 1, side - 1 + n) for n, side in zip(space, sides, strict=True)]
    return total.view_as(grown)[:, :, *inner] / count.view_as(grown[0])[:, *inner]


class SlidingAffine:
    """An affine map averaged over every position is one convolution, of twice the patch's size."""

    def __init__(self, affine: Affine, patch: Patch) -> None:
        channels, *sides = self.patch = patch
        weights = window(patch, affine.weight)
        weight = affine.weight.view(channels, weights.numel(), -1) * weights.view(-1, 1)
        size = [2 * side - 1 for side in sides]
        # The weight from one place in the patch to another adds to the tap at their offset.
        taps = torch.arange(prod(size), device=weight.device).view(size)
        places = taps[*map(slice, sides)].flatten()
        offsets = (places[-1] + places - places[:, None]).flatten()
        by_offset = weight.unflatten(2, (channels, -1)).transpose(1, 2).flatten(2)
        kernel = weight.new_zeros(channels, channels, prod(size)).index_add_(2, offsets, by_offset)
        self.convolve = CircularConv(kernel.unflatten(2, size))
        self.bias = (affine.bias.view(patch) * weights).sum(tuple(range(1, len(patch))), True)

    def __call__(self, inputs: Tensor) -> Tensor:
        space = inputs.shape[2:]
        size = [
            fast_length(length + 2 * side - 2)
            for length, side in zip(space, self.patch[1:], strict=True)
        ]
        filtered = self.convolve(reflected(inputs, self.patch, size))
        return filtered[:, :, *(slice(side) for side in space)] + self.bias
