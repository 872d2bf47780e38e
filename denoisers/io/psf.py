"""Reading a point-spread function from a file or an array, and saying why one cannot be used."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from denoisers.errors import UserError
from denoisers.io import formats
from denoisers.layers.layout import KINDS, SPATIAL_AXES

Psf = NDArray[np.float64]


def read_psf(given: Any, name: str = "psf") -> Psf:
    """The PSF, scaled to sum to one. Its centre is at side//2 on each axis.

    Args:
        given: A file, an array or a tensor. The pages of a file are the slices of a volume.
        name: The setting that messages blame.

    Example:
        >>> read_psf([[1, 2, 1]])
        array([0.25, 0.5 , 0.25])
    """
    if isinstance(given, str | os.PathLike):
        given = _from_file(Path(given).expanduser(), name)
    psf = np.asarray(given.detach().cpu() if hasattr(given, "detach") else given)
    if psf.dtype.kind not in "buif" or psf.size == 0 or psf.ndim == 0:
        raise UserError(f"`{name}` must be an array of real numbers; got {psf.size} of {psf.dtype}")
    psf = psf.astype(float)
    if not np.isfinite(psf).all():
        raise UserError(f"`{name}` holds NaN or infinite values")
    if not psf.any():
        raise UserError(f"`{name}` is zero everywhere")
    if abs(psf.sum()) < 1e-6 * np.abs(psf).sum():
        raise UserError(f"`{name}` sums to zero, as an edge filter does and a blur does not")
    while psf.ndim > 1 and len(psf) == 1:
        psf = psf[0]
    if psf.ndim == 3 and psf.shape[2] == 1 < psf.shape[1]:  # a picture with one channel
        psf = psf[:, :, 0]
    if psf.ndim == 3 and psf.shape[2] in (3, 4) and min(psf.shape[:2]) > 4:
        if np.ptp(psf[..., :3], axis=2).any():
            raise UserError(f"`{name}` must be grey, and it has {psf.shape[2]} channels")
        psf = psf[:, :, 0]
    if psf.ndim > 3:
        raise UserError(f"`{name}` is {size_of(psf.shape)}; it may have three axes at most")
    return psf / psf.sum()


def _from_file(path: Path, name: str) -> NDArray[Any]:
    if not path.is_file():
        raise UserError(f"`{name}` must be a file, and {path} is not")
    if path.suffix.lower() == ".npy":  # its axes are those of the data, whatever their sizes
        try:
            return np.load(path)
        except (ValueError, EOFError) as error:
            raise UserError(f"{path} cannot be read: {error}") from error
    axes = "HW" if path.suffix.lower() in (".csv", ".tsv") else None
    frames = formats.read(path, axes).recordings[0].frames
    if frames.shape[1] > 1:
        raise UserError(f"`{name}` must be grey, and {path} has {frames.shape[1]} channels")
    return frames[:, 0]


def size_of(shape: tuple[int, ...]) -> str:
    """A shape as messages show it: `size_of((3, 5))` is "3×5"."""
    return "×".join(map(str, shape))


def with_axes(psf: Psf, count: int, name: str = "psf") -> Psf:
    """The PSF with as many axes as the data has. It does not blur along those that it gains."""
    psf = psf[:, 0] if count == 1 and psf.shape[1:] == (1,) else psf  # a table's one column
    if psf.ndim > count:
        given, needed = SPATIAL_AXES[count], SPATIAL_AXES[psf.ndim]
        raise UserError(
            f"`{name}` is {size_of(psf.shape)}, but the data was read as {KINDS[given]}; "
            f"if it holds {KINDS[needed]}, give `axes` with {needed}"
        )
    return psf[(None,) * (count - psf.ndim)]


def require_blur(psf: Psf, name: str = "psf") -> None:
    """Refuses the two usual slips in preparing a PSF, with which deblurring would only do harm."""
    peak, core = psf.max(), np.atleast_1d(psf.squeeze())
    if min(core.shape) >= 5 and core.flat[0] == peak:
        after, before = (core[(0,) * (core.ndim - 1)][at] for at in (1, -1))
        centre = core[tuple(side // 2 for side in core.shape)]
        if after / 2 < before < 2 * after and before > 10 * abs(centre):
            raise UserError(f"`{name}` is centred on its corner; centre it with numpy.fft.fftshift")
    low, middle = np.quantile(psf, [0.05, 0.5])
    if (share := middle * psf.size) > 0.3 and low > 0.7 * middle and peak > 2 * middle:
        raise UserError(
            f"{min(share, 1):.0%} of `{name}` is a flat background; subtract that first"
        )
