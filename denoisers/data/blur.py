"""A point-spread function from a file, and the deconvolution problem that it poses."""

from pathlib import Path

import torch
from torch import Tensor

from denoisers.data import formats
from denoisers.data.source import Convolution, Source
from denoisers.errors import UserError
from denoisers.layers.conv import CircularConv
from denoisers.layers.moments import Pairs
from denoisers.layers.overlap import Patch
from denoisers.layers.psf import Deblur, mirror, psf_kernel, recentre
from denoisers.layers.restorer import Layout, Restorer, Units

MAX_PSF_SIDE = 255


def read_psf(path: Path, patch: Patch, device: torch.device) -> Tensor:
    """The PSF, scaled to sum to one. Its centre is pixel (h//2, w//2)."""
    axes = "NT" if path.suffix.lower() in (".csv", ".tsv") else None
    recording = formats.read(formats.find(path)[0][0], axes).recordings[0]
    psf = torch.as_tensor(recording.frames.astype(float), device=device).squeeze()
    if psf.ndim > (1 if patch[1] == 1 else 2) or psf.sum() == 0:
        raise UserError(
            f"data.kernel must be one grey PSF that does not sum to zero; {path} is not"
        )
    psf = torch.atleast_2d(psf)
    if max(psf.shape) > min(patch[2], MAX_PSF_SIDE):
        raise UserError(
            f"data.kernel is {psf.shape[0]}×{psf.shape[1]}; it must fit data.patch={patch[2]}, "
            f"and {MAX_PSF_SIDE} pixels"
        )
    return psf / psf.sum()


def blur(images: Tensor, psf: Tensor) -> Tensor:
    """Circular blur of each channel of (..., H, W)."""
    return recentre(CircularConv(psf_kernel(psf))(images.unsqueeze(-3)).squeeze(-3), psf).to(
        images.dtype
    )


def blur_problem(source: Source, patch: Patch, psf: Tensor, periodic: bool) -> Convolution:
    """Patches that were blurred before they were cut are not `periodic`, and are mirrored."""
    y_mean, y_scale, x_mean, x_scale = source.units
    # A blur that sums to one keeps the mean, so with added noise both sides share their units.
    units = (
        Units(x_mean, 1.0, x_mean, 1.0)
        if periodic
        else Units(y_mean, y_mean / x_mean if x_mean else y_scale / x_scale, x_mean, 1.0)
    )

    def signals(pairs: Pairs) -> Pairs:
        y, x = (side.view(-1, 1, *patch[1:]) for side in pairs)
        y, x = (y - units.y_mean) / units.y_scale, x - units.x_mean
        y, x = (y, x) if periodic else (mirror(y), mirror(x))
        return Pairs(recentre(y, psf, undo=True), x)

    test = signals(source.test)
    layout = Layout((1, *patch[1:]), cut=True, reach=64 + 4 * max(psf.shape))
    return Convolution(
        psf_kernel(psf),
        random_kernel=False,
        train=signals(source.pairs("train", source.samples)),
        test=test,
        power=torch.fft.fft2(test.x.double(), norm="ortho")
        .abs()
        .square()
        .mean((0, 1))
        .cpu()
        .numpy(),
        sigma=source.sigma,
        restorer=lambda lam: Restorer(Deblur(psf, lam), layout, units),
    )
