"""A sweep's curves: measured points, the theory, the fitted law and the optimum."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from denoisers.report import labels, style
from denoisers.report.joint_fits import JointFit
from denoisers.report.series_fits import SeriesFit, known_optimum
from denoisers.report.table import Results
from denoisers.report.theory_curve import theory_curve
from theory.spectrum import Array

METRICS = {  # the measured column, the predicted one, and what to call them
    "risk": ("test_risk", "theory_risk", "test risk"),
    "objective": ("objective", "theory_objective", "training objective per row"),
    "psnr": ("psnr", "theory_psnr", "PSNR per patch (dB)"),
    "image_psnr": ("image_psnr", None, "PSNR of whole images (dB)"),
}
_MOST_PANELS, _MOST_IN_LEGEND, _MOST_CAPTIONS = 12, 12, 6
_HEADROOM = 3  # how far above the measured points a peak of the theory is followed
_LINES = {
    "theory": style.THEORY,
    "fitted law": style.FITTED,
    "optimum": style.OPTIMUM,
    "pole": {"linewidth": 0.7, "linestyle": "-."},
}


@dataclass(frozen=True)
class _Law:
    """A series' fitted law between the ends of `span`, and a few words on its exponent."""

    error: Callable[[Array], Array]
    span: Array
    floor: float
    caption: str = ""


@dataclass
class _Plot:
    """Draws series, and remembers what the legend and the range must then hold."""

    results: Results
    x: str
    metric: str
    fits: list[SeriesFit | JointFit]
    excess: bool
    bases: set[str] = field(default_factory=set)  # what the excess is over
    lines: set[str] = field(default_factory=set)
    shown: list[float] = field(default_factory=list)
    peak: float = -np.inf

    @property
    def is_numeric(self) -> bool:
        return self.x in self.results.numeric

    @property
    def joint_keys(self) -> set[str]:
        return {key for fit in self.fits if isinstance(fit, JointFit) for key in fit.keys}

    def line(self, axes: Axes, kind: str, x: Any, y: Any, colour: Any) -> None:
        y = np.where(y > 0, y, np.nan) if self.excess else y
        axes.plot(x, y, color=colour, **_LINES[kind])
        self.lines.add(kind)

    def points(self, axes: Axes, part: pd.DataFrame, base: float, look: dict) -> pd.Series:
        by_size = (part[METRICS[self.metric][0]] - base).groupby(part[self.x])
        low, middle, high = (by_size.quantile(q) for q in (0.1, 0.5, 0.9))
        if self.excess:
            low, middle, high = (each[middle > 0] for each in (low.clip(middle / 3), middle, high))
        at = middle.index.map(lambda each: _place(self.x, each)).to_numpy()
        axes.vlines(at, low, high, color=look["color"], linewidth=0.8)
        axes.plot(at, middle.to_numpy(), linestyle="", zorder=3, **look)
        self.shown += [*low.dropna(), *high.dropna()]
        return middle

    def theory(self, axes: Axes, part: pd.DataFrame, base: float, colour: Any) -> bool:
        column = METRICS[self.metric][1]
        if column is None or part[column].isna().all():
            return False
        medians = (part[column] - base).groupby(part[self.x]).median().dropna()
        self.shown += medians[medians > 0].tolist()
        if not self.is_numeric or len(medians) < 2:
            at = [_place(self.x, each) for each in medians.index]
            axes.plot(at, medians.to_numpy(), "_", color=colour, markersize=18)
            self.lines.add("theory")
            return True
        curve = theory_curve(self.results, part, self.x, column)
        self.line(axes, "theory", curve.x, curve.y - base, colour)
        self.peak = max(self.peak, float(np.nanmax(curve.y)) - base)
        if curve.pole:
            axes.axvline(curve.pole, color="gray", zorder=1, **_LINES["pole"])
            self.lines.add("pole")
        return True

    def optima(self, axes: Axes, parts: list[tuple[pd.DataFrame, dict]]) -> None:
        """One grey line if the series agree. Else a line for each, kept short if they are many."""
        by_size = [part.groupby(self.x)["optimal_risk"].median().dropna() for part, _ in parts]
        known = pd.concat(by_size).groupby(level=0)
        lines = [(known.min(), "0.35")]
        if (known.max() > 1.002 * known.min()).any():
            shown = slice(-2 if len(parts) > 3 else None, None)
            lines = [
                (each.iloc[shown], look["color"])
                for each, (_, look) in zip(by_size, parts, strict=True)
            ]
        for optima, colour in lines:
            if (optima := optima[optima > 0]).size > 1:
                self.line(axes, "optimum", optima.index, optima.to_numpy(), colour)
                self.shown += optima.tolist()

    def set_ranges(self, axes: Axes) -> None:
        """The panels share them. A pole runs off the top."""
        sizes = self.results.frame[self.x]
        if self.is_numeric and (self.excess or _is_wide(sizes)):
            style.log_scale(axes, "x", sizes)
        elif self.is_numeric:
            axes.locator_params("x", nbins=6)
        low, high = min(self.shown), max(self.shown)
        high = max(high, min(self.peak, _HEADROOM * high))
        if self.excess or _is_wide([low, high]):
            margin = max((high / low) ** 0.05, 1.01)
            style.log_scale(axes, "y", [low, high])
            axes.set_ylim(low / margin, high * margin)
        elif high > low:
            axes.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))


def _place(key: str, value: Any) -> Any:
    return style.literal(labels.value(key, value)) if isinstance(value, str) else value


def _is_wide(values: Any) -> bool:
    return bool(0 < 7 * min(values) < max(values))


def _law_of(part: pd.DataFrame, x: str, fits: list[SeriesFit | JointFit]) -> _Law | None:
    along_x = (
        each for each in fits if x in (each.keys if isinstance(each, JointFit) else [each.key])
    )
    fit = next((each for each in along_x if part.index.isin(each.rows.index).any()), None)
    if isinstance(fit, JointFit):
        rows, joint = part[part.index.isin(fit.rows.index)], fit.law
        pair, varies = rows[fit.keys].to_numpy(float)[0], np.array(fit.keys) == x
        span = rows[x].agg(["min", "max"]).to_numpy(float)
        return _Law(lambda at: joint(np.where(varies, at[:, None], pair)), span, joint.floor[0])
    if fit is None or isinstance(law := fit.law, str):
        return None
    caption = "b = {:.2f} ({:.2f}–{:.2f})".format(*law.b)
    caption += "" if fit.theory_slope is None else f"; theory {fit.theory_slope:.2f}"
    return _Law(
        lambda at: law(at * fit.unit)[0], law.sizes[[0, -1]] / fit.unit, law.floor[0], caption
    )


def panels_of(results: Results, keys: list[str]) -> list[tuple[str, pd.DataFrame]]:
    """The title and the rows of each panel."""
    panels = list(results.groups(results.frame, keys, in_words=True))
    if len(panels) > _MOST_PANELS:
        title, part = panels[_MOST_PANELS - 1]
        left = len(panels) - _MOST_PANELS
        panels[_MOST_PANELS - 1 :] = [(f"{title}\n({left} more are only in the table)", part)]
    return [(style.literal(title), part) for title, part in panels]


def metric_name(results: Results, metric: str) -> str:
    column, _, name = METRICS[metric]
    return style.literal(results.axis(column)) if results.headers else name


def _colour_scale(results: Results, keys: list[str]) -> ScalarMappable | None:
    """For a numeric key with too many values for a legend."""
    if not keys or keys[0] not in results.numeric:
        return None
    values = results.frame[keys[0]]
    norm = (LogNorm if _is_wide(values) else Normalize)(values.min(), values.max())
    return (
        ScalarMappable(norm, colormaps["viridis"]) if values.nunique() > _MOST_IN_LEGEND else None
    )


def _series(plot: _Plot, axes: Axes, part: pd.DataFrame, look: dict, lines: bool) -> str | None:
    """Draws one, and returns a few words on its exponent; None if it has no excess to draw."""
    law, base = _law_of(part, plot.x, plot.fits) if plot.metric == "risk" else None, 0.0
    if plot.excess:
        optimum = known_optimum(part)
        if law is None and (optimum is None or plot.joint_keys):
            return None
        base = law.floor if law else optimum or 0.0
        plot.bases.add("the optimum" if np.isclose(base, optimum or -1) else "the fitted floor")
    middle = plot.points(axes, part, base, look)
    if not lines:
        return ""
    if law:
        at = np.geomspace(law.span[0], law.span[1], 60)
        plot.line(axes, "fitted law", at, fitted := law.error(at) - base, look["color"])
        plot.shown.append(fitted[-1])
    if not plot.theory(axes, part, base, look["color"]) and not law and plot.is_numeric:
        axes.plot(middle, color=look["color"], linewidth=0.6, alpha=0.4)  # it only leads the eye
    return law.caption if law else ""


def _looks(results: Results, keys: list[str], scale: ScalarMappable | None) -> dict[str, dict]:
    """Each series' colour and marker, by its name."""
    parts = dict(results.groups(results.frame, keys))
    if scale is None:
        return {name: style.series(index, len(parts)) for index, name in enumerate(parts)}
    return {
        name: {"color": scale.to_rgba(part[keys[0]].iloc[0]), "marker": "o", "markersize": 3}
        for name, part in parts.items()
    }


def _draw(plot: _Plot) -> Figure | None:
    results, frame = plot.results, plot.results.frame
    others = sorted(
        set(results.keys) - {plot.x},
        key=lambda key: (key in plot.joint_keys, frame[key].nunique(), key == "model", key),
    )
    panels, keys = panels_of(results, others[:-1]), others[-1:]
    scale, handles = _colour_scale(results, keys), dict[str, Line2D]()
    looks, (figure, grid) = _looks(results, keys, scale), style.panels(len(panels))
    for axes, (title, panel) in zip(grid, panels, strict=True):
        parts, markers, captioned = dict(results.groups(panel, keys)), {}, {}
        with_lines = list(parts)[:: -(-len(parts) // 6) if scale else 1]  # a few, out of many
        for name, (words, part) in zip(parts, results.groups(panel, keys, True), strict=True):
            if (caption := _series(plot, axes, part, looks[name], name in with_lines)) is not None:
                words = "measured" if scale or not words else style.literal(words)
                markers[words] = Line2D(
                    [], [], linestyle="", **(style.series(0) if scale else looks[name])
                )
                captioned[f"{words}: {caption}" if caption else words] = markers[words]
        if plot.excess and len(looks) <= _MOST_CAPTIONS and captioned.keys() != markers.keys():
            style.legend_above(axes, captioned, title)
        else:
            axes.set_title(title, fontsize=10)
            handles |= markers
        if plot.metric == "risk" and not plot.excess and plot.is_numeric:
            plot.optima(axes, [(part, looks[name]) for name, part in parts.items()])
    if not plot.shown:
        return None
    name = metric_name(results, plot.metric)
    over = f" − {plot.bases.pop() if len(plot.bases) == 1 else 'its floor'}" * plot.excess
    for axes in grid:
        axes.set(xlabel=style.literal(results.axis(plot.x)), ylabel=name + over)
    plot.set_ranges(grid[0])
    if scale:
        figure.colorbar(scale, ax=grid, label=style.literal(results.axis(keys[0])))
    for kind in filter(plot.lines.__contains__, _LINES):
        handles[kind] = Line2D([], [], color="0.35", **_LINES[kind])
    style.legend(figure, handles)
    return figure


def curves(
    results: Results, x: str, metric: str, fits: list[SeriesFit | JointFit]
) -> Figure | None:
    """Medians over seeds, with bars from the 10th to the 90th percentile."""
    return _draw(_Plot(results, x, metric, fits, excess=False))


def excess(results: Results, x: str, fits: list[SeriesFit | JointFit]) -> Figure | None:
    """Risk over the optimum, or the fitted floor, on log-log axes; None if neither is known."""
    if x not in results.sizes or results.frame[x].min() <= 0 or results.frame[x].nunique() < 2:
        return None
    return _draw(_Plot(results, x, "risk", fits, excess=True))
