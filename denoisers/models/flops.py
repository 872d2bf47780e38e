"""FLOPs of training, as the textbook method would spend them. A multiply-add counts as two.

Our own short cuts are not counted, so that a figure compares with those of other tools.
"""

from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode


def of_forward(run: Callable[[], object]) -> float:
    """Those of the matrix products and convolutions in `run`."""
    # Without gradients, attention layers take a fused path that the counter does not see.
    with torch.enable_grad(), FlopCounterMode(display=False) as counter:
        run()
    return counter.get_total_flops()


def of_descent(forward: float, samples_seen: float) -> float:
    """A backward pass is taken to cost twice the `forward` pass of a sample."""
    return 3 * forward * samples_seen


def of_least_squares(samples: int, inputs: int, outputs: int) -> float:
    """Forming the normal equations, and solving them by Cholesky's method."""
    forming = samples * inputs * (inputs + 2 * outputs)
    return forming + inputs**3 / 3 + 2 * inputs**2 * outputs
