"""The prior that needs no training: shrinking the cosine coefficients of small blocks."""

from functools import reduce
from itertools import product as combinations
from math import prod

import numpy as np
from torch import Tensor
from torch.nn import functional

from denoisers.linalg.gram import product
from denoisers.linalg.memory import chunk_length
from denoisers.noise.blocks import cosines, frequencies

# By the number of spatial axes: the sides of the blocks, which take turns; the grids at each step;
# and the ratio whose powers spread those grids' corners evenly.
_BLOCKS = {1: ((32, 8), 8, 1.618034), 2: ((8, 4), 6, 1.324718), 3: ((4,), 3, 1.220744)}
_THRESHOLD, _TILT = 2.04, 0.2  # in deviations, times this power of the frequency


def shrink_cosines(noisy: Tensor, sigma: float, step: int) -> Tensor:
    """Shrinks (channels, *space) by the garrote, on a few shifted grids of blocks."""
    channels, *space = noisy.shape
    axes, (sides, grids, ratio) = len(space), _BLOCKS[len(space)]
    side = sides[step % len(sides)]
    counts = [(n + 3 * side - 2) // side for n in space]
    ends = [(side - 1, (count - 1) * side - n + 1) for n, count in zip(space, counts, strict=True)]
    padded = functional.pad(noisy[None], [e for pair in ends[::-1] for e in pair], "replicate")[0]
    # As (*place in a block, channel, *block), a shifted grid is a few long runs of memory.
    split = padded.view(channels, *(size for count in counts for size in (count, side)))
    inner = list(range(2, 2 * axes + 1, 2))
    places = split.movedim(inner, list(range(axes))).contiguous()
    del padded, split

    radius = np.linalg.norm(frequencies((side,) * axes), axis=0)[1:, None] / side
    thresholds = _THRESHOLD * sigma * radius**_TILT
    waves = reduce(np.kron, [cosines(side)] * axes)[1:]  # a block's mean is kept
    analysis, synthesis = (
        noisy.new_tensor(waves * scale) for scale in (1 / thresholds, thresholds)
    )
    shrunk = places.clone()
    length = chunk_length(2 * places.numel() // counts[0], noisy.device)
    for start, grid in combinations(range(0, counts[0] - 1, length), range(grids)):
        corner = [
            int((step * grids + grid) / ratio**axis % 1 * side) for axis in range(1, axes + 1)
        ]
        sizes = [min(length, counts[0] - 1 - start), *(count - 1 for count in counts[1:])]
        runs = _runs(corner, side, [start] + [0] * (axes - 1), sizes)
        blocks = noisy.new_empty(*[side] * axes, channels, *sizes)
        for in_block, in_places in runs:
            blocks[in_block] = places[in_places]
        coefficients = product(analysis, blocks.view(side**axes, channels * prod(sizes)))
        removed = coefficients.div_(coefficients.square().clamp_(min=1))
        noise = product(synthesis.T.contiguous(), removed).view(blocks.shape)
        for in_block, in_places in runs:
            shrunk[in_places].sub_(noise[in_block], alpha=1 / grids)
    whole = shrunk.movedim(list(range(axes)), inner).reshape(channels, *(c * side for c in counts))
    return whole[:, *(slice(side - 1, side - 1 + n) for n in space)]


def _runs(
    corner: list[int], side: int, starts: list[int], sizes: list[int]
) -> list[tuple[tuple[slice, ...], tuple[slice, ...]]]:
    """Where each piece of the blocks at `corner` lies: within them, and on the unshifted grid."""
    along = [
        [
            (slice(side - shift), slice(shift, side), slice(start, start + size)),
            (slice(side - shift, side), slice(shift), slice(start + 1, start + size + 1)),
        ][: 1 + bool(shift)]
        for shift, start, size in zip(corner, starts, sizes, strict=True)
    ]
    pieces = (zip(*piece, strict=True) for piece in combinations(*along))
    return [(within, (*places, slice(None), *blocks)) for within, places, blocks in pieces]
