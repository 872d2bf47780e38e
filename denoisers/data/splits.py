"""Holding frames out, so that they share nothing with the rest."""

import numpy as np

from denoisers.data.catalogue import Frames
from denoisers.errors import UserError
from denoisers.layers.layout import Patch

ENOUGH_PARTS = 4


def split(
    frames: Frames, fraction: float, patch: Patch, rng: np.random.Generator
) -> tuple[Frames, Frames]:
    """Training and test frames: by file; within one file by array, by frame, or by region."""

    def held_out(count: int) -> int:
        return min(max(round(fraction * count), 1), count - 1)

    for unit in ("file", "entry"):
        if len(units := np.unique(frames[unit])) > 1:
            is_test = np.isin(frames[unit], rng.permutation(units)[: held_out(len(units))])
            return frames[~is_test], frames[is_test]
    if len(frames) > 1:
        # Neighbouring frames of a stack resemble each other, so they are kept together.
        order = rng.permutation(len(frames)) if len(patch) == 2 else np.arange(len(frames))[::-1]
        is_test = order < held_out(len(frames))
        return frames[~is_test], frames[is_test]
    width, side = int(frames["right"][0]), patch[-1]
    if width < 2 * side:
        raise UserError(
            f"`patch`={side} leaves no room to split the only image or signal, {width} wide"
        )
    train, test = frames.copy(), frames.copy()
    train["right"] = test["left"] = width - min(max(held_out(width), side), width - side)
    return train, test


def dealt(frames: Frames, most: int, side: int, rng: np.random.Generator) -> list[Frames]:
    """Up to `most` parts: of whole files; with few, of whole frames; with few, of bands."""
    if len(files := rng.permutation(np.unique(frames["file"]))) >= ENOUGH_PARTS:
        chosen = np.array_split(files, min(most, len(files)))
        return [frames[np.isin(frames["file"], these)] for these in chosen]
    whole = np.unique(frames[["file", "entry", "index"]], return_inverse=True)
    joined = frames[np.unique(whole[1], return_index=True)[1]]  # `split` may have cut one in two
    joined["left"] = 0
    np.maximum.at(joined["right"], whole[1], frames["right"])
    if len(joined) >= ENOUGH_PARTS:
        return np.array_split(joined, min(most, len(joined)))
    parts = []
    for frame in np.split(joined, len(joined)):
        for columns in bands(int(frame["right"][0]), side):
            parts.append(band := frame.copy())
            band["left"], band["right"] = columns.start, columns.stop
    return parts


def bands(width: int, side: int) -> list[slice]:
    """A frame's last axis in a few parts, each at least `side` wide."""
    count = min(width // side, 2 * ENOUGH_PARTS)
    return [slice(at * width // count, (at + 1) * width // count) for at in range(count)]
