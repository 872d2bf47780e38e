"""What more images, more steps or more width would buy a model that has no theory."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from denoisers.data.noisy import NoisyFiles
from denoisers.errors import UserError
from denoisers.forecasting.answer import FACTORS, Forecast, Point, curve_point, duration
from denoisers.forecasting.ladder import HALF, LONG, NARROW, Ladder, Outcome, Rung
from denoisers.forecasting.network_law import NetworkLaw
from denoisers.layers.layout import KINDS
from denoisers.linalg.device import pick_device
from denoisers.restoring.quality import mse_at, psnr
from denoisers.settings import refuse_unused
from denoisers.training.options import TrainerOptions

Factory = Callable[..., Any]
_STEP_FACTORS, _FURTHEST = (2, 4, 8), 64
_WORTH_HAVING, _LARGEST_MISS, _LARGEST_OVERFIT, _STEEPEST = 0.05, 2.0, 1.5, 0.8  # dB


@dataclass(frozen=True)
class Question:
    """The sizes to forecast, in `samples` or `images` and in `steps`; and a `target` PSNR."""

    samples: Sequence[int] | None = None
    images: Sequence[int] | None = None
    steps: Sequence[int] | None = None
    target: float | None = None


def network_forecast(
    name: str,
    make_source: Factory,
    make_model: Factory,
    options: TrainerOptions,
    question: Question,
    announce: bool = False,
    journal: Path | None = None,
    settings: Any = None,
) -> Forecast:
    """`journal` lets a stopped forecast with the same `settings` go on."""
    source = make_source(device=pick_device(options.accelerator))
    source.require_rows()
    alone = isinstance(source, NoisyFiles)
    if announce:
        print(
            *(source.survey if alone else source.catalogue).description(), sep="\n", file=sys.stderr
        )
    ladder = Ladder(source, make_model, options)
    if not ladder.steps:
        refuse_unused({"steps": question.steps}, [None], f"on {name}, which has no set number")
    factors = _factors(question, ladder)
    outcomes = ladder.climb(journal, settings)
    errors = {rung: np.array(outcome.errors) for rung, outcome in outcomes.items()}
    if not all(np.isfinite(each).all() and each.min() > 0 for each in errors.values()):
        raise UserError("a training diverged, or had no error at all; check `lr` and `sigma`")
    points = _Points(NetworkLaw.of(errors, ladder.sizes, ladder.fresh_noise), ladder, outcomes)
    expected, measured = points.law.back_test
    forecast = Forecast(name, points.peak, now := points.at(1, 1), [now])
    forecast.kind, forecast.trained = KINDS[source.layout.axes], points.trained()
    miss = expected - measured
    forecast.back_test = {"forecast_gain": expected, "measured_gain": measured, "miss": miss}
    if reason := _why_no_forecast(points, miss):
        forecast.note = f"No forecast: {reason}."
    else:
        forecast.curve = [points.at(*each) for each in factors]
        forecast.wider, forecast.advice = points.wider(), _advice(points, forecast.kind)
        own = ", ".join(f"{key}={value}" for key, value in ladder.settings_of(LONG).items())
        forecast.note = "Now is all of the pilot" + f", trained with {own}" * bool(own) + "."
    if question.target is not None:
        forecast.target = {"psnr": question.target, "samples": None, "images": None}
        forecast.target |= _cheapest(points, question.target, 1 if reason else _FURTHEST)
    return forecast


def _factors(question: Question, ladder: Ladder) -> Sequence[tuple[float, float]]:
    """How many times the pilot's images and steps each point of the curve has."""
    images = [count / ladder.sizes.sum() for count in question.samples or ()]
    images += [count / ladder.images for count in question.images or ()]
    steps = [count / (ladder.steps or 1) for count in question.steps or ()]
    if min(images, default=1) < 1 / 4 or min(steps, default=1) < 1 / 4:
        now = f"{ladder.images:,} images" + f" and {ladder.steps or 0:,} steps" * bool(ladder.steps)
        raise UserError(f"a forecast begins at a quarter of the pilot's {now}")
    if images or steps:
        return list(product(images or [1], steps or [1]))
    longer = [*((1, factor) for factor in _STEP_FACTORS), (FACTORS[-1], _STEP_FACTORS[-1])]
    return [(factor, 1) for factor in FACTORS] + (longer if ladder.steps else [])


@dataclass(frozen=True)
class _Points:
    """The law in the user's terms: images, steps, minutes and PSNR."""

    law: NetworkLaw
    ladder: Ladder
    outcomes: Mapping[Rung, Outcome]

    @property
    def peak(self) -> float:
        source = self.ladder.source
        return source.estimated_peak if isinstance(source, NoisyFiles) else source.peak or 1.0

    def at(self, images: float, steps: float, gain: Sequence[float] | None = None) -> Point:
        gain = gain or self.law.gain(images, steps)
        level = self.law.now[0] + gain[0]
        margin = np.hypot(self.law.level_margin(), gain[2] - gain[0])
        errors = [mse_at(level + side * margin, 1) for side in (0, 1, -1)]
        point = self._point(images, errors) | dict(
            zip(("gain", "gain_low", "gain_high"), gain, strict=True)
        )
        if self.ladder.steps:
            point |= {"steps": round(steps * self.ladder.steps), "width": self.ladder.width}
            point |= {"minutes": steps * self.outcomes[LONG].seconds / 60}
        return point

    def _point(self, images: float, errors: Sequence[float]) -> Point:
        point = curve_point(round(images * self.ladder.sizes.sum()), errors, self.peak, None)
        return point | {"images": round(images * self.ladder.images)}

    def wider(self) -> Point | None:
        if self.law.wider is None or self.ladder.width is None:
            return None
        point = self.at(1, 1, self.law.gain_from_width())
        # A step's time is a fixed part, plus arithmetic that goes as the square of the width.
        saved = 1 - self.outcomes[NARROW].seconds / self.outcomes[HALF].seconds
        slowing = float(np.clip(1 + 4 * saved, 1.25, 4))
        return point | {"width": 2 * self.ladder.width, "minutes": slowing * point["minutes"]}

    def trained(self) -> list[Point]:
        """Each rung, at its error on the parts that it did not see."""
        points, sizes = [], self.ladder.sizes
        for rung, outcome in self.outcomes.items():
            seen = self.ladder.seen_by(rung)
            error = np.average(outcome.errors, weights=sizes * ~seen)
            point = self._point(sizes[seen].sum() / sizes.sum(), [error] * 3)
            points.append(point | self.ladder.settings_of(rung) | {"minutes": outcome.seconds / 60})
        return points


def _why_no_forecast(points: _Points, miss: float) -> str | None:
    """With what would make one possible."""
    ladder, overfit = points.ladder, float(points.law.overfit[0])
    more_images = (
        f"a pilot of about {ceil(max(2 * overfit / _LARGEST_OVERFIT, 2) * ladder.images):,} images"
    )
    if overfit > _LARGEST_OVERFIT:
        return f"the model memorises a pilot this small; {more_images} would allow one"
    longer = f"model.steps={4 * (ladder.steps or 0)}"
    if (slope := points.law.slope[0]) > _STEEPEST:
        return (
            f"training has barely begun, and its last doubling gained {slope:.1f} dB; "
            f"spend on steps, and try {longer}"
        )
    if abs(miss) > _LARGEST_MISS:
        return (
            f"the back-test missed by more than {_LARGEST_MISS:g} dB, so trainings this small are "
            f"erratic; try {f'{longer}, or ' * bool(ladder.steps)}{more_images}"
        )
    return None


def _advice(points: _Points, kind: str) -> str:
    """One sentence. Width is weighed against the steps that would take the same time."""
    more = points.at(FACTORS[-1], 1)
    choices = {f"more {kind}: {more['images']:,} of them": more}
    if points.ladder.steps:
        longer, wider = points.at(1, _STEP_FACTORS[-1]), points.wider()
        choices[f"longer training: {longer['steps']:,} steps ({duration(longer)})"] = longer
        if wider and wider["gain"] > points.at(1, wider["minutes"] / more["minutes"])["gain"]:
            choices[f"a larger model: a width of {wider['width']} ({duration(wider)})"] = wider
    best = max(choices, key=lambda choice: choices[choice]["gain"])
    if (gain := choices[best]["gain"]) < _WORTH_HAVING:
        return f"Spend on none of these alone: each would gain under {_WORTH_HAVING:g} dB."
    return f"Spend on {best} would gain about {gain:.2f} dB."


def _cheapest(points: _Points, target: float, furthest: int) -> Point:
    """The amounts that reach `target` with the least product of images and steps, if any do."""
    factors = 2 ** np.arange(0, np.log2(furthest) + 0.1, 0.5)
    needed = target - psnr(mse_at(points.law.now[0], 1), points.peak)
    for images, steps in sorted(
        product(factors, factors if points.ladder.steps else [1]), key=np.prod
    ):
        if points.law.gain(images, steps)[0] >= needed:
            point = points.at(images, steps)
            return {
                key: point[key] for key in ("samples", "images", "steps", "minutes") if key in point
            }
    return {}
