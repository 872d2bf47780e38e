"""`denoisers restore`, from files to files."""

import re
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import skimage.data
import tifffile
from scipy import ndimage

import denoisers
from denoisers.io.checkpoint import read
from denoisers.restoring.fitted import FittedModel
from denoisers.training import presets

CAMERA = skimage.data.camera()[64:256, 128:320]


@pytest.fixture(autouse=True)
def small_network(monkeypatch):
    for key, value in {"width": 24, "depth": 1, "batch_size": 3}.items():
        monkeypatch.setitem(presets.preset("model", "unet"), key, value)


def with_noise(clean, sigma, kind, seed=0):
    noisy = clean + sigma * np.random.default_rng(seed).standard_normal(clean.shape)
    return (noisy if kind == "f4" else noisy.round().clip(0, np.iinfo(kind).max)).astype(kind)


def stack():
    clean = 100 + 800 / 255 * np.stack(
        [CAMERA[:128, :128], CAMERA[64:, 64:], CAMERA[:128, 64:]] * 2
    )
    tifffile.imwrite("in.tif", with_noise(clean, 50, "u2"), photometric="minisblack")
    return "tif", clean, tifffile.imread


def photograph():
    iio.imwrite("in.png", with_noise(clean := skimage.data.astronaut()[:192, 128:320], 20, "u1"))
    return "png", clean, iio.imread


def volume():
    cells = ndimage.gaussian_filter(with_noise(np.zeros((24, 48, 48)), 1, "f4", 1), 3) > 0
    clean = ndimage.gaussian_filter(1.0 * cells, 0.7)  # as a lens sees them
    tifffile.imwrite("in.tif", with_noise(clean, 0.2, "f4"), imagej=True, metadata={"axes": "ZYX"})
    return "tif", clean, tifffile.imread


def spectra():
    centres = np.random.default_rng(1).uniform(0, 200, (4, 40, 1))
    clean = np.exp(-(((np.arange(200) - centres) / 6) ** 2)).sum(0)
    np.savetxt("in.csv", with_noise(clean, 0.05, "f4"), "%.4f", ",")
    return "csv", clean, lambda path: np.loadtxt(path, delimiter=",")


@pytest.mark.parametrize("make", [stack, photograph, volume, spectra])
def test_each_kind_comes_back_better_in_its_own_format(command, make):
    suffix, clean, read = make()
    printed = command(f"restore in.{suffix} out.{suffix} --steps 150")
    before, after = read(f"in.{suffix}"), read(f"out.{suffix}")
    assert (after.shape, after.dtype) == (before.shape, before.dtype)
    gain = 10 * np.log10(np.mean((1.0 * before - clean) ** 2) / np.mean((1.0 * after - clean) ** 2))
    assert gain > 4
    was, now = map(float, re.search(r"PSNR (\S+) dB before, (\S+) dB", printed).groups())
    assert now - was == pytest.approx(gain, abs=1)
    assert iio.imread("out-denoiser/before-after.png").std() > 0
    assert denoisers.load("out-denoiser").noise.sigma > 0


@pytest.fixture
def folder():
    Path("noisy").mkdir()
    for seed in range(2):
        iio.imwrite(f"noisy/{seed}.png", with_noise(np.rot90(CAMERA, seed), 20, "u1", seed))
    iio.imwrite("noisy/clean.png", CAMERA, compress_level=1)


@pytest.mark.usefixtures("folder")
def test_a_clean_file_is_copied_and_nothing_is_replaced(command):
    assert "cannot improve clean.png" in command("restore noisy out --steps 60")
    assert Path("out/clean.png").read_bytes() == Path("noisy/clean.png").read_bytes()
    assert np.std(1.0 * iio.imread("out/0.png") - CAMERA) < 15
    for arguments, message in [
        ("noisy out", "never replaced"),
        ("noisy noisy", "the input itself"),
        ("noisy other --reference noisy", "the input itself"),
    ]:
        with pytest.raises(SystemExit, match=message):
            command(f"restore {arguments}")
    assert "cannot improve" in command("restore noisy/clean.png alone.png")
    assert Path("alone.png").read_bytes() == Path("noisy/clean.png").read_bytes()


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("target", "calls"),
    [
        ("denoisers.models.unet.UNet.batch", 40),
        ("denoisers.restoring.fitted.FittedModel.on_recording", 1),
    ],
)
def test_a_stopped_run_goes_on_and_ends_as_an_unbroken_one(command, monkeypatch, target, calls):
    from denoisers.models.unet import UNet

    command("restore noisy whole --steps 60")
    monkeypatch.setattr("denoisers.callbacks.checkpoints.SECONDS_BETWEEN_SAVES", 0)
    original, seen = UNet.batch if calls > 1 else FittedModel.on_recording, []

    def stopping(*arguments):
        seen.append(1)
        if len(seen) == calls + 1:
            raise ZeroDivisionError
        return original(*arguments)

    monkeypatch.setattr(target, stopping)
    with pytest.raises(ZeroDivisionError):
        command("restore noisy out --steps 60")
    with pytest.raises(SystemExit, match="other files or options"):
        command("restore noisy out --steps 70")
    command("restore noisy out --steps 60")
    assert len(seen) < (70 if calls > 1 else 5)  # it did not start again
    for name in ("0.png", "1.png", "clean.png"):
        assert np.array_equal(iio.imread(f"out/{name}"), iio.imread(f"whole/{name}"))


def test_a_run_stopped_after_its_last_epoch_chooses_the_same_weights(command, monkeypatch):
    from denoisers.models.unet import UNet

    monkeypatch.setattr("denoisers.callbacks.checkpoints.SECONDS_BETWEEN_SAVES", 0)
    np.save("noisy.npy", with_noise(CAMERA / 255, 0.1, "f4"))
    command("restore noisy.npy whole.npy --steps 10")
    with monkeypatch.context() as stopping, pytest.raises(ZeroDivisionError):
        stopping.setattr(UNet, "export", lambda _: 1 / 0)
        command("restore noisy.npy out.npy --steps 10")
    command("restore noisy.npy out.npy --steps 10")
    whole, out = (read(Path(f"{name}-denoiser/model.ckpt"))["best"] for name in ("whole", "out"))
    assert (out["error"], out["step"]) == (whole["error"], whole["step"])
