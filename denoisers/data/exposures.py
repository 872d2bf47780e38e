"""Noisy frames made ready to learn from: levelled, and with a repeat or a model of their noise."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from denoisers.data.photons import black_variance, shot_and_read
from denoisers.data.repeats import find_repeats
from denoisers.data.stream import Stream
from denoisers.data.survey import Run, Survey
from denoisers.errors import UserError
from denoisers.noise.frames import is_shared_by_channels, limits_of
from denoisers.noise.measurement import MeasuredNoise
from denoisers.restoring.clipping import unclipped
from denoisers.restoring.finest_detail import finest_share, may_be_interpolated, without_finest
from denoisers.restoring.levelling import Levelled

_NEGLIGIBLE = 0.02  # of the usual variance
_BY_PLACE = ("values", "scale", "deviation", "variance", "count", "filled", "repeat")


@dataclass(frozen=True)
class Exposures:
    """Frames of one file, as (frames, channels, *space), whose noise has the usual deviation.

    Attributes:
        name: The file's.
        values, scale: As in `Levelled`.
        deviation: Of the noise in each value.
        variance: Unbiased for that of each value, so it may be negative where photons are few.
        count: The photons in each value, where they are few; else 0.
        filled: Which values stand in for clipped ones.
        photon: For each channel, the gain of white Poisson noise; else 0.
        taps: The noise's filter, as (channels, axes, taps).
        trimmed: Which channels have lost their finest detail.
        finest_error: As in `Levelled`.
        scenes: A number for each frame, which its repeats share; None without repeats.
        repeat: The mean of other exposures, levelled alike.
        own_share: The share of (values − repeat)² that is the noise of `values`.
    """

    name: str
    values: Tensor
    scale: Tensor
    deviation: Tensor
    variance: Tensor
    count: Tensor
    filled: Tensor
    photon: Tensor
    taps: Tensor
    trimmed: Tensor
    finest_error: Tensor
    scenes: list[int] | None = None
    repeat: Tensor | None = None
    own_share: float = 0.5

    def part(self, frames: list[int], columns: slice = slice(None)) -> "Exposures":
        """These frames, and this stretch of their last axis."""
        sides = {name: getattr(self, name) for name in _BY_PLACE if getattr(self, name) is not None}
        cut = {name: side[frames][..., columns] for name, side in sides.items()}
        return replace(self, **cut, scenes=self.scenes and [self.scenes[at] for at in frames])

    @property
    def photon_step(self) -> Tensor:
        """What one photon adds to each of the `values`."""
        return self.photon.view(-1, *[1] * (self.values.ndim - 2)) / self.scale

    @property
    def uncounted_deviation(self) -> Tensor:
        """Of the noise beyond that of the photons in `count`."""
        return (self.deviation.square() - self.count * self.photon_step.square()).relu().sqrt()

    @property
    def is_white(self) -> bool:
        return bool(self.taps[..., 2].eq(1).all())


def drawn_noise(deviation: Tensor, taps: Tensor | None, trimmed: Tensor, stream: Stream) -> Tensor:
    """Noise like (batch, channels, *space), with `taps` (batch, channels, axes, taps) or white."""
    if taps is None:
        return deviation * stream.normal(*deviation.shape)
    space, width = deviation.shape[2:], taps.shape[-1]
    noise = stream.normal(*deviation.shape[:2], *(side + width - 1 for side in space))
    for axis, side in enumerate(space):
        weights = taps[:, :, axis].reshape(*taps.shape[:2], *[1] * len(space), width).unbind(-1)
        shifted = [noise.narrow(2 + axis, at, side) * weight for at, weight in enumerate(weights)]
        noise = sum(shifted[1:], shifted[0])
    if trimmed.any():
        noise[trimmed] = without_finest(noise[trimmed], mirrors=False)
    return deviation * noise


def exposures_of(survey: Survey, repeats: bool) -> list[Exposures]:
    """All that is noisy in the survey, on the CPU.

    Channels are learned one at a time where they share their noise, or differ in number.
    """
    runs = [run for run in survey.runs if not all(noise.is_clean for noise in run.noises)]
    if survey.usual.is_clean or not runs:
        raise UserError("no noise was found in this data, so there is none to learn to remove")
    apart = len({len(run.noises) for run in runs}) > 1
    if apart or any(is_shared_by_channels(run.frames) for run in runs[:: len(runs) // 8 + 1]):
        runs = [
            Run(run.entry, run.frames[:, at : at + 1], [run.noises[at]])
            for at in range(max(len(run.noises) for run in runs))
            for run in runs
            if at < len(run.noises) and not run.noises[at].is_clean
        ]
    found = [_levelled(run, survey.usual.sigma, repeats) for run in runs]
    return _with_repeats(runs, found) if repeats else found


def _levelled(run: Run, sigma: float, repeats: bool) -> Exposures:
    frames, noises = torch.from_numpy(run.frames), run.noises
    y = frames if repeats else unclipped(frames, noises)
    levelled, trimmed = Levelled.of(y, noises, sigma, not repeats), [not repeats] * len(noises)
    drawn, held, count = (torch.zeros_like(y) for _ in range(3))
    for at, noise in enumerate(noises):
        trimmed[at] &= may_be_interpolated(noise)
        if not noise.is_clean:
            drawn[:, at], held[:, at], count[:, at] = _variances(y[:, at], noise)
            held[:, at] *= 1 - finest_share(noise) if trimmed[at] else 1
    return Exposures(
        name=run.entry.name,
        values=levelled.values,
        scale=levelled.scale,
        deviation=drawn.sqrt() / levelled.scale,
        variance=held / levelled.scale**2,
        count=count if count.any() else y.new_zeros(()).expand_as(y),
        filled=y != frames,
        photon=y.new_tensor([0 if noise.correlation else noise.gain for noise in noises]),
        taps=y.new_tensor([noise.taps for noise in noises]),
        trimmed=torch.tensor(trimmed, device="cpu"),
        finest_error=levelled.finest_error,
    )


def _variances(planes: Tensor, noise: MeasuredNoise) -> tuple[Tensor, Tensor, Tensor | float]:
    """Of the noise to draw at each place, and of that which is there; and the count of photons."""
    low, high = limits_of(planes.numpy())
    variance = noise.variance(planes) * ((planes > low) & (planes < high))
    if noise.has_few_photons:
        shot, read = shot_and_read(variance, black_variance(planes))
        return shot + read, variance, shot / noise.gain**2
    if noise.gain and variance.min() < -_NEGLIGIBLE * noise.sigma**2:
        return shot_and_read(variance, 0)[0], variance, 0
    return variance.relu(), variance, 0


def _with_repeats(runs: list[Run], exposures: list[Exposures]) -> list[Exposures]:
    """Frames that have no repeat are left out."""
    frames = [frame for run in runs for frame in torch.from_numpy(run.frames)]
    spreads = [
        max(noise.sigma**2 * float(np.sum(noise.taps, 1).prod()) ** 2 for noise in run.noises)
        for run in runs
        for _ in run.frames
    ]
    found, paired = zip(frames, find_repeats(frames, spreads), strict=True), []
    for each in exposures:
        own = [next(found) for _ in each.values]
        if kept := [(at, y, repeat) for at, (y, repeat) in enumerate(own) if repeat]:
            each = each.part([at for at, _, _ in kept])
            change = torch.stack([repeat.values - y for _, y, repeat in kept])
            paired.append(
                replace(
                    each,
                    scenes=[repeat.scene for _, _, repeat in kept],
                    repeat=each.values + change / each.scale,
                    own_share=float(np.mean([repeat.own_share for _, _, repeat in kept])),
                )
            )
    if not paired:
        raise UserError("`repeats` is set, but no neighbouring frames show the same scene")
    return paired
