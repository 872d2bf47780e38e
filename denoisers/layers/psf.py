"""Blurring and deblurring with a centred point-spread function, in any number of spatial axes."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from denoisers.layers.deconv import CircularDeconv
from denoisers.layers.overlap import reflection
from denoisers.layers.storable import StorableLayer
from denoisers.linalg.fft_length import fast_length

_BORDER_ITERATIONS = 30


def _axes(psf: Tensor) -> tuple[int, ...]:
    return tuple(range(-psf.ndim, 0))


def psf_kernel(psf: Tensor) -> Tensor:
    """The one-channel kernel whose `CircularConv` is the PSF's blur, but for `recentre`."""
    return psf.flip(_axes(psf))[None, None]


def recentre(inputs: Tensor, psf: Tensor, undo: bool = False) -> Tensor:
    """Moves the origin from the kernel's first tap to the PSF's centre, at side//2 on each axis."""
    return inputs.roll([(k - 1) // 2 * (-1 if undo else 1) for k in psf.shape], _axes(psf))


def _resampled(lam: Tensor, size: Sequence[int]) -> Tensor:
    """λ(ω), interpolated in its logarithm onto another DFT grid."""
    if lam.numel() == 1:
        return lam
    periodic = functional.pad(lam.log()[None, None], (0, 1) * lam.ndim, mode="circular")
    mode = ("linear", "bilinear", "trilinear")[lam.ndim - 1]
    finer = functional.interpolate(periodic, [n + 1 for n in size], mode=mode, align_corners=True)
    return finer[0, 0][tuple(map(slice, size))].exp()


def _smoothness_penalty(lam: Tensor, size: Sequence[int]) -> Tensor:
    """λ·|ω|². A border is guessed from smoothness, of which a single λ says nothing."""
    squares = [(2 * torch.pi * torch.fft.fftfreq(n, device=lam.device)) ** 2 for n in size]
    return (lam + 1e-8) * sum(torch.meshgrid(squares, indexing="ij"))


def _wrapped(inputs: Tensor, axis: int, size: int) -> Tensor:
    """Grown to `size` by the reflection at the far edge, fading into that at the near one."""
    side = inputs.shape[axis]
    far, near = (reflection(inputs, axis, start, size - side) for start in (side, side - size))
    fade = torch.linspace(-0.5, 1.5, size - side, device=inputs.device, dtype=inputs.dtype)
    share = (torch.pi / 2 * fade.clamp(0, 1)).sin().square()
    return torch.cat([inputs, far.lerp(near, share.view(-1, *[1] * (-1 - axis)))], axis)


def _likeliest_change(
    inputs: Tensor, border: Tensor, precision: Tensor, restraint: Tensor
) -> Tensor:
    """The change c within `border` that minimises (y+c)ᴴ·precision·(y+c) + cᴴ·restraint·c.

    Both are given by frequency. It is found by conjugate gradients.
    """

    def filtered(values: Tensor, gains: Tensor) -> Tensor:
        spectrum = torch.fft.rfftn(values, border.shape)
        return border * torch.fft.irfftn(spectrum * gains, border.shape)

    def dot(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).sum(_axes(border), keepdim=True) + 1e-30

    restrained = precision + restraint
    change = direction = torch.zeros_like(inputs)
    residual = -filtered(inputs, precision)
    last = dot(residual, residual)
    for _ in range(_BORDER_ITERATIONS):
        guess = filtered(residual, restrained.rsqrt())
        size = dot(residual, guess)
        direction, last = guess + size / last * direction, size
        effect = filtered(direction, restrained)
        step = size / dot(direction, effect)
        change, residual = change + step * direction, residual - step * effect
    return change


class Deblur(StorableLayer):
    """Ridge deconvolution of each channel of (batch, channels, *space).

    A picture is not periodic, and what lies past its edges is unknown. It is given the border that
    the model finds likeliest, so that the circular solve has no edge to ring at.
    """

    psf: Tensor
    lam: Tensor

    def __init__(self, psf: Tensor, lam: Tensor) -> None:
        super().__init__()
        self.settings = {"psf": psf, "lam": lam}
        self.register_buffer("psf", psf)
        self.register_buffer("lam", lam)

    def for_other_noise(self, ratio: float) -> "Deblur":
        return Deblur(self.psf, self.lam * ratio**2)

    def forward(self, blurred: Tensor) -> Tensor:
        grown, inside = blurred, [slice(side) for side in blurred.shape[2:]]
        for axis in reversed(_axes(self.psf)):
            side, k = blurred.shape[axis], self.psf.shape[axis]
            if side * k > 1:
                grown = _wrapped(grown, axis, fast_length(side + 4 * k + 32))
        size = grown.shape[2:]
        lam = _resampled(self.lam, size)
        border = grown.new_ones(size, dtype=torch.float32)
        border[*inside] = 0
        response = torch.fft.rfftn(self.psf, size).abs().square().float()
        prior = lam if lam.numel() > 1 else _smoothness_penalty(lam, size)
        prior = prior[..., : response.shape[-1]]
        precision = (prior / (response + prior)).float()
        # Where the PSF passes a frequency well, nothing rings, and the reflection may stay.
        restraint = 5e-5 + 1e-3 * response
        grown = grown + _likeliest_change(grown.float(), border, precision, restraint)
        inverse = CircularDeconv(psf_kernel(self.psf), lam)
        return inverse(recentre(grown, self.psf, undo=True)[:, :, None])[:, :, 0, *inside]
