"""Where patches lie in noisy frames. A scene's repeats share their places, so none can leak."""

from itertools import count, product

import numpy as np
import torch
from torch import Tensor

from denoisers.data.exposures import Exposures
from denoisers.data.splits import ENOUGH_PARTS, bands
from denoisers.data.stream import host_generator

Place = tuple[int, int, tuple[slice, ...]]  # which exposures, which of their frames, and where


def _scenes(exposures: list[Exposures]) -> list[list[int]]:
    fresh = count()
    return [each.scenes or [next(fresh) for _ in each.values] for each in exposures]


def grid(exposures: list[Exposures], space: tuple[int, ...], seed: int) -> list[Place]:
    """All patches of this size, shuffled, with the same patch of a scene's repeats together."""
    by_scene: dict[tuple[int, ...], list[Place]] = {}
    for at, (each, scenes) in enumerate(zip(exposures, _scenes(exposures), strict=True)):
        sides = zip(each.values.shape[2:], space, strict=True)
        starts = (range(size % side // 2, size - side + 1, side) for size, side in sides)
        for corner in product(*starts):
            where = tuple(slice(c, c + side) for c, side in zip(corner, space, strict=True))
            for frame, scene in enumerate(scenes):
                by_scene.setdefault((scene, *corner), []).append((at, frame, where))
    groups = list(by_scene.values())
    order = host_generator(seed, "split").permutation(len(groups))
    return [place for at in order for place in groups[at]]


def in_parts(exposures: list[Exposures], most: int, side: int) -> list[list[Exposures]]:
    """Up to `most` parts of whole scenes; with few scenes, of bands at least `side` wide."""
    scenes = _scenes(exposures)
    every = sorted({scene for own in scenes for scene in own})

    def showing(chosen: set[int]) -> list[Exposures]:
        frames = ([at for at, scene in enumerate(own) if scene in chosen] for own in scenes)
        return [each.part(these) for each, these in zip(exposures, frames, strict=True) if these]

    parts = [showing(set(these)) for these in np.array_split(every, min(most, len(every)))]
    if len(parts) >= ENOUGH_PARTS:
        return parts
    return [
        [each.part(list(range(len(each.values))), columns) for each in part]
        for part in parts
        for columns in bands(part[0].values.shape[-1], side)
    ]


def covered(exposures: list[Exposures], places: list[Place]) -> list[Tensor]:
    """For each of the exposures, which positions lie in one of `places`, or in a repeat of one."""
    scenes = _scenes(exposures)
    masks = {
        scene: torch.zeros_like(each.values[0, :1], dtype=torch.bool)
        for each, own in zip(exposures, scenes, strict=True)
        for scene in own
    }
    for at, frame, where in places:
        masks[scenes[at][frame]][:, *where] = True
    return [torch.stack([masks[scene] for scene in own]) for own in scenes]
