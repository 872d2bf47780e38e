"""One run's figures."""

from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

from denoisers.report.style import ShownFigure
from theory.spectrum import Array

_LINES: dict[str, dict[str, Any]] = {
    "test": {"label": "measured test", "color": "C0", "linewidth": 4, "alpha": 0.6},
    "theory": {"label": "predicted", "color": "black", "linewidth": 1},
    "train": {"label": "measured training", "color": "C1"},
    "validation": {"label": "measured validation", "color": "C9"},
    "converged": {"label": "predicted, converged", "color": "gray", "linestyle": "--"},
    "linear": {"label": "tuned linear", "color": "C4", "linestyle": "--"},
    "optimal": {"label": "optimum", "color": "C2", "linestyle": ":"},
}


def curves(rows: list[dict[str, float]], method: str) -> Figure:
    """Risk against the epoch: measured, predicted, and the baselines."""
    figure = ShownFigure(figsize=(7, 4.2))
    figure.subplots_adjust(0.1, 0.12, 0.98, 0.92)
    axes = figure.add_subplot(xlabel="epoch", ylabel="risk")
    for name, style in _LINES.items():
        if np.isfinite(rows[-1].get(name, np.nan)):
            axes.plot(
                [row.get(name, np.nan) for row in rows],
                marker="o" if len(rows) < 3 else "",
                **style,
            )
    tests = [row["test"] for row in rows]
    if max(tests) > 8 * min(tests) > 0:
        axes.set(yscale="log", ylim=(min(*tests, rows[-1].get("optimal") or np.inf) / 3, None))
    axes.set_title(f"Theory: {method}", fontsize=10, y=1.0)
    axes.legend(loc="upper right", frameon=False, ncols=2)
    return figure


def by_frequency(measured: Array, predicted: Array | None) -> NDArray[np.uint8]:
    """Error against |ω|, as RGB pixels. For images, each point is a ring of frequencies."""
    squares = np.meshgrid(*(np.fft.fftfreq(side) ** 2 for side in measured.shape), indexing="ij")
    rings = np.rint(np.sqrt(sum(squares)) * max(measured.shape)).astype(int).ravel()
    used = np.unique(rings)
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(
        xlabel="frequency (cycles per sample)", ylabel="mean squared error", yscale="log"
    )
    for errors, style, label in ((measured, "o", "measured"), (predicted, "k-", "predicted")):
        if errors is not None:
            means = np.bincount(rings, errors.ravel())[used] / np.bincount(rings)[used]
            axes.plot(used / max(measured.shape), means, style, label=label, markersize=4)
    axes.legend(frameon=False)
    return _pixels(figure)


def traces(clean: Array, noisy: Array, restored: Array) -> NDArray[np.uint8]:
    """One signal before and after, as RGB pixels."""
    figure = Figure(figsize=(7, 2.5))
    axes = figure.add_subplot()
    axes.plot(noisy, color="lightgrey", label="noisy")
    axes.plot(clean, color="black", label="clean")
    axes.plot(restored, label="restored")
    axes.legend(frameon=False, loc="upper right")
    return _pixels(figure)


def _pixels(figure: Figure) -> NDArray[np.uint8]:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]
