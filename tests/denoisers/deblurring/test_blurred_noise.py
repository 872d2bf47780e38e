import numpy as np
import pytest
import skimage.data
from scipy import ndimage

from denoisers.deblurring.blurred_noise import measure_noise
from denoisers.noise.blocks import Blocks
from denoisers.noise.measurement import measure


def blurred(scene, width):
    impulse = np.pad([[1.0]], 10)
    return ndimage.gaussian_filter(scene, width), ndimage.gaussian_filter(impulse, width)


def test_blurred_texture_is_not_taken_for_noise():
    y, psf = blurred(skimage.data.grass()[:160, :160] / 255, 0.9)
    y = np.random.default_rng(0).normal(y, 0.004)[None]
    found = measure_noise(y, psf)
    assert (found.sigma, found.correlation) == (pytest.approx(0.004, rel=0.15), 0)
    assert measure(Blocks.of(y)).is_clean and not found.is_clean  # it takes the PSF to tell


def test_correlated_noise_is_found():
    y, psf = blurred(skimage.data.camera()[:160, 160:320] / 255, 2)
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=y.shape), 0.7)
    found = measure_noise((y + 0.02 * noise / noise.std())[None], psf)
    assert (found.sigma, found.correlation) == pytest.approx((0.02, 0.6), rel=0.15)


def test_a_few_beads_show_their_gain():
    rng, scene = np.random.default_rng(0), np.full((256, 256), 0.002)
    scene[tuple(rng.integers(20, 236, (2, 4)))] = 3
    y, psf = blurred(scene, 2)
    y = rng.poisson(y * 20_000)[None] / 20_000
    assert measure_noise(y, psf).gain == pytest.approx(1 / 20_000, rel=0.35)
    assert measure(Blocks.of(y)).gain == 0
