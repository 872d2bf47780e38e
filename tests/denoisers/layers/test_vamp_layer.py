import pytest
import torch

from denoisers import CircularConv, CircularDeconv
from denoisers.layers import vamp
from denoisers.layers.priors import MixturePrior, SoftThreshold, SparsePrior, squared
from denoisers.layers.vamp import VampDeconv
from denoisers.linalg.response import Grid
from denoisers.linalg.response_basis import SingularBasis
from denoisers.linalg.response_polynomial import PolynomialRidge
from theory.vamp import sparse_error_curve

DTYPES = pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])


def sparse(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype) * (torch.rand(shape) < 0.1) / 0.1**0.5


def problem(ny, nx, k, sigma=0.1):
    torch.manual_seed(0)
    kernel, x = torch.randn(ny, nx, k) / (k * ny) ** 0.5, sparse(2, nx, 128)
    return kernel, CircularConv(kernel)(x) + sigma * torch.randn(2, ny, 128), x


@DTYPES
@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 5, 4), (5, 3, 4), (9, 14, 2), (14, 9, 2)])
@pytest.mark.parametrize("length", [7, 12])
def test_one_factorisation_gives_ridge_at_every_penalty(shape, length, dtype):
    torch.manual_seed(0)
    kernel, y = torch.randn(shape, dtype=dtype), torch.randn(2, shape[0], length, dtype=dtype)
    basis = SingularBasis(kernel, Grid((length,), not dtype.is_complex))
    for lam in (1e-3, 5):
        x = basis.ridge(basis.observe(y), torch.tensor(lam, dtype=torch.float64))[0]
        torch.testing.assert_close(x, CircularDeconv(kernel, lam)(y), rtol=0, atol=1e-10)
    for mean in (basis.mean(basis.eigenvalues), basis.all_eigenvalues().mean()):
        assert float(mean) == pytest.approx(float(squared(kernel).sum()) / shape[1])


@DTYPES
@pytest.mark.parametrize("name", ["sparse", "soft", "learned"])
def test_priors_have_their_own_slope_and_the_error_that_quadrature_gives(name, dtype):
    torch.manual_seed(0)
    x = sparse(1, 1, 2**19, dtype=dtype)
    prior = SoftThreshold() if name == "soft" else SparsePrior(0.1, 1.0)
    if name == "learned":
        prior = MixturePrior(8, dtype.is_complex).fit(sparse(4096, dtype=dtype), power=1.0)
    q, noise = x + 0.5 * torch.randn_like(x), torch.full(x.shape, 0.25, dtype=torch.float64)
    estimate, slopes = prior(q, noise)
    steps = [1e-8, 1e-8j] if dtype.is_complex else [1e-8]
    numeric = sum(((prior(q + step, noise)[0] - estimate) / step).real for step in steps)
    torch.testing.assert_close(slopes, numeric / len(steps), rtol=0, atol=1e-5)
    curve = sparse_error_curve(0.1, 1, dtype.is_complex, 1.3 if name == "soft" else None)
    found = float(squared(estimate - x).mean()), float(slopes.mean())
    assert found == pytest.approx(curve(0.5), rel=0.03)


def test_the_kernel_is_factorised_once_until_it_changes(monkeypatch):
    calls = []
    monkeypatch.setattr(vamp, "SingularBasis", lambda *a: calls.append(1) or SingularBasis(*a))
    kernel, y, _ = problem(8, 16, 8)
    layer = VampDeconv(kernel, 0.1, SparsePrior(0.1, 1.0), iterations=5)
    both = layer(y)
    torch.testing.assert_close(layer(y[0]), both[0], rtol=0, atol=1e-3)
    assert not torch.allclose(layer.for_other_noise(3)(y), both, atol=1e-2)
    assert len(calls) == 1
    layer.kernel.neg_()
    torch.testing.assert_close(layer(y), -both, rtol=0, atol=1e-3)


def test_one_tap_converges_where_one_noise_level_for_all_times_does_not(monkeypatch):
    kernel, y, x = problem(100, 200, 1)
    layer = VampDeconv(kernel, 0.1, SparsePrior(0.1, 1.0))
    assert squared(layer(y) - x).mean() < 0.005
    monkeypatch.setattr(vamp, "_FEWEST_POOLED", 10**9)
    monkeypatch.setattr(vamp, "_DIVERGED", torch.inf)
    assert squared(layer(y) - x).mean() > 0.05


def test_divergence_is_an_error():
    kernel, y, _ = problem(2, 100, 16)
    with pytest.raises(ValueError, match="VAMP diverged"):
        VampDeconv(kernel, 0.1, SoftThreshold())(y)


@pytest.mark.parametrize("ny", [32, 64, 96])
def test_without_noise_recovery_is_exact_and_silence_stays_silent(ny):
    kernel, y, x = problem(ny, 64, 16, sigma=0)
    layer = VampDeconv(kernel, 0, SparsePrior(0.1, 1.0))
    assert squared(layer(y) - x).mean() < 1e-9
    assert not layer(0 * y).any()


@pytest.mark.parametrize(
    ("k", "dtype"), [(1, torch.float32), (5, torch.complex64), (60, torch.float64)]
)
def test_one_signal_needs_no_factorisation_and_follows_the_exact_iteration(k, dtype):
    torch.manual_seed(0)
    kernel, x = (
        torch.randn(64, 140, k, dtype=dtype) / (64 * k) ** 0.5,
        sparse(140, 257, dtype=dtype),
    )
    y = CircularConv(kernel)(x) + 0.1 * torch.randn(64, 257, dtype=dtype)
    layer, errors = VampDeconv(kernel, 0.1, SparsePrior(0.1, 1.0), iterations=8), {}
    for factorise in (False, True):
        observed, state = layer.start(y, factorise)
        states = [state := layer.step(observed, state) for _ in range(8)]
        errors[type(layer.basis)] = [float(squared(s.estimate - x).mean()) for s in states]
    assert errors[PolynomialRidge] == pytest.approx(errors[SingularBasis], rel=0.03)
    assert errors[PolynomialRidge][-1] < 0.01


@pytest.mark.parametrize("kind", ["a mean", "smooth", "twin channels", "nearly square", "zero"])
def test_a_spectrum_that_no_low_degree_fits_is_noticed(kind):
    torch.manual_seed(0)
    kernel = torch.randn(64, 128, 4)
    kernel = {
        "a mean": kernel + 0.3,
        "smooth": kernel[..., :1].expand(-1, -1, 4),
        "twin channels": kernel[torch.arange(64).clamp(min=1)],
        "nearly square": kernel[:, :70],
        "zero": 0 * kernel,
    }[kind]
    assert not PolynomialRidge(kernel, Grid((256,), True, torch.float32)).is_accurate
