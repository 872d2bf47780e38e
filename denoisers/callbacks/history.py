"""Each epoch's measured risk beside its prediction and the baselines."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer

from denoisers.callbacks.prediction import Prediction
from denoisers.errors import UserError
from denoisers.models.denoiser import Denoiser, Measurement

Row = dict[str, float]
_SECONDS_BETWEEN_READS = 0.5


class RiskHistory(Callback):
    """`rows[k]` is the state after k epochs. Listeners get new rows, with the first one's k.

    Measurements wait on the device and are read together, so an epoch never waits for the host.
    """

    def __init__(
        self,
        prediction: Prediction,
        variance: float,
        listeners: Sequence[Callable[[int, list[Row]], None]],
    ) -> None:
        self.rows: list[Row] = []
        self._prediction, self._variance, self._listeners = prediction, variance, listeners
        self._waiting: list[Measurement] = []
        self._last_read, self._told = time.monotonic(), 0

    def begin(self, model: Denoiser) -> None:
        if not self.rows and not self._waiting:
            self._waiting.append(model.measure())

    def on_train_start(self, trainer: Trainer, model: Any) -> None:
        self.begin(model)

    def on_train_epoch_end(self, trainer: Trainer, model: Any) -> None:
        model.finish_epoch()
        measured = model.measure()
        self._waiting.append(measured)
        trainer.callback_metrics["risk/train"] = measured.train / self._variance
        trainer.callback_metrics["risk/test"] = measured.test / self._variance
        if time.monotonic() - self._last_read > _SECONDS_BETWEEN_READS:
            self.read()

    def read(self) -> None:
        waiting, self._waiting, first = self._waiting, [], len(self.rows)
        if waiting:
            errors = torch.stack([error.double() for m in waiting for error in (m.test, m.train)])
            self.rows += self._paired(first, errors.view(-1, 2).tolist(), waiting)
        for listener in self._listeners:
            listener(self._told, self.rows[self._told :])
        self._last_read, self._told = time.monotonic(), len(self.rows)

    def _paired(
        self, first: int, errors: list[list[float]], waiting: list[Measurement]
    ) -> list[Row]:
        rows = []
        for epoch, (test, train) in enumerate(errors, first):
            if not math.isfinite(test + train):
                raise UserError(f"the loss became NaN or infinite in epoch {epoch}; lower model.lr")
            rows.append(
                {"test": test / self._variance, "train": train / self._variance}
                | self._prediction.baselines
            )
        if self._prediction.curve is not None:
            predicted = self._prediction.curve(
                first + np.arange(len(rows), dtype=float), [m.lam for m in waiting]
            )
            for row, risk in zip(rows, predicted.tolist(), strict=True):
                row["theory"] = risk
        return rows

    def state_dict(self) -> dict[str, Any]:
        self.read()
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]
