"""A sweep over two numeric keys, as measured beside predicted."""

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from denoisers.report import style
from denoisers.report.figures import METRICS, metric_name, panels_of
from denoisers.report.table import Results

_ROW_HEIGHT, _BAR_HEIGHT = 2.1, 0.8  # inches


def heat_maps(results: Results, x: str, y: str, metric: str) -> Figure | None:
    """All on one colour scale, with cells that have no value hatched. None if there is no grid."""
    frame, (measured, predicted, _) = results.frame, METRICS[metric]
    xs, ys = (np.unique(frame[key]) for key in (x, y))
    if 2 * frame.groupby([x, y]).ngroups < len(xs) * len(ys):
        return None
    shown = {"measured": measured}
    if predicted and frame[predicted].notna().any():
        shown["theory"] = predicted
    panels = panels_of(results, [key for key in results.keys if key not in (x, y)])
    medians = [part.groupby([y, x])[list(shown.values())].median() for _, part in panels]
    low, high = np.nanmin(values := np.concatenate(medians)), np.nanmax(values)
    norm = LogNorm(low, high) if high > 7 * low > 0 else Normalize(low, high)
    size = style.WIDTH, _ROW_HEIGHT * len(panels) + _BAR_HEIGHT
    figure = Figure(figsize=size, dpi=150, layout="constrained")
    grid = figure.subplots(len(panels), len(shown), sharex=True, sharey=True, squeeze=False)
    for row, (title, _), cells in zip(grid, panels, medians, strict=True):
        for axes, (kind, column) in zip(row, shown.items(), strict=True):
            table = cells[column].unstack().reindex(index=ys, columns=xs)
            image = axes.imshow(
                table, origin="lower", aspect="auto", norm=norm, interpolation="none"
            )
            axes.patch.set(hatch="////", edgecolor="0.6")
            axes.set_title(
                f"{kind}\n{title}" if len(title) > 12 else ", ".join(filter(None, [kind, title])),
                fontsize=10,
            )
    for axis, values, most in ((axes.xaxis, xs, 9 // len(shown)), (axes.yaxis, ys, 8)):
        step = -(-len(values) // most)
        ticks = np.arange((values == 1).argmax() % step, len(values), step)  # peaks lie at 1
        axis.set_ticks(ticks, [style.number(value) for value in values[ticks]])
    figure.supxlabel(style.literal(results.axis(x)), fontsize=10)
    figure.supylabel(style.literal(results.axis(y)), fontsize=10)
    bar = figure.colorbar(
        image, ax=grid, location="top", aspect=30, label=metric_name(results, metric)
    )
    if isinstance(norm, LogNorm):
        style.log_scale(bar.ax, "x", [low, high])
    return figure
