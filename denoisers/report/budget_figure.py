"""Equal-compute curves, and the best split of each budget."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from denoisers.report import style
from denoisers.report.figures import metric_name
from denoisers.report.joint_fits import JointFit
from denoisers.report.table import Results

_MOST_SERIES = 4
_BEYOND = 2  # how far past the measured sizes a curve is followed


def _legend(axes: Axes, title: str = "") -> None:
    handles, labels = axes.get_legend_handles_labels()
    style.legend_above(axes, dict(zip(labels, handles, strict=True)), title)


def _equal_compute(axes: Axes, fit: JointFit) -> None:
    reach = np.array([fit.sizes.min(0) / _BEYOND, fit.sizes.max(0) * _BEYOND])
    for index, budget in enumerate(fit.budgets):
        look, pairs = style.series(index), fit.cost.within(budget, reach)
        axes.plot(pairs[:, 0], fit.law(pairs), color=look["color"], **style.FITTED)
        best = pairs[fit.law(pairs).argmin()]
        look |= {"markersize": 6, "linestyle": "", "zorder": 3}
        axes.plot(best[0], fit.law(best), label=style.number(budget), **look)
        if along := fit.theory_along(budget):
            axes.plot(along[0][:, 0], along[1], color=look["color"], **style.THEORY)
    style.log_scale(axes, "x", reach[:, 0])
    least, most = fit.law([fit.cost.best_split(fit.law, each)[0] for each in fit.budgets[[-1, 0]]])
    axes.set_ylim(least - 0.15 * (most - least), most + 1.5 * (most - least))


def _best_splits(axes: Axes, fit: JointFit, names: list[str]) -> None:
    spent = fit.cost(fit.sizes)
    at = np.geomspace(spent.min(), spent.max(), 40)
    best = np.array([fit.cost.best_split(fit.law, budget) for budget in at])
    theory = np.array(
        [np.full(2, np.nan) if (pair := fit.theory_best(b)) is None else pair for b in at]
    )
    for index, name in enumerate(names):
        look, sizes = style.series(index), best[..., index]
        band = np.quantile(sizes[:, 1:], [0.05, 0.95], axis=1)
        axes.fill_between(at, *band, color=look["color"], alpha=0.18, linewidth=0)
        axes.plot(at, sizes[:, 0], color=look["color"], **style.FITTED)
        axes.plot(at[::13], sizes[::13, 0], linestyle="", label=name, **look)
        axes.plot(at, theory[:, index], color=look["color"], **style.THEORY)
    style.log_scale(axes, "x", at)
    style.log_scale(axes, "y", best[:, 0])
    axes.set_ylim(best[:, 0].min() / 2, best[:, 0].max() * 2)


def budget_figure(results: Results, fits: list[JointFit]) -> Figure:
    """Two panels for each series. Markers are at the best sizes."""
    fits = fits[:_MOST_SERIES]
    figure, grid = style.panels(2 * len(fits), shared=False)
    for fit, curves, splits in zip(fits, grid[::2], grid[1::2], strict=True):
        names = [style.literal(results.axis(key)) for key in fit.keys]
        unit = "FLOPs" if fit.in_flops else " × ".join(name.split(",")[0] for name in names)
        others = [key for key in results.keys if key not in fit.keys]
        series = style.literal(next(results.groups(fit.rows, others, in_words=True))[0])
        _equal_compute(curves, fit)
        curves.set(xlabel=names[0], ylabel=metric_name(results, "risk"))
        _legend(curves, f"{series}\nbudget, in {unit}".strip())
        _best_splits(splits, fit, names)
        splits.set(xlabel=f"budget ({unit})", ylabel="best size")
        _legend(splits)
    handles: dict[str, Any] = {"fitted law": Line2D([], [], color="0.35", **style.FITTED)}
    if any(fit.theory_along(fit.budgets[0]) for fit in fits):
        handles["theory"] = Line2D([], [], color="0.35", **style.THEORY)
    style.legend(figure, handles | {"90% interval": Patch(color="0.8", linewidth=0)})
    return figure
