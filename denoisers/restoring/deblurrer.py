"""Deblurring arrays, tensors and recordings: `denoisers.deblur`, and `model(y, psf=...)`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from denoisers.deblurring.blurred_noise import measure_noise, white_noise
from denoisers.deblurring.cosines import shrink_cosines
from denoisers.deblurring.iteration import deblur_frame
from denoisers.deblurring.plan import FOR_COSINES, FOR_COSINES_IN_VOLUMES, FOR_MODELS
from denoisers.deblurring.priors import Prior, trained_prior
from denoisers.errors import UserError
from denoisers.io.axes import guess_axes
from denoisers.io.progress import Bar
from denoisers.io.psf import read_psf, require_blur, size_of, with_axes
from denoisers.io.recording import Recording
from denoisers.layers.layout import Layout
from denoisers.layers.psf import Deblur
from denoisers.layers.restorer import Restorer
from denoisers.layers.unet import UNet
from denoisers.noise.frames import runs_of
from denoisers.noise.measurement import MeasuredNoise
from denoisers.restoring.fitted import FittedModel, Sigma
from denoisers.settings import AUTO, DEVIATION, NULL


def deblur(y: Any, psf: Any, sigma: float | None = None, axes: str | None = None) -> Any:
    """Deblurs `y` with no model and no clean data. With a model, call `model(y, psf=psf)`.

    Args:
        y: An array, a tensor, or a list of them. 8-bit and 16-bit integers span 0 to 1.
        psf: The blur, as an array or a file, with its centre at side//2 on each axis.
        sigma: The deviation of white noise in `y`. The noise is measured if this is not given.
        axes: A letter for each axis, such as "HWC" or "ZHW", where the shape misleads.

    Returns:
        The same type, shape and units.

    Example:
        sharp = denoisers.deblur(blurred, "psf.tif")
    """
    return Deblurrer(psf)(y, sigma, axes)


class Deblurrer(FittedModel):
    """Takes the place of a model wherever one is applied, and undoes the blur of `psf`.

    Args:
        psf: The blur, as an array or a file.
        prior: A denoiser of white noise. Without one, cosine coefficients are shrunk.
        device: Where to work, if there is no `prior`. By default, where the input is.

    Attributes:
        noises: What was measured in each input so far.

    Example:
        restore_files(Deblurrer("psf.tif", load("model.ckpt")), Path("blurred"), Path("sharp"))
    """

    shows_progress = True

    def __init__(
        self, psf: Any, prior: FittedModel | None = None, device: torch.device | None = None
    ) -> None:
        require_blur(psf := read_psf(psf))
        channels, least_axes = 1, 1
        if prior is not None:
            _require_prior(prior)
            channels, least_axes = prior.layout.channels, len(prior.layout.space)
        layout = Layout((channels, *[2] * (3 if psf.ndim == 3 else least_axes)), cut=True)
        super().__init__(Restorer(nn.Identity(), layout), None, {}, [])
        self.psf, self.prior, self._device = psf, prior, device
        self.noises: list[MeasuredNoise] = []
        self._advance: Callable[[float], None] | None = None

    def _axes_of(self, shape: tuple[int, ...]) -> str:
        if len(shape) < self.psf.ndim > 2:
            raise UserError(f"`psf` is {size_of(self.psf.shape)}, and the input {size_of(shape)}")
        if self.prior is None and self.psf.ndim < 3:
            return guess_axes("the input", tuple(shape), "HW")
        return super()._axes_of(shape)

    def on_recording(self, recording: Recording, sigma: Sigma = None) -> NDArray[Any]:
        with self._progress(recording.frames.size):
            return super().on_recording(recording, sigma)

    def _require_kind(self, recording: Recording) -> None:
        with_axes(self.psf, len(recording.space))
        super()._require_kind(recording)

    @torch.no_grad()
    def _on_frames(self, frames: Tensor, sigma: Sigma) -> Tensor:
        sigma, space = (DEVIATION | AUTO | NULL).read("sigma", sigma), frames.shape[2:]
        psf = with_axes(self.psf, len(space))
        if any(k > side for k, side in zip(psf.shape, space, strict=True)):
            raise UserError(
                f"`psf` is {size_of(psf.shape)}, larger than the {size_of(space)} input"
            )
        if frames.is_complex():
            raise UserError("`psf` deblurs real values only")
        prior: Prior
        if self.prior is None:
            y, prior = frames.to(self._device, torch.float32), shrink_cosines
            schedule = FOR_COSINES_IN_VOLUMES if len(space) == 3 else FOR_COSINES
        else:
            axes, is_unet = len(self.prior.layout.space), isinstance(self.prior.network, UNet)
            y = self.prior.like_weights(frames).float()
            prior = trained_prior(
                self._denoise, is_unet and axes > 1, is_unet and axes == len(space)
            )
            schedule = FOR_MODELS
        # A grey prior takes each channel alone, so each may have a noise and a scale of its own.
        groups = y.split(1, 1) if self.layout.channels == 1 else [y]
        sharp = torch.empty_like(y)
        with self._progress(y.numel()) as advance:
            for group, results in zip(groups, sharp.split(groups[0].shape[1], 1), strict=True):
                for run in runs_of(group.shape):
                    noise = self._noise_of(group[run].flatten(0, 1), psf, sigma)
                    for frame, result in zip(group[run], results[run], strict=True):
                        result[:] = deblur_frame(
                            frame, y.new_tensor(psf), noise, prior, schedule, advance
                        )
        return sharp.to(frames.device)

    def _denoise(self, noisy: Tensor, sigma: float) -> Tensor:
        assert self.prior is not None
        model, mean = self.prior, noisy.mean()
        if isinstance(model.network, UNet) or not model._spread:
            return model._on_frames(noisy[None], sigma)[0].float()
        # Other models know only the contrast and the brightness that they were trained on.
        gain, usual = model._spread / (float(noisy.std()) or 1.0), model.units.y_mean
        restored = model._on_frames((noisy[None] - mean) * gain + usual, sigma * gain)[0]
        return (restored.float() - usual) / gain + mean

    def _noise_of(self, planes: Tensor, psf: NDArray[Any], sigma: Sigma) -> MeasuredNoise:
        if isinstance(sigma, float | int):
            return white_noise(sigma, psf.ndim)
        if planes.min() == planes.max():  # an empty channel
            return white_noise(0.0, psf.ndim)
        self.noises.append(measure_noise(planes.cpu().numpy(), psf))
        return self.noises[-1]

    @contextmanager
    def _progress(self, total: int) -> Iterator[Callable[[float], None]]:
        """One bar for so many values, unless they are part of more that have a bar already."""
        if self._advance is not None:
            yield self._advance
            return
        done = 0.0

        def advance(values: float) -> None:
            nonlocal done
            done += values
            bar.show(round(100 * done / total))

        self._advance = advance
        try:
            with Bar("deblurring, %", 100, eager=False) as bar:
                yield advance
        finally:
            self._advance = None


def _require_prior(model: FittedModel) -> None:
    if model.layout.patch is None or isinstance(model.network, Deblur):
        raise UserError("`psf` needs a denoiser, and this model deconvolves with its own kernel")
    if not model.sigma:
        raise UserError("`psf` needs a denoiser that was trained on white noise, with `sigma`")
    if not model.layout.cut and model.layout.reach is None:
        raise UserError("`psf` needs a denoiser for any size; this one takes whole samples only")
