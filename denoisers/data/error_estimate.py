"""A denoiser's error, estimated without clean data."""

from collections import defaultdict
from collections.abc import Callable
from math import hypot
from statistics import fmean
from typing import Any, NamedTuple

import torch
from torch import Tensor

from denoisers.data.exposures import Exposures, drawn_noise
from denoisers.data.stream import Stream
from denoisers.restoring.levelling import local_mean
from denoisers.restoring.quality import psnr

Restore = Callable[[Tensor], Tensor]
_STEP = 0.1  # of the finite difference, in units of the noise
_MOST_VALUES = 2**21
_PLACEBOS = 12


class Terms(NamedTuple):
    """At each place, with n a draw of the noise and J the denoiser's Jacobian.

    `misfit` + 2·`followed` − σ² is unbiased for (f(y) − x)², which is at least `passed` on average.
    """

    misfit: Tensor  # (f(y) − y)²
    followed: Tensor  # n·Jn
    passed: Tensor  # (Jn)²


def stein_terms(restore: Restore, y: Tensor, noise: Tensor) -> Terms:
    """The terms of Stein's estimate, by a finite difference along a draw of the `noise`."""
    restored = restore(y)
    response = (restore(y + _STEP * noise) - restored) / _STEP
    return Terms((restored - y).square(), noise * response, response.square())


class _Optimism:
    """How much better pixels that training has fitted seem than unused ones, in units of σ².

    The misfit is regressed on what else explains it. Shifted copies of the unused pixels' mask show
    how large a gap chance alone would leave, and only what exceeds that counts.
    """

    def __init__(self) -> None:
        self._moments: Any = 0
        self._sums: Any = 0

    def add(self, misfit: Tensor, causes: list[Tensor], unused: Tensor) -> None:
        nearby = [local_mean(each, each.ndim - 2, 3) for each in causes]
        table = torch.stack([torch.ones_like(misfit), *causes, *nearby, misfit]).flatten(1).double()
        mask = unused.to(table).expand_as(misfit).flatten()
        shifts = (int(len(mask) * (0.618034 * at % 1)) for at in range(_PLACEBOS + 1))
        self._sums += torch.stack([table @ mask.roll(shift) for shift in shifts])
        self._moments += table @ table.T

    def value(self) -> float:
        slopes = torch.linalg.pinv(self._moments[:-1, :-1]) @ self._moments[:-1, -1]
        gaps = (self._sums[:, -1] - self._sums[:, :-1] @ slopes) / self._sums[:, 0].clamp(min=1)
        gap, chance = float(gaps[0]), 2.5 * float(gaps[1:].square().mean().sqrt())
        return gap - chance**2 / gap if gap > chance else 0.0


def _probe(each: Exposures, deviation: Tensor, scale: Tensor, stream: Stream) -> Tensor:
    """A draw of the noise. A small step along Poisson noise takes whole photons from a few places.

    A slope would not do there, since a network is trained at whole counts and not between them.
    """
    if not each.photon.all():
        taps = None if each.is_white else each.taps[None].to(deviation)
        return drawn_noise(deviation, taps, each.trimmed.expand(len(deviation), -1), stream)
    photon = each.photon_step.to(scale)
    taken = (_STEP * deviation / photon).square()
    probe = photon * (taken - stream.poisson(taken)) / _STEP
    # So few are taken that their number varies by a few percent, and the estimate would follow.
    wanted, drawn = ((side * scale).norm() for side in (deviation, probe))
    return probe * (wanted / drawn.clamp(min=1e-30)).clamp(0.8, 1.25)


def _by_channel(values: Tensor, like: Tensor) -> Tensor:
    return values.to(like).view(-1, *[1] * (like.ndim - 2))


@torch.no_grad()
def estimated_errors(
    restore: Restore,
    exposures: list[Exposures],
    unused: list[Tensor],
    peak: float,
    noise_error: float,
    stream: Stream,
) -> dict[str, Any]:
    """The error before and after, over whole frames, and what each file gains in dB.

    An estimate is too low on pixels that training has fitted, so it is raised by the amount by
    which the `unused` ones fare worse. `noise_error` is the relative standard error of the
    noise's variance, as far as the estimate rests on it.
    """
    step = -(-sum(each.values.numel() for each in exposures) // _MOST_VALUES)
    optimism, sums = _Optimism(), defaultdict[str, Any](int)
    for each, held in list(zip(exposures, unused, strict=True))[::step]:
        y, deviation, scale = (
            side.to(stream.device) for side in (each.values, each.deviation, each.scale)
        )
        misfit, followed, passed = stein_terms(restore, y, _probe(each, deviation, scale, stream))
        after = misfit + 2 * followed - each.variance.to(y) + _by_channel(each.finest_error, y)
        before = deviation.square() * ~each.filled.to(y.device)
        if each.repeat is not None:  # this needs no model of the noise
            followed = (y - each.repeat.to(y)).square()
            misfit, before = (restore(y) - each.repeat.to(y)).square(), each.own_share * followed
            after = misfit - (followed - before)
        level = (deviation.square() if each.repeat is None else before).mean().clamp(min=1e-30)
        detail = (y - local_mean(y, y.ndim - 2, 2)).square().clamp(max=9 * level)
        optimism.add(misfit / level, [detail / level, followed / level, passed / level], held)
        totals = [(side * scale**2).sum() for side in (before, after, level, passed)]
        sums[each.name] += torch.stack([*totals, y.new_tensor(y.numel())]).double().cpu()

    before, after, unit, passed, counts = torch.stack(list(sums.values())).T
    # Where little noise is left, a small error in its level could take the estimate below zero.
    after = (after + optimism.value() * unit).maximum(passed)
    doubt = 1.645 * hypot(noise_error, (2 / counts.sum()) ** 0.5) * unit
    worst, best = after + doubt, (after - doubt).maximum(passed)
    was, now, low, high = (
        [psnr(mse, peak) for mse in (side / counts).tolist()]
        for side in (before, after, worst, best)
    )
    return {
        "estimated_mse": float(after.sum() / counts.sum()),
        "estimated_psnr": fmean(now),
        "estimated_psnr_range": [fmean(low), fmean(high)],
        "estimated_input_psnr": fmean(was),
        "estimated_gains": {name: new - old for name, old, new in zip(sums, was, now, strict=True)},
        "peak": peak,
    }
