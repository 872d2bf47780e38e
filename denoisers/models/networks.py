"""Networks trained by stochastic descent: ours, or any nn.Module."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from lightning.pytorch.callbacks import Timer
from torch import Tensor, nn

from denoisers.data.least_squares import LeastSquares
from denoisers.data.source import Source
from denoisers.data.stream import derived_seed
from denoisers.errors import UserError
from denoisers.layers import networks
from denoisers.layers.restorer import Restorer, Units
from denoisers.models.denoiser import require_solver
from denoisers.models.estimators import RectifiedFit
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


class Mlp(Network):
    auto_lr = 1e-2

    def __init__(self, source: Source, width: int, depth: int, **training: Any) -> None:
        source.require_memory(
            24 * width * (depth * width + 2 * source.n), "model.width and model.depth"
        )
        super().__init__(source, partial(networks.MLP, source.n, width, depth), None, **training)


class DnCnn(Network):
    def __init__(
        self, source: Source, width: int, depth: int, batch_norm: bool, **training: Any
    ) -> None:
        source.require_rows()
        patch = source.layout.patch
        if patch is None or patch[1] == 1:
            raise UserError("model=dncnn needs images: data=files data.path=FOLDER")
        if depth < 2:
            raise UserError("model.depth must be at least 2 for model=dncnn")
        batch = min(training["batch_size"] or source.samples, source.samples)
        size = depth * width * (216 * width + 12 * batch * patch[1] * patch[2])
        source.require_memory(size, "model.width, model.depth and model.batch_size")
        super().__init__(
            source, partial(networks.DnCNN, patch[0], width, depth, batch_norm), depth, **training
        )
        # bfloat16 keeps 8 bits of the input, which is plenty unless the noise is fainter still.
        y, x = self.fitted.rows(slice(256))
        units = self.restorer.units
        noise = (y - units.y_mean) / units.y_scale - (x - units.x_mean) / units.x_scale
        self.suits_bfloat16 = float(noise.square().mean()) > 0.05**2


class Relu(Network):
    """ReLU(Wy). On data with a mean it has a bias, and gives the uncentred output."""

    estimator = RectifiedFit()

    def __init__(self, source: Source, start: str, **training: Any) -> None:
        source.require_rows()
        super().__init__(source, partial(self._started, source, start), None, **training)

    def units(self) -> Units:
        return self.source.units._replace(x_mean=0.0)

    def _started(self, source: Source, start: str) -> nn.Module:
        """From zero there would be no gradient."""
        units, layer = self.units(), networks.Rectified(source.n).to(source.device)
        with torch.no_grad():
            layer.weight.copy_(
                source.stream("start").normal(source.n, source.n) * 0.1 / source.n**0.5
            )
            if start == "pca" or source.covariance is None:
                problem = next(LeastSquares.nested(source, [source.samples]))
                basis = problem.basis
                if start == "pca" and (gains := problem.pca_gains()).any():
                    layer.weight.copy_(basis.weight(torch.zeros_like(gains), gains))
                centre = ((basis.means.y - units.y_mean) / units.y_scale).float()
                layer.bias.copy_(basis.means.x / units.x_scale - layer.weight @ centre)
        layer.bias.requires_grad_(source.covariance is None)
        return layer

    def test_error(self) -> Tensor:
        if self.source.covariance is None:
            return super().test_error()
        # For data symmetric about zero, exactly half of the time the output is cut to nothing.
        linear = self.source.covariance.error(
            self.restorer.get_parameter("network.weight").detach()
        )
        return (self.source.variance + linear) / 2
