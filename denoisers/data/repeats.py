"""Finding repeated exposures of one scene among neighbouring frames."""

from dataclasses import dataclass

import torch
from torch import Tensor

from denoisers.restoring.levelling import local_mean

_RADII = {1: 16, 2: 4, 3: 2}  # of the average in which two frames are compared
_MOST_PARTNERS = 4
# Two frames show one scene if they differ by no more than this many times what noise explains,
# plus this share of the scene's own variance.
_NOISE_MARGIN, _SCENE_SHARE = 2.0, 0.02


@dataclass(frozen=True)
class Repeat:
    """Another view of a frame: the mean of other exposures of its `scene`.

    `own_share` is the share of its squared distance to the frame that is the frame's own noise.
    """

    scene: int
    values: Tensor
    own_share: float


def _gain(smooth_other: Tensor, smooth: Tensor) -> Tensor:
    """What brings the other frame to this one's contrast, since lamps flicker and dyes bleach."""
    space = tuple(range(1, smooth.ndim))
    ours, theirs = (each.std(space, keepdim=True) for each in (smooth, smooth_other))
    return (ours / theirs.clamp(min=1e-30)).clamp(0.5, 2)


def _matched(other: Tensor, frame: Tensor, gain: Tensor) -> Tensor:
    space = tuple(range(1, frame.ndim))
    mean, other_mean = (each.mean(space, keepdim=True) for each in (frame, other))
    return mean + gain * (other - other_mean)


def find_repeats(frames: list[Tensor], spreads: list[float]) -> list[Repeat | None]:
    """For each frame (channels, *space), its nearest repeats, or None if it has none.

    `spreads` are the densities of the frames' noise at low frequency: σ², if it is white.
    """
    axes = frames[0].ndim - 1
    smooth = [local_mean(frame, axes, _RADII[axes]) for frame in frames]

    def is_same_scene(ours: int, theirs: int) -> bool:
        a, b = smooth[ours], smooth[theirs]
        if a.shape != b.shape:
            return False
        noise = (spreads[ours] + spreads[theirs]) / (2 * _RADII[axes] + 1) ** axes
        difference = (a - _matched(b, a, _gain(b, a))).var()
        return bool(difference < _NOISE_MARGIN * noise + _SCENE_SHARE * a.var())

    def repeat_of(at: int, partners: list[int], scene: int) -> Repeat:
        gains = {other: _gain(smooth[other], smooth[at]) for other in partners}
        others = [_matched(frames[other], frames[at], gain) for other, gain in gains.items()]
        noise = sum(spreads[other] * float(gain.square().mean()) for other, gain in gains.items())
        own_share = spreads[at] / (spreads[at] + noise / len(partners) ** 2)
        return Repeat(scene, torch.stack(others).mean(0), own_share)

    found, scene = list[Repeat | None](), 0
    for at in range(len(frames)):
        scene += at > 0 and not is_same_scene(at, at - 1)
        nearby = (at + sign * step for step in range(1, _MOST_PARTNERS + 1) for sign in (1, -1))
        near = [other for other in nearby if 0 <= other < len(frames) and is_same_scene(at, other)]
        found.append(repeat_of(at, near[:_MOST_PARTNERS], scene) if near else None)
    return found
