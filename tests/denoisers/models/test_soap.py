import io

import pytest
import torch
from torch import nn

from denoisers.models.soap import Soap


def problem():
    """A convolution to be recovered from inputs whose channels are nearly collinear."""
    torch.manual_seed(0)
    mixing = torch.linalg.qr(torch.randn(8, 8)).Q * torch.logspace(0, -2, 8)
    y = mixing @ torch.randn(16, 8, 32)
    x = nn.Conv1d(8, 4, 3)(30 * y).detach()
    return nn.Conv1d(8, 4, 3), 3 * y, x / 10


def descend(layer, y, x, optimizer, rates):
    for rate in rates:
        optimizer.param_groups[0]["lr"] = float(rate)
        optimizer.zero_grad()
        (loss := (layer(y) - x).square().mean()).backward()
        optimizer.step()
    return float(loss.detach())


def test_it_solves_an_ill_conditioned_problem_that_adam_does_not():
    def best(kind):
        return min(
            descend(layer, y, x, kind(layer.parameters()), torch.linspace(rate, 0, 100))
            for rate in (0.01, 0.03, 0.1)
            for layer, y, x in [problem()]
        )

    assert best(Soap) < best(torch.optim.Adam) / 30


def test_stacked_weights_move_as_they_would_alone():
    torch.manual_seed(0)
    gradients = torch.randn(50, 2, 4, 3, 3, 3, dtype=torch.float64)
    together, apart = ([torch.zeros_like(g) for g in gradients[0]] for _ in range(2))
    optimizers = [Soap(together), *(Soap([weight]) for weight in apart)]
    for pair in gradients:
        for weight, gradient in zip(together + apart, [*pair, *pair], strict=True):
            weight.grad = gradient
        for optimizer in optimizers:
            optimizer.step()
    assert together[0].abs().mean() > 0.01
    torch.testing.assert_close(together, apart)


def test_it_resumes_exactly_from_its_saved_state():
    layer, y, x = problem()
    whole = descend(layer, y, x, Soap(layer.parameters()), [0.01] * 60)
    layer, y, x = problem()
    descend(layer, y, x, first := Soap(layer.parameters()), [0.01] * 25)
    torch.save(first.state_dict(), file := io.BytesIO())
    second = Soap(layer.parameters())
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert descend(layer, y, x, second, [0.01] * 35) == whole


@pytest.mark.parametrize("shape", [(), (3,), (3, 2), (3, 2, 1), (3, 1, 2, 2), (3, 2, 2, 2, 2)])
def test_a_zero_gradient_leaves_only_the_weight_decay(shape):
    weight = torch.ones(shape)
    weight.grad = torch.zeros(shape)
    Soap([weight], lr=0.1, weight_decay=0.5).step()
    torch.testing.assert_close(weight, torch.full(shape, 0.95))


def test_one_huge_gradient_does_not_stall_it():
    weight = torch.zeros(3)
    optimizer = Soap([weight], lr=0.01)
    for step in range(120):
        weight.grad = torch.full((3,), 1e6 if step == 20 else 1.0)
        before = weight.clone()
        optimizer.step()
    assert (weight - before).norm() > 0.008
