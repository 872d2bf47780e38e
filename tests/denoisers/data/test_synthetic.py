import numpy as np
import pytest
import torch

import theory


@pytest.mark.parametrize("name", ["subspace", "power_law", "sparse", "files"])
def test_more_data_extends_the_training_set_and_keeps_the_test_set(source, name, photos):
    options = {"path": photos} if name == "files" else {"n": 16}
    small, large = (source(name, samples=size, **options) for size in (700, 5000))
    few, many = small.pairs("train", 700), large.pairs("train", 5000)
    torch.testing.assert_close(few, many.rows(slice(700)), rtol=0, atol=1e-7)
    assert torch.equal(small.test.y, large.test.y)
    assert not torch.equal(small.test.y, source(name, seed=1, samples=700, **options).test.y)


@pytest.mark.parametrize("name", ["subspace", "power_law", "sparse"])
def test_exact_error_matches_sampling(source, name):
    data = source(name, n=12)
    weight = torch.randn(12, 12, generator=torch.Generator().manual_seed(0)) / 6
    y, x = data.pairs("test", 200_000)
    sampled = (y @ weight.T - x).square().sum(1).mean()
    assert float(data.covariance.error(weight)) == pytest.approx(float(sampled), rel=0.02)


@pytest.mark.parametrize("innovations", ["gaussian", "sign"])
@pytest.mark.parametrize("is_complex", [True, False])
def test_conv_signals_have_their_stated_spectrum(source, innovations, is_complex):
    options = {"ny": 8, "delta": 0.01, "length": 16, "kernel_width": 4, "samples": 30}
    problem = source(
        "conv", ar=0.9, signal_var=2, innovations=innovations, complex=is_complex, **options
    ).convolution()
    measured = (np.abs(np.fft.fft(problem.train.x, norm="ortho")) ** 2).mean((0, 1))
    assert measured == pytest.approx(theory.ar1_periodogram(16, 2, 0.9), rel=0.04)
    assert problem.train.y.is_complex() == is_complex
    assert float(problem.kernel.abs().square().mean()) == pytest.approx(1 / 32, rel=0.03)
