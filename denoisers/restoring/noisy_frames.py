"""Restoring with a model that has learned from noisy data alone."""

from collections.abc import Callable

import torch
from torch import Tensor

from denoisers.layers.restorer import Restorer
from denoisers.layers.unet import UNet
from denoisers.noise.frames import own_noise, runs_of, settled
from denoisers.noise.measurement import MeasuredNoise
from denoisers.restoring.clipping import unclipped, within_limits
from denoisers.restoring.levelling import Levelled


def on_levelled(restorer: Restorer, y: Tensor) -> Tensor:
    """Restores frames whose noise has been levelled."""
    given = restorer.like_weights(y)
    restored = Restorer.forward(restorer, given)
    if isinstance(restorer.network, UNet) and restorer.layout.cut and y.ndim > 3:
        # Turned and shifted, it errs a little differently; the mean gains about 0.05 dB.
        turned = torch.cat([given, given[..., -1:]], -1).flip(-2, -1)
        restored = (restored + Restorer.forward(restorer, turned).flip(-2, -1)[..., :-1]) / 2
    return restored.to(y)


def restore_noisy(
    restore: Callable[[Tensor], Tensor], y: Tensor, usual: MeasuredNoise, repeats: bool
) -> Tensor:
    """Restores (frames, channels, *space), each for its own noise; a clean one stays as it is.

    `restore` is made for noise that has the `usual` one's deviation throughout. If it has learned
    from `repeats`, it has seen the noise as it is, with its finest detail and its clipping.
    """
    runs = []
    for frames in (y[some] for some in runs_of(y.shape)):
        channels = frames.detach().double().cpu().numpy().swapaxes(0, 1)
        noises = [settled(own_noise(planes, usual), usual) for planes in channels]
        given = frames if repeats else unclipped(frames, noises)
        levelled = Levelled.of(given, noises, usual.sigma, trims=not repeats)
        change = restore(levelled.values) - levelled.values - levelled.finest_noise
        change[:, [noise.is_clean for noise in noises]] = 0
        runs.append(within_limits(given + levelled.scale * change, frames, noises, biased=repeats))
    return torch.cat(runs)
