"""Deblurring by turns: a step towards the data, and then a denoiser at a falling noise level."""

from collections.abc import Callable
from math import prod

import torch
from torch import Tensor

from denoisers.deblurring.data_step import DataStep
from denoisers.deblurring.plan import Plan, Schedule, smoothed
from denoisers.deblurring.priors import Prior
from denoisers.noise.measurement import MeasuredNoise

MOST_VALUES = 20_000_000  # in one part; the work holds some twenty arrays of this size
_MARGIN = 16  # beyond the PSF's side, at a cut
_MOMENTUM = 0.45
_USUAL_PASSED_NOISE, _LONGEST_STEP = 0.12, 1.4


def deblur_frame(
    y: Tensor,
    psf: Tensor,
    noise: MeasuredNoise,
    prior: Prior,
    schedule: Schedule,
    advance: Callable[[float], None] = lambda values: None,
) -> Tensor:
    """Half-quadratic splitting with a denoiser as the prior (as in DPIR, Zhang et al., 2021).

    Args:
        y: The blurred data, (channels, *space). A large one is done in overlapping parts.
        psf: Has the same spatial axes, sums to one, and has its centre at side//2.
        noise: The noise in `y`.
        prior: The denoiser.
        schedule: Its levels.
        advance: Is told of each step, as a share of the number of values in `y`.

    Example:
        sharp = deblur_frame(y, psf, white_noise(0.01, 2), shrink_cosines, FOR_COSINES)
    """
    if y.min() == y.max():
        return y.clone()
    plan = Plan.of(y, psf, noise, schedule)

    def solve(part: Tensor, values: float) -> Tensor:
        data = DataStep(part, psf, plan.noise, plan.brightness, max(s for _, s in plan.steps))
        scene = previous = data.extended(smoothed(part, plan.passes))
        for step in range(len(plan.steps)):
            guess = previous.lerp(scene, 1 + _MOMENTUM) if step > 1 else scene
            previous = scene
            scene = _step(data, prior, plan, guess, step)
            advance(values / len(plan.steps))
        return data.seen(scene)

    return _in_parts(solve, y, psf.shape, y.numel())


def _step(data: DataStep, prior: Prior, plan: Plan, guess: Tensor, step: int) -> Tensor:
    (level, spread), brightness = plan.steps[step], plan.brightness
    # A PSF that lets noise into few frequencies allows a longer step.
    narrowness = _USUAL_PASSED_NOISE / (data.passed_noise(spread) + 1e-9)
    spread *= min(max(narrowness**0.125, 1), _LONGEST_STEP)
    if brightness is None:
        return prior(data.change(guess, spread).add_(guess), level, step)
    # Denoise on the tangent of the curve that levels the errors; the curve itself is unstable.
    lit = guess.clamp(min=brightness.black)
    levelled, scale = brightness.levelled(lit)
    change = data.change(guess, spread, scale).add_(guess).sub_(lit)
    kept = prior(torch.addcdiv(levelled, change, scale), level, step) - levelled
    return lit.addcmul_(scale, kept).clamp_(min=brightness.black)


def _in_parts(
    solve: Callable[[Tensor, float], Tensor], y: Tensor, sides: torch.Size, values: float
) -> Tensor:
    """Halves `y` until each part fits. A cut is one more unknown border, and is thrown away."""
    room = [n / (k + _MARGIN) for n, k in zip(y.shape[1:], sides, strict=True)]
    scene = len(y) * prod(n + k - 1 for n, k in zip(y.shape[1:], sides, strict=True))
    if scene <= MOST_VALUES or max(room) < 4:
        return solve(y, values)
    axis = 1 + room.index(max(room))
    n, margin = y.shape[axis], sides[axis - 1] + _MARGIN
    half, rest = n // 2, n - n // 2
    first = _in_parts(solve, y.narrow(axis, 0, half + margin), sides, values / 2)
    second = _in_parts(solve, y.narrow(axis, half - margin, rest + margin), sides, values / 2)
    return torch.cat([first.narrow(axis, 0, half), second.narrow(axis, margin, rest)], axis)
