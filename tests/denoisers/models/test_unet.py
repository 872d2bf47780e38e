import numpy as np
import pytest
import skimage.data
import torch
from scipy import ndimage

import denoisers
from denoisers.layers import tiling
from denoisers.models.recipe import Recipe, work_in

CAMERA, COINS = skimage.data.camera()[::2, ::2] / 255, skimage.data.coins()[:200, :201] / 255
SMALL = {"width": 16, "depth": 1, "batch_size": 4, "steps": 150, "theory": False}


def noisy(clean, sigma):
    return clean + sigma * np.random.default_rng(0).standard_normal(clean.shape)


def error(restored, clean):
    return float(np.mean((restored - clean) ** 2))


def best_blur(y, clean, axes=None):
    return min(error(ndimage.gaussian_filter(y, s, axes=axes), clean) for s in np.arange(0, 3, 0.1))


@pytest.fixture(scope="module")
def ranged():
    return denoisers.fit(CAMERA, (0.02, 0.2), patch=32, **SMALL | {"steps": 400, "batch_size": 8})


@pytest.mark.parametrize("sigma", [0.03, 0.08, 0.2])
def test_one_model_serves_a_range_and_measures_the_level(ranged, sigma):
    y = noisy(COINS, sigma)
    assert error(ranged(y), COINS) < 0.9 * best_blur(y, COINS)
    assert ranged.levels_used == [pytest.approx(sigma, rel=0.15)]
    assert error(ranged(y, 3 * sigma), COINS) > 1.2 * error(ranged(y, sigma), COINS)


def test_it_is_indifferent_to_brightness_and_scale(ranged):
    y = noisy(COINS, 0.1)
    for gain, offset in [(1e-5, 0), (4000, -300)]:
        assert np.abs((ranged(gain * y + offset) - offset) / gain - ranged(y)).max() < 1e-4


def test_frames_of_a_batch_each_get_their_own_level(ranged):
    frames = np.stack([noisy(COINS, 0.03), noisy(COINS, 0.2)])
    assert np.abs(ranged(frames) - [ranged(frame) for frame in frames]).max() < 1e-5


def test_a_nearly_clean_input_is_left_nearly_alone(ranged):
    assert error(ranged(noisy(COINS, 1e-4), 1e-4), COINS) < 5e-4**2


def test_it_is_the_same_after_saving(ranged):
    ranged.save("model.ckpt")
    y = noisy(COINS, 0.05)
    assert np.array_equal(denoisers.load("model.ckpt")(y), ranged(y))


@pytest.mark.parametrize("shape", [(700,), (70, 61), (30, 41, 37)])
def test_tiles_leave_no_seam(shape, monkeypatch):
    y, axes = np.random.default_rng(0).random(shape), ["T", "HW", "ZHW"][len(shape) - 1]
    model = denoisers.fit(y, 0.2, axes=axes, **SMALL | {"steps": 5, "width": 8})
    whole = model(y, 0.2, axes)
    monkeypatch.setattr(tiling, "_TILE_SIDES", {1: 64, 2: 16, 3: 16})
    assert np.abs(model(y, 0.2, axes) - whole).max() < 1e-5 < np.abs(whole - y).max() / 1000


def blobs(seed, *shape):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape), 3)
    return ndimage.gaussian_filter(1.0 * (field > 0), 0.5)


@pytest.mark.parametrize(
    ("axes", "shape"), [("T", (8000,)), ("ZHW", (24, 32, 64)), ("ZHW", (3, 96, 96))]
)
def test_signals_and_volumes_beat_the_best_blur(axes, shape):
    patch = 16 if axes == "ZHW" else "auto"
    model = denoisers.fit(blobs(0, *shape), 0.2, axes=axes, patch=patch, **SMALL | {"steps": 250})
    y = noisy(clean := blobs(1, *shape), 0.2)
    assert model.layout.axes == axes
    assert error(model(y, axes=axes), clean) < 0.8 * best_blur(y, clean)


def test_many_channels_are_restored_together():
    spectra = np.random.default_rng(0).random((9, 1, 1))
    train, clean = (spectra * image for image in (CAMERA, COINS))
    settings = SMALL | {"width": "auto", "patch": 16, "steps": 300}
    model, y = denoisers.fit(train, 0.1, axes="CHW", **settings), noisy(clean, 0.1)
    assert error(model(y, 0.1, "CHW"), clean) < 0.7 * best_blur(y, clean, (1, 2))


def test_photon_noise_and_pairs_in_other_units():
    counts = [np.random.default_rng(0).poisson(20 * x) / 20 for x in (CAMERA, COINS)]
    blurred = best_blur(counts[1], COINS)
    assert error(denoisers.fit(CAMERA, photons=20, **SMALL)(counts[1]), COINS) < blurred
    paired = denoisers.fit(500 + 100 * CAMERA, noisy=counts[0], **SMALL)
    assert error((paired(counts[1]) - 500) / 100, COINS) < blurred


def test_a_run_shows_examples_and_the_linear_baseline(train, photos):
    data = f"data=files data.path={photos} data.sigma=0.1"
    run = train(
        f"model=unet {data} model.width=16 model.depth=1 model.steps=100 model.batch_size=4"
    )
    shown = [each.step for each in run.events().Images("clean, noisy, restored/0")]
    assert shown[0] < shown[1] < shown[-1] == run["epochs"]
    linear = train(f"model=linear model.solver=exact {data}")
    measured = run["test_mse"] * run["linear_risk"] / run["test_risk"]
    assert measured == pytest.approx(linear["test_mse"], rel=0.15)
    assert run.curve("test")[-1] < run.curve("linear")[-1] < run.curve("test")[0]


def test_signals_are_shown_as_plots(train):
    np.save("signal.npy", blobs(0, 4000))
    run = train("model=unet data.path=signal.npy model.width=8 model.steps=4 model.epoch_steps=2")
    assert len(run.events().Images("clean, noisy, restored/0")) == 2


def test_a_time_limit_sets_the_size_and_ends_the_schedule(train, photos):
    run = train(f"model=unet data.path={photos} trainer.max_time=00:00:00:02 theory=false")
    optimizer = torch.load(run.folder / "model.ckpt")["optimizer_states"][0]
    assert run["width"] == 16 and optimizer["param_groups"][0]["lr"] < 0.001 * run["lr"]


def test_more_time_or_a_gpu_buys_a_larger_network():
    def size(seconds, device):
        recipe = Recipe.within(work_in(seconds, torch.device(device)), (1, 48, 48))
        return recipe.width**2 * recipe.depth

    assert size(5, "cpu") < size(100, "cpu") < size(3600, "cpu") < size(3600, "cuda")


def test_a_resumed_run_is_the_same(train, photos):
    common = f"model=unet data.path={photos} model.width=8 model.depth=1 model.steps=10"
    common += " model.batch_size=2 data.sigma=[0.05,0.2] theory=false"
    half = train(f"{common} trainer.max_epochs=2")
    assert train(f"{common} resume={half.folder}")["test_mse"] == train(common)["test_mse"]


def test_little_data_gets_a_short_run_on_all_of_it():
    model = denoisers.fit(CAMERA[100:132, 100:164], 0.1, width=16, depth=1, batch_size=8)
    assert model.result["steps"] < 500 and model.result["weights"] == "last epoch"
    y = noisy(COINS, 0.1)
    assert error(model(y), COINS) < best_blur(y, COINS)


def test_only_a_narrow_network_gets_a_higher_rate_for_a_short_run():
    narrow, usual = (Recipe(width, 3, 12, (1, 48, 48)) for width in (16, 32))
    assert narrow.rate(320) == pytest.approx(2 * narrow.rate(1000))
    assert usual.rate(320) == usual.rate(1000)
