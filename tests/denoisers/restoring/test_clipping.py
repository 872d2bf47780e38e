"""Clipped noise, against the noise that it was cut from."""

import numpy as np
import pytest
import torch
from scipy import stats

from denoisers.noise.correlation import WHITE
from denoisers.noise.measurement import MeasuredNoise
from denoisers.restoring.clipping import unclipped, within_limits

SIGMA = 0.1


def noise_of(axes):
    return MeasuredNoise(SIGMA, 0.0, SIGMA**2, (WHITE,) * axes)


def clipped(level, space=(200, 200)):
    noisy = level + SIGMA * np.random.default_rng(0).standard_normal((1, 1, *space))
    return torch.tensor(noisy.clip(0, 1))


@pytest.mark.parametrize("space", [(40_000,), (200, 200), (34, 34, 34)])
@pytest.mark.parametrize("level", [0.0, 0.08, 0.95])
def test_filled_values_make_the_noise_normal_again(level, space):
    y = clipped(level, space)
    filled = unclipped(y, [noise_of(len(space))])
    assert stats.kstest((filled.flatten() - level) / SIGMA, "norm").statistic < 0.015
    assert torch.equal(filled != y, (y == 0) | (y == 1))


def test_counts_of_zero_and_clean_pictures_are_not_filled():
    photons = MeasuredNoise(SIGMA, 0.1, 0.0, (WHITE,) * 2)
    clean = MeasuredNoise(SIGMA, 0.0, SIGMA**2, (WHITE,) * 2, is_clean=True)
    y = clipped(0.05).expand(-1, 2, -1, -1)
    assert torch.equal(unclipped(y, [photons, clean]), y)


@pytest.mark.parametrize("level", [0.02, 0.1, 0.97])
def test_the_value_behind_a_clipped_mean_is_found(level):
    y = clipped(level)
    found = within_limits(torch.full_like(y, y.mean()), y, [noise_of(2)], biased=True)
    assert float(found.mean()) == pytest.approx(level, abs=2e-3)


def test_a_restored_value_stays_within_the_limits():
    y, restored = clipped(0.05), torch.linspace(-0.3, 0.9, 200).expand(1, 1, 200, 200)
    found = within_limits(restored, y, [noise_of(2)])
    assert found.numpy() == pytest.approx(restored.clamp(min=0).numpy(), abs=1e-6)
