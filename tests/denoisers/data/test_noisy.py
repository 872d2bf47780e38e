"""Learning from noisy data alone, scored against the clean data that it never saw."""

from dataclasses import replace

import numpy as np
import pytest
import skimage.data
import torch
from scipy import ndimage

import denoisers
from denoisers.data.noisy import NoisyFiles
from denoisers.data.survey import Survey
from denoisers.layers.restorer import Layout, Restorer
from denoisers.models.losses import BlindSpot, Sure
from denoisers.restoring.levelling import Levelled, local_mean

CAMERA = skimage.data.camera() / 255
SMALL = {"width": 16, "depth": 1, "batch_size": 8, "steps": 200}
CPU = torch.device("cpu")


def white(shape=CAMERA.shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def correlated():
    field = ndimage.gaussian_filter(white(), 0.7)
    return CAMERA + 0.1 * field / field.std()


def psnr(found, clean=CAMERA):
    return -10 * np.log10(np.mean((found - clean) ** 2))


NOISY = {
    "white": lambda: CAMERA + 0.1 * white(),
    "poisson": lambda: np.random.default_rng(0).poisson(60 * CAMERA) / 60,
    "correlated": correlated,
    "few photons": lambda: (np.random.default_rng(0).poisson(3 * CAMERA) + white(seed=1) / 2) / 3,
}


@pytest.mark.parametrize(("kind", "tolerance"), [("white", 0.3), ("poisson", 1), ("correlated", 1)])
def test_it_beats_a_blur_and_knows_its_error(kind, tolerance):
    model = denoisers.fit(noisy=(noisy := NOISY[kind]()), **SMALL)
    restored = model(noisy)
    assert psnr(restored) > max(psnr(ndimage.uniform_filter(noisy, side)) for side in (3, 5)) + 0.7
    assert model.result["loss"] == "sure"
    assert psnr(model.result["estimated_mse"] ** 0.5, 0) == pytest.approx(
        psnr(restored), abs=tolerance
    )
    low, high = np.array(model.result["estimated_psnr_range"]) - 20 * np.log10(model.result["peak"])
    assert low < psnr(restored) < high < low + 4 * max(tolerance, 0.5)
    model.save("model.ckpt")
    assert np.array_equal(denoisers.load("model.ckpt")(noisy), restored)
    assert np.array_equal(model(CAMERA), CAMERA)


@pytest.mark.parametrize("kind", ["few photons", "correlated"])
def test_the_estimate_of_a_known_filter_is_right_if_the_noise_is_known(kind):
    survey = Survey.of(noisy := NOISY[kind]().astype("f4"))
    blur = np.exp(-(np.arange(-2, 3) ** 2) / (2 * 0.7**2))
    known = {"gain": 1 / 3, "offset": 1 / 36}
    if kind == "correlated":
        known = {"sigma": 0.1, "offset": 0.01, "taps": (tuple(blur / np.linalg.norm(blur)),) * 2}
    noise = replace(survey.usual, **known)
    survey = replace(survey, usual=noise, runs=[replace(survey.runs[0], noises=[noise])])

    class Bent(torch.nn.Module):
        def forward(self, y):  # a slope at whole counts says little about a step between them
            smooth = local_mean(y, 2, 2)
            return smooth + 0.2 * noise.sigma * ((y - smooth) / noise.sigma).tanh()

    bent = Restorer(Bent(), Layout((1, 32, 32), cut=True, reach=2))
    levelled = Levelled.of(y := torch.tensor(noisy)[None, None], [noise], noise.sigma, True)
    restored = y + levelled.scale * (
        bent(levelled.values) - levelled.values - levelled.finest_noise
    )
    estimate = NoisyFiles(survey, 0, CPU, usual_patch=32).estimates(bent)["estimated_mse"]
    assert psnr(estimate**0.5, 0) == pytest.approx(psnr(restored.numpy().squeeze()), abs=0.2)


def test_few_photons_are_restored_better_than_by_any_blur():
    noisy = np.random.default_rng(0).poisson(2 * CAMERA) / 2
    restored = (model := denoisers.fit(noisy=noisy, **SMALL))(noisy)
    assert psnr(restored) > max(psnr(ndimage.uniform_filter(noisy, side)) for side in (5, 7, 9, 11))
    low, high = np.array(model.result["estimated_psnr_range"]) - 20 * np.log10(model.result["peak"])
    assert low < psnr(restored) < high < low + 5


@pytest.mark.parametrize("name", ["linear", "shrinkage"])
def test_linear_models_match_one_that_had_clean_data(name):
    noisy = correlated()
    model = denoisers.fit(noisy=noisy, model=name)
    paired = denoisers.fit(CAMERA, noisy=noisy, model="linear", solver="exact", theory=False)
    assert psnr(model(noisy)) > psnr(paired(noisy)) - 0.5 > psnr(noisy) + 2


def test_the_bias_of_clipping_is_undone():
    clean = CAMERA**2
    noisy = (clean + 0.1 * white()).clip(0, 1)
    restored, dark = denoisers.fit(noisy=noisy, model="shrinkage")(noisy), clean < 0.02
    assert abs((restored - clean)[dark].mean()) < 0.3 * (noisy - clean)[dark].mean()


def test_a_half_clipped_background_is_learned_as_well_as_an_unclipped_one():
    clean = (2 * CAMERA[:256, 128:384] - 1).clip(0) ** 2 * (CAMERA[256:, :256] > 0.3)
    noisy = clean + 0.15 * white(clean.shape)
    whole, clipped = (
        psnr(denoisers.fit(noisy=y, peak=1, **SMALL)(y).clip(0), clean)
        for y in (noisy, noisy.clip(0))
    )
    assert clipped > whole - 0.7


def test_repeats_are_paired_within_their_scene_and_never_with_a_copy():
    scenes = [CAMERA[:256, :256], CAMERA[256:, 256:]]
    clean = [scene * gain for scene in scenes for gain in (1, 0.9, 1.1)]
    frames = [each + 0.1 * white(each.shape, seed) for seed, each in enumerate(clean)]
    source = NoisyFiles([frames[0], *frames], 0, CPU, repeats=True)
    for each, truth in zip(source.exposures, clean, strict=True):
        error = each.repeat.numpy().squeeze() - truth
        assert error.std() == pytest.approx(0.1 / 2**0.5, rel=0.2)
        assert abs(np.mean(error * (each.values.numpy().squeeze() - truth))) < 0.03 * 0.1**2
    model = denoisers.fit(noisy=frames, repeats=True, **SMALL)
    error = np.mean((np.array(model(frames)) - clean) ** 2)
    assert model.result["loss"] == "noise2noise"
    assert model.result["estimated_mse"] == pytest.approx(error, rel=0.1)
    assert error < np.mean((ndimage.uniform_filter(np.array(frames), (1, 3, 3)) - clean) ** 2)
    with pytest.raises(ValueError, match="same scene"):
        denoisers.fit(noisy=frames[2:4], repeats=True)


def test_held_out_pixels_have_no_weight_in_training():
    source = NoisyFiles(NOISY["white"]().astype("f4"), 0, CPU, usual_patch=32)
    held = source.pairs("train", source.samples).rows(source.validation_split(20)[1])
    y, _, weights = source.fresh_pairs(source.crops(20), 200, source.patch, 0)
    unused = torch.isin(y, torch.cat([source.test.y, held.y]))
    assert unused[weights == 0].all()
    assert unused[weights > 0].float().mean() < 0.01 < unused.float().mean() / 5  # equal by chance


def test_the_estimate_is_not_fooled_by_a_model_that_has_memorised():
    source = NoisyFiles(NOISY["white"](), 0, CPU, usual_patch=32)
    (each,), (unused,) = source.exposures, source.unused()

    class Memorised(torch.nn.Module):
        def forward(self, y):  # it gives back some of the very noise that it was trained on
            return torch.tensor(ndimage.uniform_filter(y.numpy(), (1, 1, 3, 3))) + leak

    memorised = Restorer(Memorised(), Layout((1, 32, 32), cut=True, reach=1))
    leak = 0.3 * (each.values - torch.tensor(CAMERA).float()) * ~unused
    honest = np.mean((ndimage.uniform_filter(each.values.numpy().squeeze(), 3) - CAMERA) ** 2)
    assert source.estimates(memorised)["estimated_mse"] == pytest.approx(honest, rel=0.25)


def test_sure_is_least_at_the_best_gain():
    clean, noise, draw = torch.randn(3, 64, 1, 1024, generator=torch.Generator().manual_seed(0))
    gains = torch.linspace(0, 1, 101)
    losses = [Sure()(lambda y, gain=gain: gain * y, 2 * clean + noise, draw) for gain in gains]
    # Its input has a signal of variance 2, and noise of variance 1.
    assert gains[np.argmin(losses)] == pytest.approx(2 / 3, abs=0.02)


@pytest.mark.parametrize(("radius", "leaks"), [(0, True), (2, False)])
def test_a_blind_spot_hides_correlated_noise_only_if_it_is_wide_enough(radius, leaks):
    noise = torch.tensor(ndimage.uniform_filter(white((16, 1, 96, 96)), (1, 1, 3, 3)))
    torch.manual_seed(0)
    copying, nothing = (
        np.mean([BlindSpot(radius)(restore, noise, noise) for _ in range(20)])
        for restore in (lambda y: 0.5 * y.roll(1, -1), torch.zeros_like)
    )
    assert (copying < nothing) == leaks


def test_the_training_command_needs_no_clean_path(train):
    np.save("noisy.npy", NOISY["white"]())
    sizes = " ".join(f"model.{key}={value}" for key, value in SMALL.items())
    run = train(f"data.noisy_path=noisy.npy data.axes=HW model.loss=blind_spot {sizes}")
    error = psnr(denoisers.load(run.folder)(np.load("noisy.npy")))
    assert psnr(run["estimated_mse"] ** 0.5, 0) == pytest.approx(error, abs=0.3)
    assert error > psnr(np.load("noisy.npy")) + 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"clean": NOISY["white"]()}, "are the same"),
        ({"sigma": 0.1}, "`sigma` has no effect"),
        ({"loss": "supervised"}, "needs clean data"),
        ({"loss": "noise2noise"}, "set `repeats`"),
        ({"noisy": CAMERA}, "no noise was found"),
    ],
)
def test_what_cannot_work_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        denoisers.fit(**{"noisy": NOISY["white"]()} | arguments)


def test_interpolated_noise_cannot_be_told_from_drawn_noise():
    # A colour camera's green: half of the pixels are the mean of their four neighbours.
    measured = np.indices(CAMERA.shape).sum(0) % 2 == 0
    cross = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
    noisy = 0.5 + 0.1 * ndimage.convolve(white() * measured, cross)
    (each,) = NoisyFiles(noisy, 0, CPU).exposures

    def giveaway(y):
        detail = ndimage.laplace(y) ** 2
        return detail[~measured].mean() / detail[measured].mean()

    assert giveaway(noisy) < 0.1
    assert giveaway(each.values.numpy().squeeze()) == pytest.approx(1, abs=0.05)
