import numpy as np
import pytest
import torch
from scipy import signal

from denoisers.deblurring.blurred_noise import white_noise
from denoisers.deblurring.brightness import Brightness
from denoisers.deblurring.data_step import DataStep
from denoisers.noise.correlation import WHITE
from denoisers.noise.measurement import MeasuredNoise


@pytest.mark.parametrize("poisson", [False, True])
@pytest.mark.parametrize(
    ("space", "sides"), [((20,), (6,)), ((7, 9), (3, 4)), ((4, 5, 3), (2, 3, 1))]
)
def test_the_change_is_that_of_a_dense_solve_with_unknown_borders(space, sides, poisson):
    rng, spread = np.random.default_rng(0), 0.3
    y, psf = rng.random(space), rng.random(sides)
    psf /= psf.sum()
    guess = rng.random(np.add(space, sides) - 1)
    units = np.eye(guess.size).reshape(-1, *guess.shape)
    blur = np.stack([signal.convolve(unit, psf, "valid").ravel() for unit in units], 1)
    noise, brightness = white_noise(0.1, len(space)), None
    doubt = np.full(guess.size, spread**2)
    if poisson:
        noise, brightness = (
            MeasuredNoise(0.1, 0.02, 0.006, (WHITE,) * len(space)),
            Brightness(0, 0.5),
        )
        doubt *= ((guess.ravel() / 0.5 + 0.25) / 1.25) ** 1.5
    weighted = blur.T / noise.variance(blur @ guess.ravel())
    misfit = y.ravel() - blur @ guess.ravel()
    expected = np.linalg.solve(weighted @ blur + np.diag(1 / doubt), weighted @ misfit)

    step = DataStep(torch.tensor(y)[None], torch.tensor(psf), noise, brightness)
    step.change(torch.tensor(1 - guess)[None], 1.0)  # what it leaves behind must do no harm
    found = step.change(torch.tensor(guess)[None], spread, exact=True)
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-10)
