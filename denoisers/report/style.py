"""The look of every figure: one column wide, and readable without colour.

A panel is drawn 4.4 inches wide in 10-point type, which a paper's column makes about 8 points.
"""

from io import BytesIO
from typing import Any, Literal

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from numpy.typing import ArrayLike

WIDTH, HEIGHT = 4.4, 2.9  # of a panel, in inches
THEORY: dict[str, Any] = {"linewidth": 1.1}
FITTED: dict[str, Any] = {"linewidth": 2.8, "linestyle": (0, (1.8, 1)), "alpha": 0.5}
OPTIMUM: dict[str, Any] = {"linewidth": 1.2, "linestyle": ":"}
_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00"]  # Okabe and Ito's
_MARKERS = "os^Dv<>Ph"
_LEGEND: dict[str, Any] = {
    "frameon": False,
    "fontsize": 9,
    "columnspacing": 1.0,
    "handlelength": 1.7,
    "handletextpad": 0.5,
    "labelspacing": 0.35,
}
_TICK_LETTERS = 36  # that a horizontal axis has room for
_LETTERS_PER_INCH, _HANDLE_LETTERS, _LEGEND_ROW = 13.0, 5, 0.19


class ShownFigure(Figure):
    """A figure that a notebook shows by itself, with no pyplot and so no global state."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := BytesIO(), format="png")
        return buffer.getvalue()


def panels(count: int = 1, shared: bool = True) -> tuple[Figure, list[Axes]]:
    """A figure and its axes: up to three in one column, and more in two."""
    columns = 1 if count <= 3 else 2
    rows = -(-count // columns)
    figure = ShownFigure(figsize=(WIDTH * columns, HEIGHT * rows), dpi=150, layout="constrained")
    grid = list(figure.subplots(rows, columns, sharex=shared, sharey=shared, squeeze=False).flat)
    for axes in grid:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelbottom=True, labelleft=True)
    for spare in grid[count:]:
        spare.remove()
    return figure, grid[:count]


def series(index: int, count: int = 1) -> dict[str, Any]:
    """The colour and marker of one of `count` series. The marker alone tells it from the others."""
    few = count <= len(_COLOURS)
    colour = _COLOURS[index % len(_COLOURS)] if few else colormaps["viridis"](0.85 * index / count)
    return {
        "color": colour,
        "marker": _MARKERS[index % len(_MARKERS)],
        "markersize": 4.5,
        "markerfacecolor": "white" if index % 2 else colour,
    }


def _columns(labels: list[str], inches: float) -> int:
    """The fewest columns that give the fewest rows within this width."""

    def letters(columns: int) -> int:
        parts = np.array_split([len(label) for label in labels], columns)
        return sum(part.max() + _HANDLE_LETTERS for part in parts)

    fitting = [c for c in range(1, len(labels) + 1) if letters(c) <= inches * _LETTERS_PER_INCH]
    return min(fitting, key=lambda columns: -(-len(labels) // columns), default=1)


def legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Puts it above the panels, where it covers nothing, and makes the figure taller for it."""
    width, height = figure.get_size_inches()
    columns = _columns(list(handles), width)
    figure.set_size_inches(width, height + _LEGEND_ROW * -(-len(handles) // columns))
    if handles:
        figure.legend(
            handles.values(), handles, loc="outside upper center", ncols=columns, **_LEGEND
        )


def legend_above(axes: Axes, markers: dict[str, Any], title: str = "") -> None:
    """The same for one panel's own markers, under its title."""
    figure, columns = axes.get_figure(), _columns(list(markers), WIDTH)
    assert isinstance(figure, Figure)
    rows, (width, height) = -(-len(markers) // columns) + bool(title), figure.get_size_inches()
    figure.set_size_inches(width, height + _LEGEND_ROW * rows * WIDTH / width)
    place: dict[str, Any] = {
        "loc": "lower right",
        "bbox_to_anchor": (1, 1),
        "borderaxespad": 0,
        "borderpad": 0.2,
    }
    tight: dict[str, Any] = _LEGEND | {"handlelength": 0.6} | place
    axes.legend(markers.values(), markers, ncols=columns, title=title or None, **tight)


def number(value: float, digits: int = 3) -> str:
    """Short text, with a power of ten where plain digits would be long."""
    if value == 0 or 1e-3 <= abs(value) < 1e5:
        return f"{float(f'{value:.{digits}g}') if value % 1 else value:g}"
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    raised = str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{float(mantissa):g}×10{raised}".removeprefix("1×")


def log_scale(axes: Axes, which: Literal["x", "y"], values: ArrayLike) -> None:
    """Makes an axis logarithmic, with as many plain labels as the span of `values` has room for."""
    low, high = np.nanmin(values), np.nanmax(values)
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    for steps in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        locator = LogLocator(subs=steps, numticks=7)
        ticks = [number(tick) for tick in locator.tick_values(low, high) if low <= tick <= high]
        room = _TICK_LETTERS // (max(map(len, ticks), default=0) + 2) if which == "x" else 7
        if len(ticks) <= min(room, 7) and high < 1e3 * low:
            break
    axis.set_major_locator(locator)
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(NullFormatter())


def literal(text: str) -> str:
    """Text that matplotlib shows as it is: $ would start a formula, and a leading _ hide it."""
    return text.replace("$", r"\$").lstrip("_")


def saved(figure: Figure, suffix: str) -> bytes:
    """The content of a PNG or PDF file. Publishers refuse matplotlib's usual Type 3 fonts."""
    with rc_context({"pdf.fonttype": 42}):
        figure.savefig(content := BytesIO(), format=suffix)
    figure.set_layout_engine("none")  # laying out again would take as long as drawing
    return content.getvalue()
