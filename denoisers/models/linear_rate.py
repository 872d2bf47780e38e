"""How fast and how long a linear model descends, where the settings leave that open."""

from math import ceil
from typing import TYPE_CHECKING

import torch

from denoisers.errors import UserError

if TYPE_CHECKING:
    from denoisers.models.linear import Linear

_ADAPTIVE_LR = 1e-3
_MOST_EPOCHS = 5000


def learning_rate(model: "Linear", lam: float) -> float:
    """The rate that was given, if it is stable at the full batch; or else a safe one."""
    optimizer, source = model.optimizer, model.source
    given, momentum = optimizer.arguments.get("lr"), optimizer.momentum
    if optimizer.kind is not torch.optim.SGD:
        return given or _ADAPTIVE_LR
    noisy, known = model.per_pass > 1 or source.redraw_noise, source.known_covariance
    if given is None and noisy and known and source.gaussian and not model.features:
        return model.auto_rate(known.spectrum, lam)
    bound = model.basis.stable_lr(lam)
    if given is not None and given >= (most := bound * (1 + momentum)):
        raise UserError(f"`lr` must be below {most:.4g} for descent to be stable; got {given}")
    if given is not None or not noisy:
        return given or bound / 2
    # With heavy tails, the strongest sample sets how far a batch's curvature can stray.
    energy = float(model.centred(model.fitted).y.square().sum(1).max())
    return 0.5 / (1 / bound + energy * model.per_pass / model.samples / (1 - momentum))


def epochs_to_converge(model: "Linear", lam: float) -> int:
    """200, or more where a penalty gives descent an end to reach and it has not by then."""
    optimizer = model.optimizer
    if not (model.closed_form and optimizer.is_heavy_ball and lam and len(z := model.basis.z)):
        return model.default_epochs
    slowest = 2 * optimizer.arguments["lr"] / (1 - optimizer.momentum) * (float(z[0]) + lam)
    return min(max(model.default_epochs, ceil(3 / slowest)), _MOST_EPOCHS)
