"""Models with one trained matrix. The theory covers their descent, which needs no autograd."""

from collections.abc import Callable
from typing import Any

from torch import Tensor

import theory
from denoisers.layers.networks import Affine
from denoisers.layers.restorer import Restorer
from denoisers.linalg.moments import Pairs
from denoisers.models.denoiser import Loop
from denoisers.models.estimators import Descent, Estimator, Uncovered
from denoisers.models.gradient import GradientDenoiser
from denoisers.models.linear_sure import LinearSure
from denoisers.models.losses import Noise2Noise, SquaredError

_FULL_PRECISION = ("auto", "32-true", "64-true")
_COVERED_LOSSES = (SquaredError, Noise2Noise, LinearSure)


class MatrixDenoiser(GradientDenoiser):
    """A `solver` trains it where that gives just what autograd would, only sooner."""

    solver: Any

    def uncovered_by(self, loop: Loop) -> str | None:
        """What shapes the weights besides heavy-ball descent on a covered loss, if anything."""
        timed = loop.seconds is not None and self.schedule.name != "constant"
        causes = {
            f"the subclass {type(self).__name__}": not type(self).__module__.startswith(
                "denoisers."
            ),
            f"{self.optimizer.name} with these settings": not self.optimizer.is_heavy_ball,
            f"the loss {type(self.loss).__name__}": type(self.loss) not in _COVERED_LOSSES,
            f"the Trainer's {loop.unknown_option}": loop.unknown_option,
            f"the callback {loop.unknown_callback}": loop.unknown_callback,
            f"training in {loop.precision}": loop.precision not in _FULL_PRECISION
            and not self.closed_form,
            "a schedule that follows the clock": timed,
            "a warm-up": self.warm_up,
        }
        return next((cause for cause, present in causes.items() if present), None)

    def describe(self, loop: Loop, estimator: Callable[[Descent], Estimator]) -> None:
        """Sets `estimator`, and `solves_epochs` if nothing needs autograd."""
        asked = self.settings.optimizer or self.settings.compile or loop.processes > 1
        asked = asked or (isinstance(self.loss, LinearSure) and not self.closed_form)
        self.closed_form &= not asked
        plan, cause = self.schedule, self.uncovered_by(loop)
        descent = Descent(
            self.optimizer.arguments.get("lr", 0.0),
            plan.steps,
            self.epoch_steps,
            self.per_pass,
            self.optimizer.momentum,
            plan.name,
            self.settings.batches != "independent",
            self.source.redraw_noise,
        )
        self.estimator = estimator(descent)
        if cause:
            self.estimator = Uncovered(cause, self.samples, self.estimator)
        self.solves_epochs = not (cause or asked)
        self.closed_form &= self.solves_epochs
        self.automatic_optimization = not self.solves_epochs
        self.max_steps = None if self.solves_epochs else self.max_steps

    def auto_rate(self, spectrum: theory.Spectrum, lam: float) -> float:
        alpha, momentum = self.samples / spectrum.dimension, self.optimizer.momentum
        fresh = bool(self.source.redraw_noise)
        return theory.automatic_rate(
            spectrum, alpha, self.per_pass, momentum, lam, fresh_noise=fresh
        )

    def descend(self, rates: list[float]) -> None:
        self.solver(self.matrix(), self.steps_done, rates)

    def matrix(self) -> Tensor:
        return self.readout(self.restorer).weight

    @staticmethod
    def readout(restorer: Restorer) -> Affine:
        if isinstance(network := restorer.network, Affine):
            return network
        return next(part for part in network.modules() if isinstance(part, Affine))

    def train_error(self) -> Tensor:
        if self.solves_epochs and self.source.targets == "clean" and not self.source.redraw_noise:
            return self.solver.train_error(self.matrix(), self._measured_rows)
        return super().train_error()

    def forward_flops(self) -> float:
        return 2 * self.matrix().numel()

    def batch(self, number: int) -> Any:
        return number if self.solves_epochs else super().batch(number)

    def training_step(self, batch: Pairs) -> Tensor | None:
        if not self.solves_epochs:
            return super().training_step(batch)
        self.step_by_solver()
        return None

    def configure_optimizers(self) -> Any:
        return None if self.solves_epochs else super().configure_optimizers()
