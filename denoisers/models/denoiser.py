"""What every model offers to the callbacks and the run."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from lightning import LightningModule
from torch import Tensor

from denoisers.data.batches import Steps
from denoisers.data.source import Source
from denoisers.errors import UserError
from denoisers.layers.restorer import Restorer
from denoisers.models.estimators import Estimator


@dataclass(frozen=True)
class Measurement:
    """Mean ‖x̂ − x‖² per sample, left on the device. `lam` is given where it is being learned."""

    test: Tensor
    train: Tensor
    lam: Tensor | None = None


class Denoiser(LightningModule, ABC):
    estimator = Estimator()
    default_epochs = 200
    epoch_steps = 1
    suits_bfloat16 = False
    closed_form = False  # then it works in float64, whatever the trainer's precision

    def __init__(self, source: Source) -> None:
        super().__init__()
        self.source = source

    def finish_epoch(self) -> None:
        """Unlike Lightning's own hook, this runs before the epoch is measured and saved."""

    @abstractmethod
    def measure(self) -> Measurement: ...

    @abstractmethod
    def export(self) -> Restorer:
        """The weights that the run reports and saves."""

    def outcome(self) -> tuple[Measurement, dict[str, Any]]:
        """The errors of those weights, and facts for the result, which name the weights."""
        return self.measure(), {"weights": "last epoch"}

    def error_by_frequency(self) -> Tensor | None:
        return None

    def train_dataloader(self) -> Steps:
        return Steps(self.epoch_steps)

    def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
        return batch


def require_solver(solver: str, *known: str) -> None:
    if solver not in known:
        raise UserError(f"model.solver must be {' or '.join(known)} for this model; got {solver!r}")
