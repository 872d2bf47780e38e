"""Deconvolution: ridge, exact, by AMP or with λ learned; or with any prior, by VAMP."""

from math import prod
from typing import Annotated, Any

import torch
from torch import Tensor

from denoisers.data.source import Source
from denoisers.layers.restorer import Restorer
from denoisers.models import flops
from denoisers.models.deconv_solvers import AmpSolver, ExactSolver, PenaltyLearner
from denoisers.models.denoiser import Denoiser, Loop, Measurement
from denoisers.models.training import UNSET
from denoisers.models.vamp_solver import VampSolver
from denoisers.settings import (
    COUNT,
    NULL,
    PENALTY,
    RATE,
    Flag,
    checks_settings,
    one_of,
    pattern,
    refuse_unused,
)

RIDGE_SOLVERS = {"gd": PenaltyLearner, "exact": ExactSolver, "amp": AmpSolver}
_REAL_PER_COMPLEX = 4  # FLOPs, in a matrix product
_PRIOR = pattern("sparse, soft_threshold, learned or a checkpoint", ".+")


class Deconv(Denoiser):
    """Trains one of the `RIDGE_SOLVERS`, or runs VAMP, on a source that poses a convolution."""

    closed_form = True

    @checks_settings
    def __init__(
        self,
        source: Source,
        solver: Annotated[str, one_of(*RIDGE_SOLVERS, "vamp")],
        lam: Annotated[float | str | None, PENALTY],
        lr: Annotated[float | str, RATE],
        per_frequency: Flag,
        prior: Annotated[str | None, _PRIOR | NULL] = None,
        prior_signals: Annotated[int | None, COUNT | NULL] = None,
    ) -> None:
        super().__init__(source)
        refuse_unused({"redraw_noise": source.redraw_noise}, [False], "on deconvolution")
        if prior != "learned":
            refuse_unused({"prior_signals": prior_signals}, [None], "unless `prior` is learned")
        if solver == "vamp":
            refuse_unused({"lam": lam, "lr": lr}, UNSET, "when `solver` is vamp")
            refuse_unused({"per_frequency": per_frequency}, [True], "unless `solver` is gd")
            self.solver: Any = VampSolver(source, prior or "sparse", prior_signals)
        else:
            refuse_unused({"prior": prior}, [None], "unless `solver` is vamp")
            lam = source.default_lam if lam is None else lam
            self.solver = RIDGE_SOLVERS[solver](
                source.convolution(), lam, lr=lr, per_frequency=per_frequency
            )
        self.estimator, self.default_epochs = self.solver.estimator(), self.solver.epochs
        self.automatic_optimization = isinstance(self.solver, PenaltyLearner)
        self.solves_epochs = not self.automatic_optimization

    def prepare(self, loop: Loop) -> None:
        super().prepare(loop)
        if self.solves_epochs:
            self.require_no_autograd(loop)
            self.epochs = min(self.epochs, loop.max_steps or self.epochs)

    def solve_epoch(self, epoch: int) -> None:
        self.solver.step()

    def training_step(self, _: int) -> Tensor | None:
        if not self.solves_epochs:
            return self.solver.loss()
        self.step_by_solver()
        return None

    def configure_optimizers(self) -> Any:
        return None if self.solves_epochs else self.solver.optimizers()

    @torch.no_grad()
    def error_by_frequency(self) -> Tensor:
        return self.solver.errors()[0].view(self.solver.grid.size)

    @torch.no_grad()
    def measure(self) -> Measurement:
        test, train = self.solver.errors().mean(1) * self.source.n
        lam = self.solver.lam()
        return Measurement(test, train, None if lam is None else lam.clone())

    def export(self) -> Restorer:
        return self.solver.restorer()

    def flops(self, epochs: int) -> float:
        """At each frequency: one factorisation, and the response and its adjoint in each epoch."""
        problem = self.solver.problem
        few, many = sorted(problem.kernel.shape[:2])
        factoring = flops.of_least_squares(many, few, 0) * (not isinstance(self.solver, AmpSolver))
        applying = 4 * few * many * len(problem.train.y) * epochs
        return _REAL_PER_COMPLEX * prod(self.solver.grid.size) * (factoring + applying)

    def outcome(self) -> tuple[Measurement, dict[str, Any]]:
        measured = self.measure()
        weights = "closed form" if self.solver.epochs == 1 else "last epoch"
        lam = None if measured.lam is None or measured.lam.ndim else float(measured.lam)
        return measured, {"weights": weights, "lam": lam}
