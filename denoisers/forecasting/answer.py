"""A forecast: its figures, and its few lines of text."""

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

from denoisers.restoring.quality import psnr

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Point = dict[str, Any]
FACTORS = (1, 2, 4, 16)


def curve_point(samples: float, mse: Any, peak: float, per_image: float | None) -> Point:
    """`mse` is a value and the ends of its interval."""
    errors = dict(zip(("mse", "low", "high"), map(float, mse), strict=True))
    images = per_image and round(samples / per_image)
    return {"samples": int(samples), **errors, "psnr": psnr(errors["mse"], peak), "images": images}


@dataclass(repr=False)
class Forecast:
    """What more data or training would buy. Printing it gives the command's text.

    Attributes:
        model: The model's name.
        peak: That of the PSNRs.
        now: The point for training on all of the pilot: `samples`, `images`, `psnr`, and `mse`
            between `low` and `high`. Each point has its `gain` in dB over this one, between
            `gain_low` and `gain_high`. A network's also have `steps`, `width` and `minutes`.
        curve: A point for each size.
        limit: The point with endless data, where that is known.
        back_test: A quarter of the pilot's `forecast_gain`, the `measured_gain`, and the `miss`.
        target: The `samples`, `images` and `steps` that the PSNR asked for takes.
        trained: The points at which a network was really trained.
        note: What the forecast holds for.
        clean_targets: Where the targets are noisy: the `psnr` that clean ones give now, and how
            many noisy pairs one clean pair is `worth`.
        wider: A network's point at twice the width.
        advice: For a network, which of images, steps and width to spend on.
        kind: What `images` counts: images, signals or volumes.

    Example:
        answer = denoisers.forecast(pictures, sigma=0.1)
        print(answer.curve[-1]["gain"])
    """

    model: str
    peak: float
    now: Point
    curve: list[Point]
    limit: Point | None = None
    back_test: dict[str, float] | None = None
    target: Point | None = None
    trained: list[Point] = field(default_factory=list)
    note: str = ""
    clean_targets: Point | None = None
    wider: Point | None = None
    advice: str = ""
    kind: str = "images"

    def as_dict(self) -> dict[str, Any]:
        """The fields as forecast.json has them."""
        optional = ("target", "trained", "clean_targets", "wider", "advice")
        return {key: value for key, value in asdict(self).items() if value or key not in optional}

    def _band(self, point: Point) -> tuple[float, float]:
        return psnr(point["high"], self.peak), psnr(max(point["low"], 1e-300), self.peak)

    def __repr__(self) -> str:
        now = self.now
        lines = [f"{self.model} denoiser: PSNR per patch (peak {self.peak:g}), with 90% intervals"]
        others = [point for point in [*self.curve, self.wider] if point and point != now]
        named = [("now", now), *((self._name(point), point) for point in others)]
        named += [("limit", self.limit)] if self.limit else []
        widths = max(len(name) for name, _ in named), max(len(self._amount(p)) for _, p in named)
        for name, point in named:
            line = (
                f"{name:<{widths[0]}}  {self._amount(point):<{widths[1]}}  {point['psnr']:.2f} dB"
            )
            if point["low"] < point["high"]:
                line += " ({:.2f} to {:.2f})".format(*self._band(point))
            if point is not now and "gain_low" in point:
                line += "   gain {gain:+.3f} dB ({gain_low:+.3f} to {gain_high:+.3f})".format(
                    **point
                )
            lines.append(line)
        if self.target:
            lines.append(f"target {self.target['psnr']:g} dB: {self._verdict(self.target)}")
        if clean := self.clean_targets:
            worth = f"about {clean['worth']:,.1f}" if clean["worth"] else "any number of"
            lines.append(
                f"with clean targets, {clean['psnr']:.2f} dB now: "
                f"one clean pair is worth {worth} noisy pairs"
            )
        test = "back-test: a quarter of this pilot gives no forecast"
        if self.back_test:
            span = "the pilot to half of it" if self.trained else "the pilot to all of it"
            span += " and four times the steps" * ("steps" in now)
            test = f"back-test, from a quarter of {span}: " + (
                "forecast {forecast_gain:+.3f} dB, measured {measured_gain:+.3f} dB, "
                "a miss of {miss:+.3f} dB"
            ).format(**self.back_test)
        return "\n".join(filter(None, [*lines, test, self.note, self.advice]))

    def _verdict(self, target: Point) -> str:
        if target["samples"] is None:
            return "no amount of data reaches it" if self.limit else "beyond this forecast's reach"
        is_reached = target["psnr"] <= self.now["psnr"]
        return "already reached" if is_reached else f"about {self._amount(target)}"

    def _amount(self, point: Point) -> str:
        if point["samples"] is None:
            return "any amount"
        if "steps" in point:
            return f"{point['images']:,} {self.kind}, {point['steps']:,} steps, {duration(point)}"
        images = f" ({point['images']:,} {self.kind})" if point["images"] else ""
        return f"{point['samples']:,} samples{images}"

    def _name(self, point: Point) -> str:
        """How the point differs from now."""
        words = {"samples": self.kind, "steps": "steps", "width": "width"}
        ratios = {word: point[key] / self.now[key] for key, word in words.items() if point.get(key)}
        if "steps" not in point:
            return f"{ratios[self.kind]:.3g}x"
        return ", ".join(f"{ratio:.3g}x {word}" for word, ratio in ratios.items() if ratio != 1)

    def plot(self) -> "Figure":
        """PSNR against the amount of data, and of training, as a matplotlib figure."""
        from denoisers.forecasting.figure import forecast_figure

        return forecast_figure(self.now, self.curve, self.limit, self.kind)


def duration(point: Point) -> str:
    """The point's training time, in words."""
    minutes = point["minutes"]
    return f"{60 * minutes:.2g} s" if minutes < 1 else f"{minutes:,.{int(minutes < 10)}f} min"
