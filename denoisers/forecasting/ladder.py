"""The small trainings that a network's forecast rests on."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from denoisers.data.files import Files
from denoisers.data.noisy import NoisyFiles
from denoisers.data.splits import ENOUGH_PARTS
from denoisers.errors import UserError
from denoisers.io.progress import Bar
from denoisers.io.storage import write_text
from denoisers.linalg.moments import Pairs
from denoisers.models.network import Network
from denoisers.restoring.fitted import FittedModel
from denoisers.training.interference import loop_of
from denoisers.training.options import TrainerOptions
from denoisers.training.run import train

_MOST_PARTS, _MEASURED_VALUES = 32, 2**19
_LEAST_STEPS = 40


@dataclass(frozen=True)
class Rung:
    """A training on every `every`th part from the `first`, for a share of the steps and width."""

    first: int
    every: int
    steps: float = 0.5
    width: float = 1.0


HALF, OTHER_HALF, QUARTER = Rung(0, 2), Rung(1, 2), Rung(0, 4, 0.25)
SHORT, LONG, NARROW = Rung(0, 2, 0.25), Rung(0, 2, 1.0), Rung(0, 2, width=0.5)


@dataclass(frozen=True)
class Outcome:
    """A trained rung's mean squared error on each part, whether it saw that part or not."""

    errors: list[float]
    seconds: float


class Ladder:
    """A pilot in parts that share no image, and a model to train on some of them.

    Attributes:
        sizes: The patches in each part.
        images: The images, signals or volumes in all of them.
        steps, width: The model's on the whole pilot; None for a model that has none.
        fresh_noise: Whether training draws its noise anew at every step.
    """

    def __init__(
        self, source: Files | NoisyFiles, make_model: Callable[..., Any], options: TrainerOptions
    ) -> None:
        self.source, self._make_model = source, make_model
        if source.sigma_range:
            raise UserError("a forecast is for one `sigma`, not a range")
        self._parts = cast(list[Any], source.parts(_MOST_PARTS))
        if len(self._parts) < ENOUGH_PARTS:
            raise UserError(
                f"a forecast takes {ENOUGH_PARTS} images, or one that is {ENOUGH_PARTS} patches "
                f"wide; add some, or lower `patch` from {source.patch[-1]}"
            )
        apart = [source.only(self._parts[at : at + 1]) for at in range(len(self._parts))]
        self.sizes = np.array([part.samples for part in apart])
        self.images: int = source.frame_count
        shares = np.ceil(self.sizes / self.sizes.sum() * _MEASURED_VALUES / source.n).astype(int)
        self._pairs = [
            part.pairs(f"part {at}", min(int(shares[at]), part.pool_samples))
            for at, part in enumerate(apart)
        ]
        self._options = replace(options, enable_progress_bar=False)
        self.steps: int | None = None
        self.width: int | None = None
        self.fresh_noise = False
        if isinstance(model := make_model(source=source.only(self._parts)), Network):
            model.prepare(loop_of(options))
            self.steps, self.width = max(model.equivalent_steps, _LEAST_STEPS), model.width
            self.fresh_noise = model.redraws_noise
            self._options = replace(self._options, max_epochs="auto", max_steps=-1, max_time=None)

    @property
    def rungs(self) -> list[Rung]:
        """Together they take 2.5 times the `steps` at the full `width`, and 0.5 at half of it."""
        narrow = [NARROW] if (self.width or 1) > 1 else []
        return [QUARTER, HALF, OTHER_HALF, *([SHORT, *narrow, LONG] if self.steps else [])]

    def seen_by(self, rung: Rung) -> Any:
        """Which parts it trains on."""
        return np.arange(len(self._parts)) % rung.every == rung.first

    def settings_of(self, rung: Rung) -> dict[str, int]:
        steps = {"steps": round(rung.steps * self.steps)} if self.steps else {}
        return steps | ({"width": round(rung.width * self.width)} if self.width else {})

    def climb(self, journal: Path | None, settings: Any = None) -> dict[Rung, Outcome]:
        """Trains every rung. Those in the `journal` of a stopped run with these `settings` stay."""
        digest = hashlib.sha256(json.dumps([settings, self.steps], default=str).encode())
        for pairs in self._pairs:
            digest.update(pairs.y.cpu().numpy().tobytes())
        kept: dict[str, Any] = {}
        if journal is not None:
            with suppress(OSError, ValueError, KeyError):
                kept = json.loads(journal.read_text())[digest.hexdigest()]
        work = [round(100 * rung.steps * rung.width) for rung in self.rungs]
        with Bar("ladder", sum(work)) as bar:
            for at, rung in enumerate(self.rungs):
                bar.show(sum(work[:at]), f"training {at + 1} of {len(work)}")
                if repr(rung) not in kept:
                    kept[repr(rung)] = asdict(self.trained(rung))
                if journal is not None:
                    journal.parent.mkdir(parents=True, exist_ok=True)
                    write_text(journal, json.dumps({digest.hexdigest(): kept}))
            bar.show(sum(work))
        return {rung: Outcome(**kept[repr(rung)]) for rung in self.rungs}

    def trained(self, rung: Rung) -> Outcome:
        source = self.source.only(self._parts[rung.first :: rung.every])
        own = self.settings_of(rung)
        # Every part that it is given must be one that it has seen, so none is held out.
        own |= {"validation": 0, "epoch_steps": own["steps"]} if self.steps else {}
        started = time.perf_counter()
        model = train(
            lambda device: source, partial(self._make_model, **own), self._options, theory=False
        )
        assert model is not None
        seconds = time.perf_counter() - started
        errors, seen = np.array([self._error(model, p) for p in self._pairs]), self.seen_by(rung)
        if isinstance(source, Files) and not (source.paired or model.result["redraw_noise"]):
            # It has fitted one draw of the noise too, which the parts' own draws do not show.
            fitted = model.result["train_risk"] * source.variance / source.n
            errors[seen] *= max(fitted / np.average(errors, weights=self.sizes * seen), 1e-6)
        return Outcome(errors.tolist(), seconds)

    @torch.no_grad()
    def _error(self, model: FittedModel, pairs: Pairs) -> float:
        def restore(y: torch.Tensor) -> torch.Tensor:
            return model.on_rows(model.like_weights(y)).to(y)

        if self.source.targets == "clean":
            return float((restore(pairs.y) - pairs.x).square().mean())
        return float(self.source.estimated_error(restore, pairs)) / pairs.y.numel()
