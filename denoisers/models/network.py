"""Any nn.Module, trained by stochastic descent."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, ClassVar

import torch
from torch import Tensor, nn

from denoisers.data.crops import Crops
from denoisers.data.source import Source
from denoisers.data.stream import seed_globally
from denoisers.errors import UserError
from denoisers.layers.layout import Units
from denoisers.layers.restorer import Restorer
from denoisers.linalg.moments import Pairs
from denoisers.models.denoiser import Measurement
from denoisers.models.estimators import Uncovered
from denoisers.models.gradient import GradientDenoiser
from denoisers.models.training import Training
from denoisers.settings import NULL, Rule, checks_settings, one_of, whole

Solver = Annotated[str, one_of("gd")]


class Network(GradientDenoiser):
    """Trains a module for a set number of steps, whatever N, so little data is not undertrained.

    Args:
        source: The data.
        network: A function that makes the module, or a module to train a copy of. A subclass that
            passes None calls `adopt` later.
        reach: How far it looks to each side. With one it gets (batch, channels, *space), and
            otherwise rows (batch, n).
        **training: The fields of `Training`.

    Example:
        class Wide(Network):
            def __init__(self, source, width, **training):
                super().__init__(source, partial(MyNet, source.n, width), None, **training)
    """

    width: int | None = None  # where that is a setting
    auto_lr, auto_weight_decay, warm_up = 2e-3, 0.0, 0.02
    usual: ClassVar[dict[str, Any]] = {
        "optimizer": "AdamW",
        "schedule": "cosine",
        "batch_size": 256,
    }

    @checks_settings
    def __init__(
        self,
        source: Source,
        network: Annotated[Any, Rule("a mapping with a _target_", callable) | NULL],
        reach: Annotated[int | None, whole(0, 1024) | NULL],
        solver: Solver = "gd",
        **training: Any,
    ) -> None:
        super().__init__(source, Training(**training), validates=True)
        self.crops = source.crops(self.held_out)
        if type(self).estimator is GradientDenoiser.estimator:
            self.estimator = Uncovered("this network", self.samples)
        self.optimizer.or_else(weight_decay=self.auto_weight_decay)
        if network is not None:
            self.adopt(network, reach, source.units)
        elif type(self) is Network:
            raise UserError("`network` must be given")

    def adopt(self, network: Callable[..., Any], reach: int | None, units: Units) -> None:
        """Makes the module, and checks that it fits the data."""
        source = self.source
        seed_globally(source.device, source.seed, "weights")
        with torch.device("cpu"):  # the same start on every device
            module = copy.deepcopy(network) if isinstance(network, nn.Module) else network()
        if not isinstance(module, nn.Module) or not any(
            p.requires_grad for p in module.parameters()
        ):
            raise UserError("`network` must be an nn.Module with parameters to train")
        self.restorer = Restorer(module.float(), replace(source.layout, reach=reach), units)
        self.restorer.to(source.device).train()
        try:
            self.error_on(self.fitted.rows(slice(2)))
        except (RuntimeError, TypeError) as error:
            given = f"rows of {source.n}" if reach is None else f"patches {source.layout.patch}"
            raise UserError(f"`network` fails on {given} (see `reach`): {error}") from error
        self.loss_scale = 1 / (source.n * units.x_scale**2)
        self.optimizer.or_else(lr=self.auto_lr)

    @property
    def equivalent_steps(self) -> int:
        """The `steps` to set for a run as long as this one, once it is prepared."""
        return self.schedule.last_step

    def batch(self, number: int) -> Pairs:
        if self.crops is None:
            return super().batch(number)
        pairs = self.cropped(self.crops, number)
        return pairs._replace(x=self.source.fresh_targets(pairs.x, number))

    @property
    def batch_rows(self) -> float:
        if self.crops is None:
            return super().batch_rows
        return self.settings.batch_size or self.samples

    def cropped(self, crops: Crops, number: int) -> Pairs:
        """A batch of fresh crops, before any noise is added to its targets."""
        count = self.settings.batch_size or self.samples
        return self.source.fresh_pairs(crops, count, self.crop or (), number)

    def restore_batch(self, y: Tensor) -> Tensor:
        if self.crop == self.source.layout.patch:
            return self.restore_rows(y)
        return self.restorer.on_rows(y, self.crop)

    @property
    def redraws_noise(self) -> bool:
        """Whether every step sees new noise."""
        return self.source.redraw_noise or (self.crops is not None and self.crops.needs_noise)

    def outcome(self) -> tuple[Measurement, dict[str, Any]]:
        measured, facts = super().outcome()
        return measured, facts | {"redraw_noise": self.redraws_noise}
