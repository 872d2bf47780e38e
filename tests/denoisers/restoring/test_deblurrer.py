import re
from functools import cache

import imageio.v3 as iio
import numpy as np
import pytest
import skimage.data
import tifffile
import torch
from scipy import ndimage, signal
from skimage import restoration

import denoisers
from denoisers.deblurring import iteration
from denoisers.errors import UserError
from denoisers.io import progress

CAMERA = skimage.data.camera()[60:204, 180:324] / 255
SHAKE = np.zeros((10, 11))  # a hook: even on one side, and like no flip of itself
SHAKE[2, 1:9], SHAKE[2:9, 8], SHAKE[5, 5] = 1, 0.6, 3
SHAKE /= SHAKE.sum()
BELL = ndimage.gaussian_filter(np.pad([[[1.0]]], [(6, 6), (4, 4), (4, 4)]), (2, 1.2, 1.2))


def observed(scene, psf, sigma=0.01, photons=None):
    """What lies beyond the edges blurs into the picture, as it does in a camera."""
    rng, y = np.random.default_rng(0), signal.fftconvolve(scene, psf, "valid")
    y = rng.poisson(y.clip(0) * photons) / photons if photons else rng.normal(y, sigma)
    sides = zip(scene.shape, psf.shape, strict=True)
    return scene[*(slice((k - 1) // 2, n - k // 2) for n, k in sides)], y


def psnr(found, clean):
    return -10 * np.log10(np.mean((found - clean) ** 2))


def best_classical(y, psf, clean):
    grown, inside = np.pad(y.clip(0), 12, "edge"), (slice(12, -12),) * y.ndim
    found = [restoration.wiener(grown, psf, balance) for balance in np.geomspace(1e-3, 1, 7)]
    found += [restoration.richardson_lucy(grown, psf, n, filter_epsilon=1e-4) for n in (6, 25)]
    return max(psnr(each[inside], clean) for each in found)


@cache
def prior(name):
    pictures = [skimage.data.astronaut()[::2, ::2, 1], skimage.data.coins()]
    own = {"steps": 120, "width": 16, "depth": 1} if name == "unet" else {"solver": "exact"}
    return denoisers.fit(pictures, 0.06, model=name, theory=False, device="cpu", **own)


@pytest.mark.parametrize("name", [None, "unet", "linear"])
def test_it_beats_the_classical_methods_out_to_the_border(name):
    clean, y = observed(CAMERA, SHAKE)
    found = prior(name)(y, psf=SHAKE) if name else denoisers.deblur(y, SHAKE)
    assert psnr(found, clean) > max(best_classical(y, SHAKE, clean), psnr(y, clean)) + 2
    rim = np.pad(np.zeros(np.subtract(y.shape, 8), bool), 4, constant_values=True)
    assert psnr(found[rim], clean[rim]) > psnr(y[rim], clean[rim]) + 3


def test_the_model_is_the_prior():
    clean, y = observed(CAMERA, SHAKE)
    untrained = denoisers.fit(CAMERA, 0.06, steps=1, width=16, depth=1, device="cpu")
    assert psnr(prior("unet")(y, psf=SHAKE), clean) > psnr(untrained(y, psf=SHAKE), clean) + 1


@pytest.mark.parametrize("black", [0, 0.3])
def test_beads_in_a_volume_with_poisson_noise(black):
    rng, scene = np.random.default_rng(1), np.zeros((36, 44, 44))
    scene[tuple(rng.integers(4, 34, (3, 40)))] = 8
    clean, y = observed(ndimage.gaussian_filter(scene, 0.9) + 0.02, BELL, photons=300)
    found = denoisers.deblur(y + black, BELL) - black
    assert psnr(found, clean) > best_classical(y, BELL, clean) > psnr(y, clean) + 2


def test_a_faint_volume_is_sharpened_too():
    rng, scene = np.random.default_rng(2), np.zeros((48, 48, 48))
    for z, x in rng.integers(8, 40, (5, 2)):
        scene[z, :, x] = 4
    clean, y = observed(ndimage.gaussian_filter(scene, 0.8) + 0.02, BELL, photons=50)
    assert psnr(denoisers.deblur(y, BELL), clean) > best_classical(y, BELL, clean)


def test_correlated_noise_is_not_amplified():
    psf = BELL[:, 4].T @ BELL[:, 4] / np.sum(BELL[:, 4].T @ BELL[:, 4])
    clean, y = observed(CAMERA, psf, 0)
    y += 0.05 * ndimage.gaussian_filter(np.random.default_rng(0).normal(size=y.shape), 0.7)
    as_white = denoisers.deblur(y, psf, sigma=0.004)  # its level at the finest frequencies
    assert psnr(denoisers.deblur(y, psf), clean) > psnr(y, clean) + 1 > psnr(as_white, clean)


def test_parts_leave_no_seam_and_progress_counts_them_all(monkeypatch):
    clean, y = observed(CAMERA, SHAKE)
    whole, shown = denoisers.deblur(y, SHAKE), []
    monkeypatch.setattr(iteration, "MOST_VALUES", 13_000)
    monkeypatch.setattr(progress.Bar, "show", lambda self, done: shown.append(done))
    parts = denoisers.deblur(y, SHAKE)
    for cut in (np.s_[64:72], np.s_[:, 63:71]):
        assert psnr(parts[cut], clean[cut]) == pytest.approx(psnr(whole[cut], clean[cut]), abs=0.3)
    assert shown == sorted(shown) and len(shown) >= 24 and shown[-1] == 100


def test_types_units_and_channels_come_back():
    y = observed(CAMERA[:80, :90], SHAKE)[1]
    grey = denoisers.deblur(y, SHAKE)
    colour = denoisers.deblur(np.stack([y, 1e4 * y + 500, 0 * y], -1), torch.tensor(SHAKE))
    np.testing.assert_allclose(
        [colour[..., 0], (colour[..., 1] - 500) / 1e4], [grey] * 2, atol=2e-3
    )
    assert not colour[..., 2].any()
    np.testing.assert_allclose(1e20 * denoisers.deblur(1e-20 * y, SHAKE), grey, atol=2e-3)
    tensor = denoisers.deblur(torch.tensor(y), SHAKE)
    torch.testing.assert_close(tensor, torch.tensor(grey), atol=1e-5, rtol=0)
    assert denoisers.deblur((255 * y.clip(0, 1)).astype("u1"), SHAKE).dtype == "u1"


def test_a_signal_and_an_input_without_noise():
    steps, psf = np.repeat(np.random.default_rng(0).random(40), 25), np.hanning(15) / 7
    clean, y = observed(steps, psf, 0)
    assert psnr(denoisers.deblur(y, psf), clean) > psnr(y, clean) + 3


def test_both_commands(command):
    clean, y = observed(CAMERA, SHAKE)
    iio.imwrite("clean.png", np.rint(255 * clean).astype("u1"))
    iio.imwrite("blurred.png", np.rint(255 * y.clip(0, 1)).astype("u1"))
    np.savetxt("psf.csv", 7 * SHAKE, delimiter=",")
    prior("unet").save("model.ckpt")
    for start, name in (("apply model.ckpt", "a.png"), ("restore", "b.png")):
        said = command(f"{start} blurred.png {name} --psf psf.csv --reference clean.png")
        before, after = map(float, re.findall(r"PSNR (\S+)", said))
        assert after == pytest.approx(psnr(iio.imread(name) / 255, clean), abs=0.05)
        assert after > before + 6
    for words, cause in (("b.png", "b.png exists"), ("c.png --time 5", "--time has no effect")):
        with pytest.raises(SystemExit, match=cause):
            command(f"restore blurred.png {words} --psf psf.csv")


def test_a_volume_with_a_model_of_images(command):
    rng = np.random.default_rng(0)
    scene = 0.2 + 0.6 * (ndimage.gaussian_filter(rng.normal(size=(32, 40, 40)), 3) > 0)
    clean, y = observed(scene, BELL, 0.02)
    for name, volume in (("in.tif", y), ("psf.tif", BELL)):
        tifffile.imwrite(name, volume.astype("f4"), imagej=True, metadata={"axes": "ZYX"})
    prior("unet").save("model.ckpt")
    command("apply model.ckpt in.tif out.tif --psf psf.tif")
    assert psnr(tifffile.imread("out.tif"), clean) > psnr(y, clean) + 2


def test_refusals():
    y = observed(CAMERA, SHAKE)[1]
    for given, psf, cause in (
        (y[:8], SHAKE, "is 10×11, larger than the 8×134 input"),
        (np.stack([y] * 3, -1), SHAKE[..., None] * [1, 2, 1], "must be grey"),
        (y, BELL, "is 13×9×9, and the input 135×134"),
        (y[:12, :12], SHAKE, "too small or too flat to measure its noise; give `sigma`"),
    ):
        with pytest.raises(UserError, match=cause):
            denoisers.deblur(given, psf)
    counts = denoisers.fit(CAMERA, photons=30, model="linear", solver="exact", theory=False)
    with pytest.raises(UserError, match="trained on white noise"):
        counts(y, psf=SHAKE)
