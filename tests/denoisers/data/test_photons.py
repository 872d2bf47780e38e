"""Noise for few photons, against what independent halves of a Poisson count must obey."""

import numpy as np
import pytest
import torch
from scipy import stats

from denoisers.data.noisy import NoisyFiles
from denoisers.data.photons import black_variance, shot_and_read, split_photons
from denoisers.data.stream import Stream

CPU = torch.device("cpu")


@pytest.mark.parametrize("count", [0.0, 0.1, 0.6, 1.0, 2.4, 7.0])
def test_the_noise_has_no_mean_and_the_counts_variance(count):
    noise = split_photons(torch.full((400_000,), count), Stream(CPU, 0))
    assert float(noise.mean()) == pytest.approx(0, abs=0.01)
    assert float(noise.var()) == pytest.approx(count, rel=0.02)


def test_whole_counts_become_two_independent_poisson_frames():
    count = torch.tensor(np.random.default_rng(0).poisson(1.5, 400_000), dtype=torch.float32)
    noise = split_photons(count, Stream(CPU, 0))
    halves = ((count + sign * noise).numpy() / 2 for sign in (1, -1))
    found = np.histogram2d(*halves, bins=np.arange(5) - 0.5)[0] / len(count)
    each = stats.poisson(0.75).pmf(range(4))
    assert found == pytest.approx(np.outer(each, each), abs=2e-3)


@pytest.mark.parametrize("read", [0.0, 0.4, 1.5])
def test_read_noise_is_told_from_the_photons(read):
    rng, shape = np.random.default_rng(0), (1, 300, 300)
    y = torch.tensor(rng.poisson(0.3, shape) + read * rng.standard_normal(shape))
    assert black_variance(y) ** 0.5 == pytest.approx(read, rel=0.1)
    shot, rest = shot_and_read(y + read**2, read**2)
    assert min(shot.min(), rest.min()) >= 0
    assert float((shot + rest).mean()) == pytest.approx(0.3 + read**2, rel=0.05)


def test_training_adds_all_of_the_noise_and_makes_no_pixel_darker_than_black():
    rate = np.repeat([0.5, 1.0, 2.0, 4.0], 96) * np.ones((384, 1))
    source = NoisyFiles(np.random.default_rng(0).poisson(rate) / 8, 0, CPU)
    y, noise, _ = source.fresh_pairs(source.crops(0), 1000, (1, 8, 8), 0)
    assert float(noise.std()) == pytest.approx(source.sigma, rel=0.03)
    dim = y.amin(1, keepdim=True) >= y.quantile(0.2, dim=1, keepdim=True) - 0.1 * source.sigma
    below = (y + noise < y.amin(1, keepdim=True) - 0.2 * source.sigma)[dim.flatten()]
    assert len(below) > 300 and below.float().mean() < 0.005  # normal noise gives about 0.05
