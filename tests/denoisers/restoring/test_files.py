import sys
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import skimage.data
import tifffile
import torch
from scipy import ndimage

import denoisers

RNG = np.random.default_rng(0)


@pytest.fixture
def model(train, photos):
    return (
        train(f"data=files data.path={photos} model.solver=exact data.alpha=64").folder
        / "model.ckpt"
    )


def test_a_folder_keeps_its_formats_and_gets_cleaner(command, model):
    clean = skimage.data.coins()[:131, :77] / 255
    noisy = clean + 0.1 * RNG.standard_normal(clean.shape)
    for side, image in (("clean", clean), ("noisy", noisy)):
        Path(side, "sub").mkdir(parents=True)
        iio.imwrite(f"{side}/a.png", (image.clip(0, 1) * 255).round().astype(np.uint8))
        iio.imwrite(f"{side}/sub/b.png", (image.clip(0, 1) * 65535).round().astype(np.uint16))
        iio.imwrite(
            f"{side}/c.png",
            np.dstack([image, image[::-1], image, clean]).clip(0, 1).__mul__(255).astype(np.uint8),
        )
        tifffile.imwrite(f"{side}/d.tif", np.stack([image] * 5).astype(np.float32))
    lines = command(f"apply {model} noisy out --reference clean --peak 1").splitlines()
    (before, before_ssim), (after, after_ssim) = (
        [float(line.split()[i]) for i in (2, 5)] for line in lines[1:]
    )
    assert (
        before == pytest.approx(20.1, abs=0.3) and after > before + 5 and after_ssim > before_ssim
    )
    for name in ("a.png", "sub/b.png", "c.png", "d.tif"):
        given, restored = (iio.imread(f"{side}/{name}") for side in ("noisy", "out"))
        assert (restored.shape, restored.dtype) == (given.shape, given.dtype)
    assert np.array_equal(iio.imread("out/c.png")[..., 3], iio.imread("noisy/c.png")[..., 3])
    in_python = denoisers.load(model)(torch.tensor(noisy, dtype=torch.float32)[None, None], 0.1)
    assert in_python[0, 0].numpy() == pytest.approx(tifffile.imread("out/d.tif")[0], abs=1e-5)


def test_nothing_is_overwritten_unasked(command, model):
    iio.imwrite("a.png", skimage.data.coins())
    Path("b.png").write_text("precious")
    for output in ("b.png", "a.png"):
        with pytest.raises(SystemExit, match="--overwrite"):
            command(f"apply {model} a.png {output}")
    assert Path("b.png").read_text() == "precious"
    command(f"apply {model} a.png b.png --overwrite")
    assert iio.imread("b.png").shape == skimage.data.coins().shape


def test_a_long_signal_in_large_units(train, command):
    clean = 3000 + 1000 * np.sin(np.arange(20_000) / 9) * np.cos(np.arange(20_000) / 200)
    np.savetxt("clean.csv", clean, header="volts", comments="")
    np.savetxt(
        "noisy.csv", clean[:999] + 300 * RNG.standard_normal(999), header="volts", comments=""
    )
    command(
        f"apply {train('data=files data.path=clean.csv data.sigma=300').folder} noisy.csv out.csv"
    )
    assert Path("out.csv").read_text().startswith("volts\n")
    given, restored = (np.loadtxt(name, skiprows=1) for name in ("noisy.csv", "out.csv"))
    blurred = ndimage.uniform_filter1d(given, 5)
    assert np.std(restored - clean[:999]) < 90 < np.std(blurred - clean[:999])


def test_multichannel_deconvolution_of_an_array(train, command, source):
    run = train("model=deconv model.solver=exact data.ny=8 data.length=16")
    y, x = source("conv", ny=8, length=16).convolution().test
    np.save("y.npy", y)
    command(f"apply {run.folder} y.npy x.npy")
    assert np.mean(np.abs(np.load("x.npy") - x.numpy()) ** 2) == pytest.approx(
        run["test_mse"], rel=1e-4
    )


def test_a_checkpoint_chooses_no_code(model):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    Path("planted.py").write_text("open('sprung', 'w')")
    sys.path.append(str(Path.cwd()))
    content = torch.load(model, weights_only=True)
    for change in (
        {"kind": "planted.Net"},
        {"kind": None, "settings": {"_target_": "planted.Net"}},
        {"units": Trap()},
    ):
        torch.save(content | {"restorer": content["restorer"] | change}, "bad.ckpt")
        with pytest.raises(ValueError, match=r"bad\.ckpt"):
            denoisers.load("bad.ckpt")
    assert not Path("sprung").exists()


def test_truncated_and_newer_checkpoints_are_refused(model):
    Path("cut.ckpt").write_bytes(model.read_bytes()[:5000])
    torch.save({"format": 99}, "new.ckpt")
    for name, message in (("cut.ckpt", "not a whole"), ("new.ckpt", "newer")):
        with pytest.raises(ValueError, match=message):
            denoisers.load(name)


def test_restoring_inside_the_input_folder(command, model):
    Path("in").mkdir()
    iio.imwrite("in/a.png", skimage.data.coins())
    for _ in range(2):
        assert "restored 1 file " in command(f"apply {model} in in/out --overwrite")
    assert "PSNR inf" in command(f"apply {model} in/a.png b.png --reference in")
    Path("in/z.png").write_text("broken")
    with pytest.raises(SystemExit, match=r"z\.png"):
        command(f"apply {model} in in --overwrite")
    assert np.array_equal(iio.imread("in/a.png"), skimage.data.coins())


def test_earlier_output_inside_the_input_is_not_restored_again(command):
    rng = np.random.default_rng(0)
    pictures = rng.random((8, 16, 16)).cumsum(1).cumsum(2) / 100
    denoisers.fit(pictures, 0.1, model="linear", solver="exact", axes="NHW", theory=False).save("m")
    Path("in/own").mkdir(parents=True)
    for name in ("in/a.npy", "in/own/b.npy"):
        np.save(name, pictures[0] + rng.normal(0, 0.1, (16, 16)))
    Path("third").mkdir()
    Path(f"third/.partial-{2**22 + 1}-a.npy").touch()  # as a kill leaves it
    for output in ("in/first", "in/second", "third"):
        assert "restored 2 files" in command(f"apply m in {output} --axes HW")
    assert sorted(path.name for path in Path("third").rglob("*")) == ["a.npy", "b.npy", "own"]
    assert "restored 2 files" in command("apply m in/first again --axes HW")
