"""Blurring and deblurring pictures with a centred point-spread function."""

import torch
from torch import Tensor
from torch.nn import functional

from denoisers.layers.deconv import CircularDeconv
from denoisers.layers.saved import Saved


def psf_kernel(psf: Tensor) -> Tensor:
    """The one-channel kernel whose `CircularConv` is the PSF's blur, but for `recentre`."""
    return psf.flip(0, 1)[None, None]


def recentre(images: Tensor, psf: Tensor, undo: bool = False) -> Tensor:
    """Moves the origin from the kernel's first tap to the PSF's centre, pixel (h//2, w//2)."""
    return images.roll([(k - 1) // 2 * (-1 if undo else 1) for k in psf.shape], (-2, -1))


def mirror(images: Tensor) -> Tensor:
    """Twice the height and width, by reflection: periodic without an edge. A row stays one row."""
    wide = torch.cat([images, images.flip(-1)], -1)
    return torch.cat([wide, wide.flip(-2)], -2) if images.shape[-2] > 1 else wide


def _resampled(lam: Tensor, size: torch.Size) -> Tensor:
    """λ(ω), interpolated in its logarithm onto another DFT grid."""
    if lam.numel() == 1:
        return lam
    periodic = functional.pad(lam.log()[None, None], (0, 1, 0, 1), mode="circular")
    finer = functional.interpolate(
        periodic, (size[0] + 1, size[1] + 1), mode="bilinear", align_corners=True
    )
    return finer[0, 0, :-1, :-1].exp()


class Deblur(Saved):
    """Ridge deconvolution of each channel of (batch, channel, H, W), with reflecting borders."""

    psf: Tensor
    lam: Tensor

    def __init__(self, psf: Tensor, lam: Tensor) -> None:
        super().__init__()
        self.settings = {"psf": psf, "lam": lam}
        self.register_buffer("psf", psf)
        self.register_buffer("lam", lam)

    def forward(self, blurred: Tensor) -> Tensor:
        extended = recentre(mirror(blurred), self.psf, undo=True)
        inverse = CircularDeconv(psf_kernel(self.psf), _resampled(self.lam, extended.shape[-2:]))
        return inverse(extended.unsqueeze(2))[:, :, 0, : blurred.shape[-2], : blurred.shape[-1]]
