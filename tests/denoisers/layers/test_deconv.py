import copy
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from denoisers import CircularConv, CircularDeconv
from denoisers.layers import deconv
from denoisers.linalg import memory

REAL, COMPLEX = torch.float64, torch.complex128


def draw(*shape, dtype=REAL, seed=0):
    return torch.randn(shape, dtype=dtype, generator=torch.Generator().manual_seed(seed))


def dense(kernel, size):
    """The operator, written out from its definition."""
    matrix = 0
    for taps in itertools.product(*map(range, kernel.shape[2:])):
        shift = np.ones((1, 1))
        for tap, length in zip(taps, size, strict=True):
            shift = np.kron(shift, np.roll(np.eye(length), tap, axis=1))
        matrix = matrix + np.kron(kernel[(..., *taps)].numpy(), shift)
    return matrix


def dense_solve(kernel, y, lam):
    a = dense(kernel, y.shape[1:])
    stacked = np.vstack([a, np.sqrt(lam) * np.eye(a.shape[1])])
    target = np.append(y.numpy().ravel(), np.zeros(a.shape[1]))
    return np.linalg.lstsq(stacked, target, rcond=1e-12)[0]


def relative(found, expected):
    return np.linalg.norm(np.ravel(found) - np.ravel(expected)) / np.linalg.norm(expected)


SHAPES = [
    ((1, 1, 3), (15,)),
    ((3, 1, 4), (8,)),
    ((1, 3, 4), (9,)),
    ((3, 2, 15), (15,)),
    ((2, 3, 5), (16,)),
    ((4, 4, 2), (7,)),
    ((12, 9, 3), (19,)),  # these four hold the response on 2k frequencies
    ((9, 14, 4), (16,)),
    ((17, 8, 2, 2), (6, 7)),
    ((8, 17, 2, 3), (7, 4)),
    ((100, 97, 2), (6,)),  # the Gram matrix in strips
    ((1, 1, 3, 4), (17, 19)),
    ((2, 3, 2, 3), (5, 4)),
]


@pytest.mark.parametrize(("shape", "size"), SHAPES)
@pytest.mark.parametrize(
    ("of_kernel", "of_signal"), list(itertools.product([REAL, COMPLEX], repeat=2))
)
def test_layers_match_dense_algebra(shape, size, of_kernel, of_signal):
    kernel = draw(*shape, dtype=of_kernel)
    x = draw(shape[1], *size, dtype=of_signal, seed=1)
    y = draw(shape[0], *size, dtype=of_signal, seed=2)
    conv, a = CircularConv(kernel), dense(kernel, size)
    assert conv(x).shape == y.shape
    assert conv(x).is_complex() == (COMPLEX in (of_kernel, of_signal))
    assert relative(conv(x), a @ x.numpy().ravel()) < 1e-12
    assert relative(conv.adjoint(y), a.conj().T @ y.numpy().ravel()) < 1e-12
    for lam in (0.3, 0.0):
        expected = dense_solve(kernel, y, lam)
        for keep_factors in (True, False):
            assert relative(CircularDeconv(kernel, lam, keep_factors)(y), expected) < 1e-10


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 6), st.integers(0, 20), st.booleans())
def test_adjoint_and_normal_equations(ny, nx, k, spare, real):
    dtype = REAL if real else COMPLEX
    kernel = draw(ny, nx, k, dtype=dtype)
    x, y = draw(2, 3, nx, k + spare, dtype=dtype), draw(2, 3, ny, k + spare, dtype=dtype, seed=1)
    conv = CircularConv(kernel)
    gap = (conv(x).conj() * y).sum() - (x.conj() * conv.adjoint(y)).sum()
    assert gap.abs() < 1e-12 * conv(x).norm() * y.norm()
    solved = CircularDeconv(kernel, 0.2)(y)
    assert relative(conv.adjoint(y - conv(solved)), 0.2 * solved) < 1e-10


@pytest.mark.parametrize("taps", [[1, 2, 3], [1, 2, 3, 4]])
def test_impulse_gives_a_circulant_column(taps):
    kernel = torch.tensor([[taps]])
    expected = np.zeros(8)
    expected[-np.arange(len(taps))] = taps
    assert CircularConv(kernel)(torch.eye(8, dtype=REAL)[:1])[0].numpy() == pytest.approx(expected)


@pytest.mark.parametrize("channels", [(1, 1), (3, 2), (2, 3), (12, 9)])
def test_null_frequency_gives_the_minimum_norm_solution(channels):
    kernel, y = draw(*channels, 1) * torch.ones(3, dtype=REAL), draw(channels[0], 18, seed=1)
    assert relative(CircularDeconv(kernel, 0)(y), dense_solve(kernel, y, 0)) < 1e-10


@pytest.mark.parametrize("lam", [0, 1e-9])
def test_ill_conditioned_and_rank_deficient_kernels(lam):
    for column in (1e-4, 0):
        kernel, y = draw(4, 3, 2), draw(4, 6, seed=1)
        kernel[:, 2] = kernel[:, 1] + column * kernel[:, 2]
        expected = dense_solve(kernel, y, lam)
        assert relative(CircularDeconv(kernel, lam)(y), expected) < (1e-9 if lam == 0 else 1e-5)


@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
def test_penalty_per_frequency(dtype):
    kernel, y, lam = draw(2, 3, 4, dtype=dtype), draw(2, 9, dtype=dtype), draw(9).exp()
    dft = np.fft.fft(np.eye(9), norm="ortho")
    penalty = np.kron(np.eye(3), dft.conj().T * lam.numpy() @ dft)
    a = dense(kernel, (9,))
    normal = a.conj().T @ a + (penalty.real if dtype == REAL else penalty)
    expected = np.linalg.solve(normal, a.conj().T @ y.numpy().ravel())
    assert relative(CircularDeconv(kernel, lam)(y), expected) < 1e-10


@pytest.mark.parametrize("shape", [(1, 1, 2), (3, 2, 2), (2, 3, 2), (9, 8, 2), (2, 1, 2, 2)])
@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
def test_gradients_reach_input_kernel_and_penalty(shape, dtype):
    size = (6,) if len(shape) == 3 else (3, 4)
    inputs = [draw(*shape, dtype=dtype), draw(*size).exp(), draw(shape[0], *size, dtype=dtype)]
    inputs = [value.requires_grad_() for value in inputs]

    def solve(kernel, lam, y):
        return CircularConv(kernel)(CircularDeconv(kernel, lam)(y))

    assert torch.autograd.gradcheck(solve, inputs, fast_mode=True)
    assert torch.autograd.gradgradcheck(solve, inputs, fast_mode=True)


@pytest.mark.parametrize("shape", [(3, 2, 4), (100, 90, 8)])
def test_factors_are_reused_until_something_changes(shape, monkeypatch):
    calls, factorise = [], deconv.factorise
    monkeypatch.setattr(deconv, "factorise", lambda *a: calls.append(1) or factorise(*a))
    layer = CircularDeconv(nn.Parameter(draw(*shape)), nn.Parameter(torch.tensor(0.5)))
    y, optimizer = draw(shape[0], 8), torch.optim.SGD(layer.parameters(), 1e-3)
    for _ in range(2):
        layer(y).square().sum().backward()
    assert len(calls) == 1
    for change in (
        optimizer.step,
        lambda: layer.kernel.data[1, 1, 2].add_(1e-7),
        lambda: layer.kernel.data.neg_(),
        lambda: layer.lam.data.add_(0.1),
    ):
        change()
        fresh = CircularDeconv(layer.kernel.detach().clone(), layer.lam.detach().clone())
        assert relative(layer(y).detach(), fresh(y)) < 1e-12


@pytest.mark.parametrize(("shape", "size"), SHAPES[3:])
def test_working_in_small_pieces_changes_nothing(shape, size, monkeypatch):
    kernel, y = draw(*shape), draw(3, shape[0], *size)
    whole = CircularDeconv(kernel, 0.1)(y)
    monkeypatch.setattr(memory, "_CHUNK_VALUES", 16)
    assert relative(CircularDeconv(kernel, 0.1)(y), whole) < 1e-12


@pytest.mark.parametrize("channels", [(400, 160), (160, 400)])
def test_many_channels_in_single_precision(channels):
    kernel, y = draw(*channels, 2) / 28, draw(channels[0], 8)
    single = CircularDeconv(kernel.float(), 0.1)(y.float())
    assert relative(single, dense_solve(kernel, y, 0.1)) < 1e-5


def test_double_converts_a_complex_kernel():
    layer = CircularDeconv(draw(2, 2, 3, dtype=torch.complex64), 0.1)
    assert layer(draw(2, 5, dtype=torch.float32)).dtype == torch.complex64
    assert layer.double().kernel.dtype == COMPLEX


@pytest.mark.parametrize(
    ("lam", "shape", "message"),
    [
        (0.1, (2, 3), "larger than the signal"),
        (0.1, (3, 8), "must have shape"),
        (-1, (2, 8), "lam"),
        (torch.ones(3), (2, 8), "lam"),
    ],
)
def test_bad_input_is_named(lam, shape, message):
    with pytest.raises(ValueError, match=message):
        CircularDeconv(draw(2, 2, 4), lam)(draw(*shape))


@pytest.mark.parametrize("lam", [0, 0.3])
@pytest.mark.parametrize("dtype", [REAL, COMPLEX])
@pytest.mark.parametrize(("shape", "size"), SHAPES)
def test_the_frozen_inverse_is_a_dense_solve(shape, size, dtype, lam):
    kernel, y = draw(*shape, dtype=dtype), draw(shape[0], *size, dtype=dtype, seed=1)
    found = CircularDeconv(kernel, lam).frozen(y)(y)
    assert relative(found, dense_solve(kernel, y, lam)) < 1e-10


@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64])
@pytest.mark.parametrize("shape", [(70, 33, 3), (32, 65, 9)])
def test_many_calls_change_only_the_speed(shape, dtype):
    kernel, y = draw(*shape, dtype=dtype) / 20, draw(70, shape[0], 9, dtype=dtype, seed=1)
    exact = CircularDeconv(kernel, 0.1)(y.to(torch.promote_types(dtype, REAL)))
    layer = CircularDeconv(kernel, 0.1)
    assert max(relative(layer(y), exact) for _ in range(40)) < 3e-6 and layer._frozen
    assert relative(copy.deepcopy(layer)(y[0]), exact[0]) < 3e-6
    assert layer(y.clone().requires_grad_()).requires_grad
    assert relative(torch.func.jvp(layer, (y,), (y,))[1], exact) < 3e-6
    frozen = layer.frozen(y)
    kernel.data.neg_()
    assert max(relative(layer(y), -exact), relative(frozen(y), exact)) < 3e-6
    with pytest.raises(ValueError, match="was frozen for"):
        frozen(y[..., :8])
