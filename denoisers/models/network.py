"""Any nn.Module, trained by stochastic descent."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from lightning.pytorch.callbacks import Timer
from torch import nn

from denoisers.data.source import Source
from denoisers.data.stream import derived_seed
from denoisers.errors import UserError
from denoisers.layers.restorer import Restorer, Units
from denoisers.models.denoiser import require_solver
from denoisers.models.trained import OptimizerSetting, Trained


class Network(Trained):
    """Trains `network` for a set number of steps, whatever N, so little data is not undertrained.

    It gets rows (batch, n) or, if it has a `reach`, images (batch, channels, H, W).
    """

    auto_lr = 2e-3

    def __init__(
        self,
        source: Source,
        network: Callable[[], nn.Module],
        reach: int | None,
        solver: str,
        lr: float | str,
        weight_decay: float,
        batch_size: int | None,
        optimizer: OptimizerSetting | None,
        steps: int,
        epoch_steps: int,
        compile: bool,
    ) -> None:
        super().__init__(source, optimizer or "AdamW", batch_size)
        require_solver(solver, "gd")
        torch.manual_seed(derived_seed(source.seed, "weights"))
        with torch.device("cpu"):  # the same start on every device
            module = network()
        if not isinstance(module, nn.Module) or not any(True for _ in module.parameters()):
            raise UserError("model.network must be an nn.Module with parameters")
        self.restorer = Restorer(module, replace(source.layout, reach=reach), self.units())
        self.hold_pairs(validate=True)
        try:
            self.error_on(self.fitted.rows(slice(2)))
        except (RuntimeError, TypeError) as error:
            given = f"rows of {source.n}" if reach is None else f"images {source.layout.patch}"
            raise UserError(f"model.network fails on {given} (see model.reach): {error}") from error
        self.lr = self.auto_lr if lr == "auto" else float(lr)
        self.loss_scale = 1 / (source.n * self.restorer.units.x_scale**2)
        if self.optimizer_accepts("weight_decay"):
            self.make_optimizer.keywords.setdefault("weight_decay", weight_decay)
        self.steps, self.epoch_steps = steps, min(epoch_steps, steps)
        self.default_epochs = math.ceil(self.steps / self.epoch_steps)
        if compile:
            self.predict = torch.compile(self.restore_rows)

    def units(self) -> Units:
        return self.source.units

    def configure_optimizers(self) -> Any:
        callbacks = self.trainer.callbacks if self.trainer.world_size == 1 else []  # type: ignore[attr-defined]
        timer = next((callback for callback in callbacks if isinstance(callback, Timer)), None)

        def factor(step: int) -> float:
            """A warm-up, then a cosine that ends with the steps or with trainer.max_time.

            It ignores trainer.max_epochs, so that a run can be stopped and extended.
            """
            done = (step + 1) / self.steps
            if timer is not None and (left := timer.time_remaining()) is not None:
                done = max(done, 1 - left / max(left + timer.time_elapsed(), 1e-9))
            return min(done / 0.02, 1) * (0.505 + 0.495 * math.cos(math.pi * min(done, 1)))

        optimizer = super().configure_optimizers()
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
