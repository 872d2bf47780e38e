"""SOAP (Vyas et al., 2024): Adam, in the eigenbasis of the gradients' covariance on each axis."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

_COVARIANCE_DECAY = 0.95
_LARGEST_SPIKE = 3.0  # times the usual size of a gradient
_EARLY_STEPS = 16  # the covariances change quickly at first


class Soap(torch.optim.Optimizer):
    """Takes far fewer steps than Adam to train a small convolutional network.

    A kernel has three axes here: outputs, taps and inputs. Weights of one shape are stacked and
    updated together, since on a small network the time goes in calls, not in arithmetic.

    Args:
        params: the weights, or groups of them, as for any torch optimiser.
        lr: about the largest change that one step makes to a weight.
        betas: the decay of the gradient's running mean, and of its square's.
        weight_decay: as in AdamW.
        refresh: steps between eigendecompositions.

    Example:
        >>> layer = torch.nn.Conv2d(4, 4, 3)
        >>> optimizer = Soap(layer.parameters(), lr=0.01)
        >>> layer(torch.rand(2, 4, 8, 8)).square().mean().backward()
        >>> optimizer.step()
    """

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 0.01,
        betas: tuple[float, float] = (0.9, 0.99),
        weight_decay: float = 0.0,
        refresh: int = 40,
    ) -> None:
        settings = {"lr": lr, "betas": betas, "weight_decay": weight_decay, "refresh": refresh}
        super().__init__(params, settings)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """One update. Returns the loss, if a `closure` computes it."""
        loss = closure() if closure else None
        with torch.no_grad():
            for group in self.param_groups:
                by_shape = defaultdict(list)
                for weight in group["params"]:
                    if weight.grad is not None:
                        by_shape[weight.shape].append(weight)
                for weights in by_shape.values():
                    self._update(weights, group)
        return loss

    def _update(self, weights: list[Tensor], group: dict[str, Any]) -> None:
        views = [_inputs_last(weight) for weight in weights]
        gradients = torch.stack([_inputs_last(weight.grad) for weight in weights])
        if gradients.ndim > 3:
            gradients = gradients.flatten(2, -2).squeeze((2, 3))
        direction = _direction(gradients, self.state[weights[0]], group)
        if group["weight_decay"]:
            torch._foreach_mul_(views, 1 - group["lr"] * group["weight_decay"])
        torch._foreach_add_(views, direction.view(-1, *views[0].shape).unbind(), alpha=-group["lr"])


def _inputs_last(weight: Any) -> Tensor:
    return weight.movedim(1, -1) if weight.ndim > 1 else weight


def _direction(gradients: Tensor, state: dict[str, Any], group: dict[str, Any]) -> Tensor:
    """The step for a stack of gradients (weights, *axes). Both moments are kept rotated."""
    if not state:
        count, *sizes = gradients.shape
        state["step"] = 0
        state["mean"], state["square"] = torch.zeros_like(gradients), torch.zeros_like(gradients)
        state["covariances"] = [gradients.new_zeros(count, size, size) for size in sizes]
        state["bases"] = []
    step = state["step"] = state["step"] + 1
    gradients = _without_spikes(gradients, state["square"])
    if step <= _EARLY_STEPS or step % 2 == 0:
        for axis, covariance in enumerate(state["covariances"], 1):
            rows = gradients.movedim(axis, 1).reshape(*covariance.shape[:2], -1)
            covariance.baddbmm_(rows, rows.mT, beta=_COVARIANCE_DECAY)
    if step % group["refresh"] == 0 or (step <= _EARLY_STEPS and step.bit_count() == 1):
        mean = _rotate(state["mean"], [basis.mT for basis in state["bases"]])
        state["bases"] = [_eigenvectors(covariance) for covariance in state["covariances"]]
        state["mean"] = _rotate(mean, state["bases"])

    first, second = group["betas"]
    rotated = _rotate(gradients, state["bases"])
    state["mean"].lerp_(rotated, 1 - first)
    state["square"].lerp_(rotated.square(), (1 - second) / (1 - second**step))
    nesterov = state["mean"].lerp(rotated, 1 - first)
    # Just after the bases turn, the squares are out of date, and the ratio can be huge.
    ratio = nesterov.mul_((state["square"] + 1e-24).rsqrt_()).clamp_(-1, 1)
    return _rotate(ratio, [basis.mT for basis in state["bases"]])


def _without_spikes(gradients: Tensor, squares: Tensor) -> Tensor:
    """One spike would swell the `squares`, and so stall training for hundreds of steps."""
    rows = gradients.reshape(len(gradients), -1)
    allowed = _LARGEST_SPIKE * squares.view_as(rows).sum(1, True).sqrt() / rows.norm(2, 1, True)
    return (rows * torch.where(allowed > 0, allowed, 1).clamp_(max=1)).view_as(gradients)


def _rotate(stack: Tensor, bases: list[Tensor]) -> Tensor:
    """Multiplies each axis by its basis. Each product also moves its axis to the end."""
    for basis in bases:
        count, size, *rest = stack.shape
        stack = torch.bmm(stack.view(count, size, -1).mT, basis).view(count, *rest, size)
    return stack


def _eigenvectors(covariances: Tensor) -> Tensor:
    """Gradients that have overflowed are left for the loss to reveal, not for LAPACK."""
    scaled = covariances / covariances.abs().amax((1, 2), keepdim=True)
    return torch.linalg.eigh(scaled.nan_to_num(0, 0, 0)).eigenvectors.contiguous()
