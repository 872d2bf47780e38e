"""A run's TensorBoard file: scalars, the chart that overlays them, hparams and pictures."""

import math
import re
import time
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from torch.utils.tensorboard import summary

from denoisers.callbacks.history import Row

_OVERLAID = ["test", "train", "theory", "converged", "optimal", "linear", "bayes"]


class EventFile:
    """An epoch is one record, written in this thread: quick, and a full disk is an error here."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        # What an interrupted run had logged is written again from its checkpoint.
        for stale in folder.glob("events.out.tfevents.*.denoisers"):
            stale.unlink()
        self._file = (folder / f"events.out.tfevents.{int(time.time())}.denoisers").open("wb")
        self._writer = RecordWriter(self._file)
        self._writer.write(
            Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString()
        )
        chart = ["Multiline", [f"risk/{name}$" for name in _OVERLAID]]
        self._write(summary.custom_scalars({"Risk": {"measured and predicted": chart}}))
        plain = {
            key: value if isinstance(value, int | float) else str(value)
            for key, value in settings.items()
            if value is not None and re.fullmatch(r"seed|(names|model|data)\.[a-z].*", key)
        }
        declaration, start, self._end = summary.hparams(plain, {"risk/test": 0, "risk/theory": 0})
        self._write(declaration)
        self._write(start)

    def _write(self, content: Any, step: int = 0) -> None:
        self._writer.write(
            Event(wall_time=time.time(), step=step, summary=content).SerializeToString()
        )

    def scalars(self, first: int, rows: list[Row]) -> None:
        for step, row in enumerate(rows, first):
            values = [
                {"tag": f"risk/{name}", "simple_value": risk}
                for name, risk in row.items()
                if math.isfinite(risk)
            ]
            self._write(Summary(value=values), step)
        self._file.flush()

    def picture(self, tag: str, pixels: NDArray[Any], step: int) -> None:
        """`pixels` is (H, W, channels), as bytes or from 0 to 1."""
        self._write(summary.image(tag, pixels, dataformats="HWC"), step)

    def finish(self) -> None:
        self._write(self._end)

    def close(self) -> None:
        self._file.close()
