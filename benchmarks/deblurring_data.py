"""Generated specimens, microscopes' PSFs, and the classical deconvolutions at their best."""

from functools import partial

import numpy as np
from scipy import ndimage, signal
from skimage import restoration

DARK = 1e-4  # without this, rounding wrecks Richardson-Lucy wherever a PSF is off its centre


def filaments(seed, side):
    """Thin, bright curves on a dim ground, from 0.02 to about 1."""
    rng, volume = np.random.default_rng(seed), np.zeros((side,) * 3)
    for _ in range(max(side**3 // 12_000, 2)):
        heading = ndimage.gaussian_filter1d(rng.standard_normal((400, 3)), 40, axis=0)
        path = np.cumsum(heading / np.linalg.norm(heading, axis=1, keepdims=True), 0) / 4
        places = ((path + rng.uniform(0, side, 3)) % side).astype(int)
        np.add.at(volume, tuple(places.T), rng.uniform(0.5, 1))
    volume = ndimage.gaussian_filter(volume, 0.8)
    return (0.02 + volume / volume.max()).astype(np.float32)


def bell(*deviations):
    """A Gaussian PSF, which is close to a confocal microscope's."""
    grids = np.ogrid[tuple(slice(-round(3 * d), round(3 * d) + 1) for d in deviations)]
    psf = np.exp(-sum((grid / d) ** 2 for grid, d in zip(grids, deviations, strict=True)) / 2)
    return psf / psf.sum()


def widefield(depth=25, side=21):
    """Scalar diffraction in water at NA 1.1 and 520 nm, in voxels of 250×100×100 nm."""
    frequencies = np.fft.fftfreq(128, 0.1)
    squares, z = np.add.outer(frequencies**2, frequencies**2), np.arange(depth) - depth // 2
    phase = np.multiply.outer(0.25 * z, np.sqrt(((1.33 / 0.52) ** 2 - squares).clip(0)))
    field = np.fft.ifft2((squares < (1.1 / 0.52) ** 2) * np.exp(2j * np.pi * phase))
    psf = np.roll(np.abs(field) ** 2, side // 2, (1, 2))[:, :side, :side]
    return psf / psf.sum()


def observed(scene, psf, rng, sigma=0.0, photons=None):
    """The part of the scene that is seen, and its picture. Light comes in from beyond its edges."""
    y = signal.fftconvolve(scene, psf, "valid")
    y = rng.poisson(y.clip(0) * photons) / photons if photons else rng.normal(y, sigma)
    sides = zip(scene.shape, psf.shape, strict=True)
    return scene[*(slice((k - 1) // 2, n - k // 2) for n, k in sides)], y.astype(np.float32)


def psnr(found, clean):
    return float(-10 * np.log10(np.mean((found.clip(0, 1) - clean) ** 2)))


def tapered(y, psf):
    """`y` with a border that agrees with the blur, so that a circular method rings far less."""
    widths = [(k, k) for k in psf.shape]
    grown, inside = np.pad(y, widths, "edge"), tuple(slice(k, -k) for k in psf.shape)
    weight = np.pad(np.ones_like(y), widths, "linear_ramp")
    for _ in range(3):
        blurred = signal.fftconvolve(np.pad(grown, widths, "wrap"), psf, "same")[inside]
        grown = weight * grown + (1 - weight) * blurred
    return grown.astype(np.float32), inside


def best_wiener(y, psf, clean):
    """A call of scikit-image's, at the balance that is best for this very input."""
    grown, inside = tapered(y, psf)
    restore = partial(restoration.wiener, grown, psf.astype(np.float32), clip=False)
    balances = np.geomspace(1e-4, 10, 21).tolist()
    best = max(balances, key=lambda balance: psnr(restore(balance)[inside], clean))
    return lambda: restore(best)[inside]


def best_richardson_lucy(y, psf, clean):
    """A call of scikit-image's, with the number of iterations that is best for this very input."""
    grown, inside = tapered(y.clip(0), psf)
    psf = psf.astype(np.float32)
    # Its own update, so that the search need not begin again for each number.
    estimate, scores = np.full_like(grown, 0.5), []
    while len(scores) < 1000 and (not scores or len(scores) < np.argmax(scores) + 5):
        blurred = signal.convolve(estimate, psf, "same") + 1e-12
        ratio = np.where(blurred < DARK, 0, grown / blurred)
        estimate *= signal.convolve(ratio, np.flip(psf), "same")
        scores.append(psnr(estimate[inside], clean))
    count = int(np.argmax(scores)) + 1
    restore = partial(restoration.richardson_lucy, grown, psf, clip=False, filter_epsilon=DARK)
    return lambda: restore(count)[inside], count
