"""A fitted model, called as people call it."""

import numpy as np
import pytest
import skimage.data
import tifffile
import torch
from scipy import ndimage

import denoisers
from denoisers.restoring.noise_level import measure_frame

RNG = np.random.default_rng(0)
TRAINING = [skimage.data.camera(), skimage.data.astronaut()[..., 1], skimage.data.moon()]
CLEAN = skimage.data.coffee()[30:222, 100:356, 1] / 255  # chelsea has a grain of its own, 3.4/255


def noisy(sigma):
    return CLEAN + sigma * np.random.default_rng(1).standard_normal(CLEAN.shape)


def psnr(image):
    return -10 * np.log10(np.mean((image - CLEAN) ** 2))


@pytest.fixture(scope="module")
def linear():
    return denoisers.fit(TRAINING, 25 / 255, model="linear", solver="exact", theory=False)


@pytest.fixture(scope="module")
def cnn():
    sizes = {"width": 16, "depth": 4, "steps": 400, "patch": 20, "theory": False}
    return denoisers.fit(TRAINING, 25 / 255, model="dncnn", **sizes)


@pytest.mark.parametrize("kind", [np.uint8, np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("wrap", [np.asarray, torch.as_tensor])
def test_the_type_shape_and_units_come_back(linear, kind, wrap):
    scale = np.iinfo(kind).max if kind in (np.uint8, np.uint16) else 1
    colour = np.dstack([noisy(0.1), noisy(0.1)[::-1], noisy(0.1)]).clip(0, 1)
    given = wrap((colour * scale).astype(kind))
    colour = np.asarray(given, float) / scale  # rounding changes which values count as clipped
    restored = linear(given)
    assert (type(restored), restored.dtype, restored.shape) == (
        type(given),
        given.dtype,
        given.shape,
    )
    assert np.asarray(restored)[..., 0] / scale == pytest.approx(linear(colour[..., 0]), abs=0.01)
    assert psnr(np.asarray(restored)[..., 0] / scale) > psnr(noisy(0.1)) + 7


def test_axes_are_obeyed_and_gradients_pass(linear):
    batch = torch.tensor(np.stack([noisy(0.1)] * 2)[:, None], requires_grad=True)
    expected = linear(batch, torch.tensor([0.1, 0.1]))
    torch.testing.assert_close(
        linear(batch.permute(2, 0, 3, 1), 0.1, "HNWC").permute(1, 3, 0, 2), expected
    )
    assert torch.autograd.grad(expected.sum(), batch)[0].mean() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("wrap", [np.asarray, torch.as_tensor])
def test_bad_input_is_refused(linear, wrap):
    for given, message in [
        (np.where(np.eye(20), np.nan, 1), "NaN"),
        (np.ones(50), "restores images"),
    ]:
        with pytest.raises(ValueError, match=message):
            linear(wrap(given))


def test_tracing_is_refused(cnn):
    with pytest.raises(ValueError, match="one size only"):
        torch.jit.trace(cnn, torch.rand(1, 1, 64, 64))


@pytest.mark.parametrize("sigma", [5 / 255, 10 / 255, 25 / 255, 50 / 255])
def test_white_noise_is_measured(sigma):
    assert measure_frame(torch.tensor(noisy(sigma))[None]).sigma == pytest.approx(sigma, rel=0.08)


@pytest.mark.parametrize("name", ["linear", "cnn"])
def test_a_white_noise_model_copes_with_poisson_noise_on_a_dark_scene(request, name):
    model, clean = request.getfixturevalue(name), CLEAN**4
    given = np.random.default_rng(0).poisson(20 * clean) / 20
    measured, told = (np.var(model(given, s) - clean) for s in (None, np.std(given - clean)))
    assert measured < 1.1 * told < np.var(given - clean) / 2


@pytest.mark.parametrize("name", ["linear", "cnn"])
@pytest.mark.parametrize("level", [5, 50])
def test_the_noise_level_is_used(request, command, name, level):
    model, given = request.getfixturevalue(name), noisy(level / 255)
    ignoring, told = psnr(model(given, 25 / 255)), psnr(model(given, level / 255))
    box = psnr(ndimage.uniform_filter(given, 3))
    if name == "linear":
        own = denoisers.fit(TRAINING, level / 255, model="linear", solver="exact", theory=False)
        assert told == pytest.approx(psnr(own(given, level / 255)), abs=0.1) != ignoring
    else:
        assert told > ignoring + 1
    assert told > max(psnr(given), box) + 1
    assert psnr(model(given)) == pytest.approx(told, abs=0.3)
    model.save("model.ckpt")
    tifffile.imwrite("in.tif", given)
    command("apply model.ckpt in.tif measured.tif")
    command("apply model.ckpt in.tif told.tif --sigma 25/255")
    assert psnr(tifffile.imread("measured.tif")) == pytest.approx(psnr(model(given)))
    assert psnr(tifffile.imread("told.tif")) == pytest.approx(ignoring)


def test_a_level_that_cannot_be_used_is_refused():
    model = denoisers.fit(TRAINING, photons=30, model="linear", solver="exact", theory=False)
    with pytest.raises(ValueError, match="not trained on white noise"):
        model(CLEAN, 0.1)


@pytest.mark.parametrize("start", [0.1, 0.5, 0.8])
def test_a_checkpoint_with_zeroed_bytes_is_refused(linear, tmp_path, start):
    linear.save(path := tmp_path / "model.ckpt")
    content = bytearray(path.read_bytes())
    first = int(start * len(content))
    content[first : first + 2000] = bytes(2000)
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        denoisers.load(path)


@pytest.mark.parametrize("factor", [255, 1 / 255])
def test_a_linear_model_takes_other_units(linear, factor):
    assert psnr(linear(noisy(0.1) * factor) / factor) > psnr(linear(noisy(0.1))) - 0.5


def test_slips_of_units_and_shape_are_refused(linear, command):
    picture = (noisy(0.1).clip(0, 1) * 255).astype(np.uint8)
    with pytest.raises(ValueError, match="use 25/255"):
        linear(picture, 25)
    with pytest.raises(ValueError, match="HWC or NHW"):
        linear(np.dstack([picture] * 5))
    linear.save("model.ckpt")
    tifffile.imwrite("in.tif", picture)
    tifffile.imwrite("clean.tif", CLEAN * 255)
    for output, message in (("out.tif", "same units"), ("clean.tif --overwrite", "be replaced")):
        with pytest.raises(SystemExit, match=message):
            command(f"apply model.ckpt in.tif {output} --reference clean.tif")
    assert np.array_equal(tifffile.imread("clean.tif"), CLEAN * 255)


def test_pairs_of_different_depths():
    clean = [picture.astype(np.uint16) * 12 for picture in TRAINING]
    partners = [(p * 0.6 + RNG.normal(50, 10, p.shape)).astype(np.uint8) for p in TRAINING]
    model = denoisers.fit(clean, noisy=partners, model="linear", solver="exact", theory=False)
    assert model.result["input_psnr"] == pytest.approx(20 * np.log10(4095 / 200), abs=0.3)
    with pytest.raises(ValueError, match="cannot hold"):
        model(partners[0])


def test_clipping_costs_a_dark_picture_little(linear):
    dark = CLEAN**3
    y = dark + 0.1 * np.random.default_rng(1).standard_normal(CLEAN.shape)
    whole, clipped = (np.mean((linear(each).clip(0) - dark) ** 2) for each in (y, y.clip(0)))
    as_given = np.mean((linear(y.clip(0), 0.1) - dark) ** 2)
    assert clipped < 1.1 * whole < as_given
