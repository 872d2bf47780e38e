"""The measured noise against the noise that was added."""

import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import skimage.data
from scipy import ndimage

import denoisers
from denoisers.data.survey import Survey

CAMERA = skimage.data.camera() / 255


def white(shape=CAMERA.shape):
    return np.random.default_rng(0).standard_normal(shape)


@pytest.mark.parametrize("level", [10, 25, 50])
def test_white_noise_is_told_from_texture(level):
    clean = skimage.data.astronaut()[..., 1] / 255
    noisy = clean + level / 255 * white()
    noise = denoisers.estimate_noise(noisy)
    assert noise.sigma == pytest.approx(level / 255, rel=0.03)
    assert (noise.gain, noise.correlation, noise.is_clean) == (0, 0, False)
    assert np.diff(noisy).std() / 2**0.5 > 1.03 * level / 255 or level == 50


@pytest.mark.parametrize("photons", [3, 30, 300])
def test_poisson_gain_and_offset(photons):
    noisy = np.random.default_rng(1).poisson(CAMERA * photons) / photons + 0.03 * white()
    noise = denoisers.estimate_noise(noisy)
    assert noise.gain == pytest.approx(1 / photons, rel=0.1)
    for brightness in (0.1, 0.8):
        assert noise.variance(brightness) == pytest.approx(brightness / photons + 0.03**2, rel=0.1)


@pytest.mark.parametrize("widths", [(0.5, 0.5), (0.7, 0.7), (0, 0.8)])
def test_correlation_along_each_axis(widths):
    field = ndimage.gaussian_filter(white(), widths)
    field /= field.std()
    true = [np.mean(field * np.roll(field, 1, axis)) for axis in (0, 1)]
    noise = denoisers.estimate_noise(CAMERA + 0.06 * field)
    assert noise.correlations == pytest.approx(true, abs=0.04)
    assert noise.sigma == pytest.approx(0.06, rel=0.05)
    assert np.diff(0.06 * field).std() / 2**0.5 < 0.9 * 0.06  # what assuming white noise gives


def test_clipping_is_allowed_for():
    noisy = (CAMERA + 0.15 * white()).clip(0, 1)
    noise = denoisers.estimate_noise(noisy)
    assert (noise.sigma, noise.gain) == (pytest.approx(0.15, rel=0.03), 0)
    assert (noisy - CAMERA).std() < 0.93 * 0.15


def filaments():
    """Thin bright lines on a dark ground, through a lens. No bright block is flat."""
    field = ndimage.gaussian_filter(np.random.default_rng(2).standard_normal(CAMERA.shape), 5)
    return 0.02 + ndimage.gaussian_filter(1.0 * (np.abs(field) < 0.004), 1)


@pytest.mark.parametrize(("photons", "read"), [(10, 0), (40, 1), (200, 0)])
def test_poisson_noise_on_filaments_is_not_taken_for_the_backgrounds(photons, read):
    clean = filaments()
    noisy = (np.random.default_rng(1).poisson(clean * photons) + read * white()) / photons
    noise = denoisers.estimate_noise(noisy)
    assert noise.gain == pytest.approx(1 / photons, rel=0.1)
    assert noise.sigma == pytest.approx((noisy - clean).std(), rel=0.05)


def test_correlated_noise_on_filaments_is_not_taken_for_poisson():
    field = ndimage.gaussian_filter(white(), 0.7)
    noise = denoisers.estimate_noise(filaments() + 0.1 * field / field.std())
    assert (noise.sigma, noise.gain) == (pytest.approx(0.1, rel=0.05), 0)


def test_a_background_that_is_half_clipped_still_shows_the_noise():
    noise = denoisers.estimate_noise((filaments() + 0.1 * white()).clip(0, 1))
    assert (noise.sigma, noise.correlation) == (pytest.approx(0.1, rel=0.03), 0)


def test_a_smooth_random_scene_is_no_correlated_noise():
    scene = ndimage.gaussian_filter(np.random.default_rng(1).standard_normal(CAMERA.shape), 1.5)
    noise = denoisers.estimate_noise(scene + 0.02 * white())
    assert (noise.sigma, noise.correlation) == (pytest.approx(0.02, rel=0.03), 0)


def test_counts_of_zero_are_no_clipping():
    noise = denoisers.estimate_noise(np.random.default_rng(1).poisson(CAMERA / 2) * 2.0)
    assert noise.gain == pytest.approx(2, rel=0.03)


def test_hot_pixels_are_passed_over():
    noisy = CAMERA + 0.05 * white() + (np.random.default_rng(1).random(CAMERA.shape) < 0.005)
    assert denoisers.estimate_noise(noisy).sigma == pytest.approx(0.05, rel=0.03)
    assert (noisy - CAMERA).std() > 1.5 * 0.05


@pytest.mark.parametrize(("shape", "axes"), [((40, 500), "NT"), ((24, 40, 40), "ZHW")])
def test_signals_and_volumes(shape, axes):
    clean = 5 * ndimage.gaussian_filter(np.random.default_rng(1).standard_normal(shape), 4)
    noise = denoisers.estimate_noise(clean + 0.03 * white(shape), axes)
    assert (noise.sigma, noise.correlation) == (pytest.approx(0.03, rel=0.03), 0)


@pytest.mark.parametrize("name", ["camera", "coins", "moon", "brick", "chelsea", "text"])
def test_a_clean_picture_has_no_noise(name):
    assert denoisers.estimate_noise(getattr(skimage.data, name)()).is_clean


def test_too_little_data_is_refused():
    with pytest.raises(ValueError, match="too little data"):
        denoisers.estimate_noise(white((3, 3)))


def test_a_file_with_a_little_more_noise_is_an_exception():
    gains = [0.02, 0.02, 0.02, 0.02, 0.024]
    rng = np.random.default_rng(0)
    survey = Survey.of([rng.poisson(CAMERA / gain) * gain for gain in gains])
    assert [run.noises[0].gain for run in survey.runs] == pytest.approx(gains, rel=0.05)
    assert len(survey.exceptions()) == 1


def test_the_command_names_the_files_that_differ(command):
    Path("noisy").mkdir()
    for index, sigma in enumerate([10, 10, 10, 20]):
        noisy = 64 + 128 * CAMERA + sigma * np.roll(white(), index, 0)
        iio.imwrite(f"noisy/{index}.png", noisy.round().clip(0, 255).astype("u1"))
    found = json.loads(command("noise noisy --json --plot variance.png"))
    assert found["sigma"] == pytest.approx(10 / 255, rel=0.03)
    assert (found["gain"], found["correlation"]) == (0, 0)
    assert found["offset"] == pytest.approx(found["sigma"] ** 2)
    ((name, other),) = found["exceptions"].items()
    assert (Path(name).name, other["sigma"]) == ("3.png", pytest.approx(20 / 255, rel=0.03))
    assert iio.imread("variance.png").std() > 0
    with pytest.raises(SystemExit, match="must be a new"):
        command("noise noisy --plot variance.png")
