"""Linear denoisers, from zero or from the PCA estimator."""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

import torch
from torch import Tensor

from denoisers.data.least_squares import LeastSquares
from denoisers.data.source import Source
from denoisers.data.sure_problem import SureProblem
from denoisers.errors import UserError
from denoisers.layers import networks
from denoisers.layers.restorer import Restorer
from denoisers.linalg.gains import GainSolver
from denoisers.linalg.gram import linear
from denoisers.linalg.moments import Pairs
from denoisers.linalg.ridge import eigenbasis_bytes
from denoisers.models import flops
from denoisers.models.denoiser import Loop, Measurement
from denoisers.models.direct_solver import DirectSolver
from denoisers.models.estimators import Descent, LinearFit, SureFit, Uncovered
from denoisers.models.linear_rate import epochs_to_converge, learning_rate
from denoisers.models.linear_sure import LinearSure
from denoisers.models.matrix import MatrixDenoiser
from denoisers.models.training import UNSET, Training
from denoisers.settings import PENALTY, checks_settings, one_of, refuse_unused

_WITHOUT_EFFECT = (*UNSET, 0, "shuffle", "constant", "supervised", "noise2noise", "sure")


class Linear(MatrixDenoiser):
    """x̂ = Wy, minimising (1/N) Σ‖Wy − x‖² + λ‖W‖², or its estimate by SURE.

    Full-batch descent changes one gain per eigenvalue of the sample covariance.
    """

    starts_from_pca = False
    features: networks.RandomFeatures | None = None

    @checks_settings
    def __init__(
        self,
        source: Source,
        solver: Annotated[str, one_of("gd", "exact")],
        lam: Annotated[float | str | None, PENALTY],
        **training: Any,
    ) -> None:
        settings, self.exact = Training(**training).or_else(batch_size=None), solver == "exact"
        if self.exact:
            unused = vars(settings) | {"redraw_noise": source.redraw_noise}
            refuse_unused(unused, _WITHOUT_EFFECT, "when `solver` is exact")
            if self.starts_from_pca:
                refuse_unused({"lam": lam}, [None, 0], "on the PCA estimator, which has no penalty")
        noisy = source.redraw_noise or (settings.batch_size or source.samples) < source.samples
        if settings.loss == "sure" or (settings.loss in UNSET and source.targets == "noise"):
            settings = replace(settings, loss=LinearSure(self.matrix, lambda: self.basis.noise))
        super().__init__(source, settings, validates=noisy and source.covariance is None)
        self.closed_form = not (noisy or self.held_out)
        self.restorer = self.build()
        self.problem, width = self._problem(), self.matrix().shape[1]
        is_pca = self.exact and self.starts_from_pca
        self.lam = 0.0 if is_pca else self.problem.lam(lam)
        by_sure = isinstance(self.problem, SureProblem)
        if self.exact and by_sure and not is_pca and not self.basis.has_minimum(self.lam):
            raise UserError("`lam` must be above 0: on so few samples, SURE has no minimum")
        self._interpolates_at = width if self.problem.can_peak(lam) and not is_pca else None

    @property
    def basis(self) -> Any:
        return self.problem.basis

    def _problem(self) -> Any:
        pairs, mapping = self.fitted if self.held_out else None, self.features and self.inputs
        if not isinstance(self.loss, LinearSure):
            return LeastSquares.of(self.source, pairs, mapping, self.matrix().shape[1])
        if self.features:
            raise UserError("`loss`=sure is for networks, and for models that are linear in y")
        return SureProblem.of_inputs(self.source, pairs)

    def start_gains(self) -> Tensor:
        return self.problem.pca_gains()

    def fit_by(self, descent: Descent | None, lam: float) -> LinearFit:
        trains = descent is not None or not self.starts_from_pca
        kind = SureFit if trains and isinstance(self.loss, LinearSure) else LinearFit
        return kind(self.problem, lam, descent, self.starts_from_pca, self.features)

    def build(self) -> Restorer:
        self.source.require_memory(eigenbasis_bytes(self.source.n), f"n={self.source.n} (`patch`)")
        with self.source.device:
            return Restorer(networks.Affine(self.source.n), self.source.layout)

    def inputs(self, y: Tensor) -> Tensor:
        return y

    def prepare(self, loop: Loop) -> None:
        lam, pca = self.lam + self.optimizer.penalty, self.starts_from_pca
        start = self.start_gains() if pca else None
        if not self.exact:
            self.optimizer.arguments["lr"] = learning_rate(self, lam)
        self.default_epochs = 1 if self.exact else epochs_to_converge(self, lam)
        if start is not None:
            self.matrix().data.copy_(self.basis.weight(torch.zeros_like(start), start))
        super().prepare(loop)
        self.describe(loop, lambda descent: self.fit_by(descent, lam))
        if self.exact:
            self._describe_exact(loop)
        if self.by_gains:
            self.solver = GainSolver(self.basis, lam, start, self.optimizer.momentum)
            self._test_error = self.problem.test_error(start)
        elif self.solves_epochs and not self.closed_form:
            known = None if pca or self.source.target_sigma else self.source.known_covariance
            basis = known.basis if known and len(known.variances) < self.source.n else None
            self.solver = DirectSolver(self, lam, transform=self.centred, basis=basis)
        self.readout(self.restorer).bias.requires_grad_(False)

    @property
    def by_gains(self) -> bool:
        """Whether a `GainSolver` holds the state. Exact ridge needs no eigenbasis."""
        is_ridge = self.exact and not self.starts_from_pca
        return self.closed_form and not (is_ridge and type(self.problem) is LeastSquares)

    @cached_property
    def _ridge(self) -> tuple[Tensor, Measurement]:
        solution = self.problem.ridge(self.lam)
        errors = self.problem.test_error_of(solution), solution.train_error
        return solution.weight, Measurement(*errors)

    def _closed_form_weight(self) -> Tensor:
        if self.by_gains:
            return self.problem.with_gains(self.solver.h, self.solver.f).weight
        return self._ridge[0] * self.steps_done

    def _describe_exact(self, loop: Loop) -> None:
        self.require_no_autograd(loop)
        fit = self.fit_by(None, self.lam)
        cause = self.estimator.cause if isinstance(self.estimator, Uncovered) else None
        self.estimator = Uncovered(cause, self.samples, fit) if cause else fit
        self.closed_form = self.solves_epochs = True
        self.automatic_optimization, self.max_steps = False, None

    def descend(self, rates: list[float]) -> None:
        self.solver.descend(rates) if self.closed_form else super().descend(rates)

    def solve_epoch(self, epoch: int) -> None:
        if not self.exact:
            super().solve_epoch(epoch)
            return
        self.steps_done = 1
        if self.by_gains and not self.starts_from_pca:
            self.solver.solve()

    def measure(self) -> Measurement:
        if not self.exact:
            return super().measure()
        if self.by_gains or self.source.targets != "clean":
            return Measurement(self.test_error(), self.train_error())
        return self._ridge[1] if self.steps_done else Measurement(*self.problem.errors_of_mean())

    def centred(self, pairs: Pairs) -> Pairs:
        y_mean, x_mean = (mean.to(pairs.y.dtype) for mean in self.problem.means)
        return Pairs(self.inputs(pairs.y) - y_mean, pairs.x - x_mean)

    def restore_rows(self, y: Tensor) -> Tensor:
        weight, y_mean, x_mean = (part.to(y.dtype) for part in (self.matrix(), *self.problem.means))
        return linear(self.inputs(y) - y_mean, weight, x_mean)

    def penalty(self) -> Tensor | float:
        return self.lam and self.lam * self.matrix().square().sum()

    @torch.no_grad()
    def error_on(self, pairs: Pairs) -> Tensor:
        """On training or validation pairs, of which SURE reads only the inputs."""
        if not isinstance(self.loss, LinearSure):
            return super().error_on(pairs)
        residual = self.residual(Pairs(pairs.y, pairs.y))
        return residual.double().square().sum(1).mean() + self.loss.correction()

    def test_error(self) -> Tensor:
        if self.source.targets != "clean":
            if self.closed_form:
                self.matrix().data.copy_(self._closed_form_weight())
            return self.error_on(self.source.test)
        if self.closed_form:
            return self._test_error(self.solver.h, self.solver.f)
        known = None if self.features else self.source.known_covariance
        return known.error(self.matrix().detach()) if known else super().error_on(self.source.test)

    def train_error(self) -> Tensor:
        if self.by_gains:
            return self.basis.train_error(self.solver.h, self.solver.f)
        if self.closed_form:
            return self._ridge[1].train if self.steps_done else self.problem.errors_of_mean()[1]
        return super().train_error()

    def export(self) -> Restorer:
        # In closed form nothing reads the restorer's weights, so they can be set in place.
        restorer = (self.restorer if self.closed_form else super().export()).requires_grad_(False)
        restorer = restorer.double()
        readout = self.readout(restorer)
        if self.closed_form:
            readout.weight.copy_(self._closed_form_weight())
        y_mean, x_mean = self.problem.means
        readout.bias.copy_(x_mean - readout.weight @ y_mean)
        return restorer

    def outcome(self) -> tuple[Measurement, dict[str, Any]]:
        measured, facts = super().outcome()
        facts |= {"lam": self.lam, "interpolates_at": self._interpolates_at}
        if self.exact:
            facts |= {"lr": None, "steps": 1, "weights": "closed form"}
        if self.closed_form:
            if self.by_gains:
                norm = self.basis.squared_norm(self.solver.h, self.solver.f)
            else:
                norm = self._closed_form_weight().square().sum()
            objective = measured.train + (self.lam + self.optimizer.penalty) * norm
            facts["objective"] = float(objective) / self.source.n
        return measured, facts

    def flops(self, epochs: int) -> float:
        outputs, inputs = self.matrix().shape
        solves = self.exact or self.starts_from_pca
        solving = flops.of_least_squares(self.samples, inputs, outputs) * solves
        features = 2 * self.samples * inputs * outputs * (self.features is not None)
        return features + solving + (0 if self.exact else super().flops(epochs))

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_save_checkpoint(checkpoint)
        if self.closed_form:  # the gains are all of the state; the rest would double the file
            checkpoint["state_dict"] = (
                self.solver.state_dict(prefix="solver.") if self.by_gains else {}
            )

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        if self.closed_form:
            gains = checkpoint["state_dict"] if self.by_gains else {}
            checkpoint["state_dict"] = self.state_dict() | gains
        if self.exact:
            self.steps_done = min(len(checkpoint["history"]) - 1, 1)


class Pca(Linear):
    """Starts from the noisy data's principal subspace; the exact solver stops there."""

    starts_from_pca = True
