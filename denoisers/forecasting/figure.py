"""A forecast as a picture."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from denoisers.forecasting.answer import Point
from denoisers.report import style


def forecast_figure(now: Point, curve: list[Point], limit: Point | None, kind: str) -> Figure:
    """PSNR against the amount of data and, for a network, against its steps."""
    amount = "images" if now["images"] and now["images"] > 1 else "samples"
    names = {amount: f"training {kind if amount == 'images' else 'patches'}", "steps": "steps"}
    points = list({(p["samples"], p.get("steps")): p for p in [now, *curve]}.values())
    keys = [key for key in names if len({point.get(key) for point in points}) > 1] or [amount]
    figure, panels = style.panels(len(keys), shared=False)
    handles: dict[str, Any] = {}
    for axes, key in zip(panels, keys, strict=True):
        other = amount if key == "steps" else "steps"
        levels = sorted({point.get(other) or 0 for point in points})
        lines = [[p for p in points if (p.get(other) or 0) == level] for level in levels]
        lines = [line for line in lines if len(line) > 1] or [points]
        for index, line in enumerate(lines):
            label = f"{line[0].get(other) or 0:,} {names[other].removeprefix('training ')}"
            handles |= _draw(axes, sorted(line, key=lambda p: p[key]), key, now, index, label)
        if "steps" in now:
            axes.legend(loc="upper left", frameon=False)
        if limit:
            handles["endless data"] = axes.axhline(limit["psnr"], color="k", **style.OPTIMUM)
        axes.set(xlabel=names[key], ylabel="PSNR per patch (dB)")
        axes.sharey(panels[0])
        style.log_scale(axes, "x", [point[key] for point in points])
    style.legend(figure, handles)
    return figure


def _draw(
    axes: Axes, line: list[Point], key: str, now: Point, index: int, label: str
) -> dict[str, Any]:
    sizes, look = [point[key] for point in line], style.series(index)
    (drawn,) = axes.plot(sizes, [point["psnr"] for point in line], **look, **style.THEORY)
    drawn.set_label(label)
    low, high = ([now["psnr"] + point[end] for point in line] for end in ("gain_low", "gain_high"))
    band = axes.fill_between(sizes, low, high, color=look["color"], alpha=0.15, linewidth=0)
    return {} if index else {"forecast": drawn, "90% interval of the gain": band}
