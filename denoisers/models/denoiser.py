"""What every model offers to the callbacks and the fit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from lightning import LightningModule
from torch import Tensor

from denoisers.data.source import Source
from denoisers.errors import UserError
from denoisers.layers.restorer import Restorer
from denoisers.linalg.moments import Pairs
from denoisers.models.estimators import Estimator


@dataclass(frozen=True)
class Measurement:
    """Mean ‖x̂ − x‖² per sample, left on the device.

    `lam` is given where it is being learned, and `epochs` where that may not be a whole number.
    """

    test: Tensor
    train: Tensor
    lam: Tensor | None = None
    validation: Tensor | None = None
    epochs: float | None = None


@dataclass(frozen=True)
class Loop:
    """What the Trainer will do to a model. None leaves a limit to the model."""

    epochs: int | None = None
    max_steps: int | None = None
    seconds: float | None = None
    processes: int = 1
    precision: str = "auto"
    # What is not known to leave the weights as the model's own settings would make them.
    unknown_option: str | None = None
    unknown_callback: str | None = None


class Denoiser(LightningModule, ABC):
    """Subclass this for a model that is not a network; docs/extending.md says what to provide."""

    estimator = Estimator()
    default_epochs = 200
    epoch_steps = 1
    suits_bfloat16 = False
    closed_form = False  # then it works in float64, whatever the Trainer's precision
    solves_epochs = False  # then `solve_epoch` does a whole epoch, with no autograd
    max_steps: int | None = None  # of the Trainer
    watched = False  # by the user's own callbacks, which may read its metrics and step count

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source
        self.float()  # whatever torch's default type is; the Trainer's precision may change it

    def prepare(self, loop: Loop) -> None:
        """Settles how long, and by what means, to train. It is called before the fit."""
        self.epochs = self.default_epochs if loop.epochs is None else loop.epochs
        self.max_steps = loop.max_steps

    @property
    def expected_epochs(self) -> int:
        """What the progress bar counts up to."""
        return self.epochs

    def batch(self, number: int) -> Any:
        """What `training_step` gets for the run's batch of this number."""
        return number % self.epoch_steps

    @property
    def validation(self) -> Pairs | None:
        return None

    @property
    def needs_trainer(self) -> bool:
        """If not, `solve_epoch` gives the same weights as a Trainer with no options would."""
        return not self.solves_epochs

    def solve_epoch(self, epoch: int) -> None:
        """The work of this epoch, for a model that `solves_epochs` or needs no Trainer."""

    def validate(self) -> Tensor | None:
        """The present weights' error on the validation pairs, if there are any."""
        return None

    def step_by_solver(self) -> None:
        """`solve_epoch`, as the Trainer's one step of that epoch."""
        self.solve_epoch(self.current_epoch)
        if self.watched:  # counting the step takes a third of a spectral epoch's time
            self.optimizers().step()  # type: ignore[union-attr]

    def require_no_autograd(self, loop: Loop) -> None:
        if loop.unknown_option or loop.processes > 1:
            option = loop.unknown_option or "devices"
            raise UserError(f"`{option}` has no effect on this `solver`, which takes no gradients")

    @abstractmethod
    def measure(self) -> Measurement:
        """The errors of the present weights."""

    @abstractmethod
    def export(self) -> Restorer:
        """The weights that the run reports and saves."""

    def outcome(self) -> tuple[Measurement, dict[str, Any]]:
        """The errors of those weights, and facts for the result, which name the weights."""
        return self.measure(), {"weights": "last epoch"}

    def flops(self, epochs: int) -> float | None:
        """The arithmetic of the training so far, as `models.flops` counts it; None if unknown."""
        return None

    def error_by_frequency(self) -> Tensor | None:
        return None
