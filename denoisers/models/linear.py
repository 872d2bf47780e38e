"""Linear denoisers, from zero or from the PCA estimator."""

from math import ceil
from typing import Any

import torch
from torch import Tensor, nn

from denoisers.data.least_squares import LeastSquares
from denoisers.data.source import Source
from denoisers.errors import UserError
from denoisers.layers import networks
from denoisers.layers.restorer import Restorer
from denoisers.models.denoiser import Measurement, require_solver
from denoisers.models.estimators import LinearFit
from denoisers.models.trained import OptimizerSetting, Trained
from denoisers.rules import eigenbasis_bytes

_ADAPTIVE_LR = 1e-3


class Linear(Trained):
    """x̂ = Wy, minimising (1/N) Σ‖Wy − x‖² + λ‖W‖².

    Plain full-batch descent changes one gain per eigenvalue of the sample covariance, and is done
    so. A named optimiser, or mini-batches, go through autograd.
    """

    estimator: LinearFit
    starts_from_pca = False
    features: networks.RandomFeatures | None = None
    h: Tensor
    f: Tensor | None

    def __init__(
        self,
        source: Source,
        solver: str,
        lam: float | str | None,
        lr: float | str,
        batch_size: int | None,
        optimizer: OptimizerSetting | None,
    ) -> None:
        super().__init__(source, optimizer or "SGD", batch_size)
        require_solver(solver, "gd", "exact")
        self.exact = solver == "exact"
        stochastic = source.redraw_noise or (batch_size or source.samples) < source.samples
        if self.exact and source.redraw_noise:
            raise UserError("data.redraw_noise needs model.solver=gd")
        self.closed_form = self.exact or not (stochastic or optimizer)
        self.restorer = self.build()
        self.problem = self.factorise()
        self.basis = self.problem.basis
        self.lam = 0.0 if self.exact and self.starts_from_pca else self.problem.lam(lam)
        peaks = not (self.exact and self.starts_from_pca) and self.problem.can_peak(lam)
        self._interpolates_at = len(self.basis.vectors) if peaks else None
        self.register_buffer("h", torch.zeros_like(self.basis.z))
        self.register_buffer("f", self.problem.pca_gains() if self.starts_from_pca else None)

        if self.closed_form:
            self.automatic_optimization = False
            self._test_error = self.problem.test_error(self.f)
        else:
            self.readout(self.restorer).weight.data.copy_(self.basis.weight(self.h, self.f))
            self.readout(self.restorer).bias.requires_grad_(False)
            self.hold_pairs(validate=stochastic)
        self.lr = 0.0 if self.exact else self._learning_rate(lr)
        self.default_epochs = 1 if self.exact else self._epochs_to_converge()
        plain = self.make_optimizer.func is torch.optim.SGD and not self.make_optimizer.keywords
        departure = "stochastic descent" if stochastic else None if plain else "this optimiser"
        self.estimator = LinearFit(
            self.problem,
            self.lam,
            None if self.exact else self.lr,
            self.starts_from_pca,
            self.features,
            None if self.exact else departure,
        )

    def build(self) -> Restorer:
        self.source.require_memory(
            eigenbasis_bytes(self.source.n), f"n={self.source.n} (data.patch)"
        )
        with self.source.device:
            return Restorer(networks.Affine(self.source.n), self.source.layout)

    def factorise(self) -> LeastSquares:
        return next(LeastSquares.nested(self.source, [self.source.samples]))

    def readout(self, restorer: Restorer) -> networks.Affine:
        return next(part for part in restorer.modules() if isinstance(part, networks.Affine))

    def inputs(self, y: Tensor) -> Tensor:
        return y

    def _learning_rate(self, setting: float | str) -> float:
        if self.make_optimizer.func is not torch.optim.SGD:
            return _ADAPTIVE_LR if setting == "auto" else float(setting)
        bound = self.basis.stable_lr(self.lam)
        if setting != "auto":
            if float(setting) >= bound * (1 + self.make_optimizer.keywords.get("momentum", 0)):
                raise UserError(
                    f"model.lr must be below {bound:.4g} for descent to be stable; got {setting}"
                )
            return float(setting)
        if self.closed_form or self.batches.per_pass == 1:
            return bound / 2
        # A mini-batch's curvature exceeds the full one by up to a sample's energy over its size.
        energy = (self.inputs(self.fitted.y) - self.basis.means.y).square().sum(1).max()
        return 0.5 / (1 / bound + float(energy) * self.batches.per_pass / len(self.fitted.y))

    def _epochs_to_converge(self) -> int:
        """200, or more where a penalty gives descent an end to reach and it has not by then."""
        if not self.closed_form or self.lam == 0 or len(self.basis.z) == 0:
            return self.default_epochs
        slowest = 2 * self.lr * (float(self.basis.z[0]) + self.lam)
        return min(max(self.default_epochs, ceil(3 / slowest)), 5000)

    def training_step(self, position: int) -> Tensor | None:
        if not self.closed_form:
            return super().training_step(position)
        if not self.exact:
            decay = 1 - 2 * self.lr * (self.basis.z + self.lam)
            self.h = decay * self.h + 2 * self.lr
            self.f = None if self.f is None else decay * self.f
        elif not self.starts_from_pca:
            self.h = self.basis.ridge(self.lam)
        return None

    def configure_optimizers(self) -> Any:
        return None if self.closed_form else super().configure_optimizers()

    def restore_rows(self, y: Tensor) -> Tensor:
        parts = (self.readout(self.restorer).weight, *self.basis.means)
        weight, y_mean, x_mean = (part.to(y.dtype) for part in parts)
        return nn.functional.linear(self.inputs(y) - y_mean, weight, x_mean)

    def penalty(self) -> Tensor | float:
        return self.lam and self.lam * self.readout(self.restorer).weight.square().sum()

    def test_error(self) -> Tensor:
        if self.source.covariance is None or self.features is not None:
            return super().test_error()
        return self.source.covariance.error(self.readout(self.restorer).weight.detach())

    def measure(self) -> Measurement:
        if not self.closed_form:
            return super().measure()
        return Measurement(self._test_error(self.h, self.f), self.basis.train_error(self.h, self.f))

    def export(self) -> Restorer:
        restorer = super().export().double()
        readout = self.readout(restorer)
        if self.closed_form:
            readout.weight.copy_(self.basis.weight(self.h, self.f))
        readout.bias.copy_(self.basis.means.x - readout.weight @ self.basis.means.y)
        return restorer

    def outcome(self) -> tuple[Measurement, dict[str, Any]]:
        measured, facts = super().outcome()
        facts |= {"lam": self.lam, "interpolates_at": self._interpolates_at}
        if self.exact:
            facts |= {"lr": None, "weights": "closed form"}
        if self.closed_form:
            objective = measured.train + self.lam * self.basis.squared_norm(self.h, self.f)
            facts["objective"] = float(objective) / self.source.n
        return measured, facts

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if self.closed_form:  # the gains are all of the state; the rest would double the file
            state = checkpoint["state_dict"]
            checkpoint["state_dict"] = {name: state[name] for name in state.keys() & {"h", "f"}}

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        checkpoint["state_dict"] = self.state_dict() | checkpoint["state_dict"]


class Pca(Linear):
    """Starts from the noisy data's principal subspace; `solver=exact` stops there."""

    starts_from_pca = True
