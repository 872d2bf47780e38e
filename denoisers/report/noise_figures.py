"""Figures of measured noise, and of what a restoration took away."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from denoisers.noise.measurement import MeasuredNoise
from denoisers.report.style import ShownFigure

_SHOWN_SIDES = {1: 2048, 2: 512}


def variance_by_brightness(noises: dict[str, MeasuredNoise]) -> Figure:
    """Each named noise's measured variances, and the line that was fitted to them."""
    figure = ShownFigure(figsize=(7, 4.5), layout="constrained")
    axes = figure.add_subplot(xlabel="brightness", ylabel="variance of the noise")
    for name, noise in noises.items():
        brightness, variances = np.array(noise.curve)
        (line,) = axes.plot(brightness, noise.variance(brightness), linewidth=1)
        axes.plot(brightness, variances, "o", markersize=4, color=line.get_color(), label=name)
    axes.set_ylim(bottom=0)
    axes.legend(fontsize="small")
    return figure


def before_and_after(before: NDArray[Any], after: NDArray[Any], title: str) -> Figure:
    """The middle of one frame (channels, *space) before and after, and the residual.

    A residual that shows the scene means that detail was removed with the noise.
    """
    before, after = _middle(before), _middle(np.broadcast_to(after, before.shape))
    panels = {"before": before, "after": after, "residual": before - after}
    is_signal = before.ndim == 2
    figure = ShownFigure(figsize=(10, 6) if is_signal else (15, 5.5), layout="constrained")
    figure.suptitle(title, parse_math=False)
    low, high = np.quantile(after, [0.001, 0.999])
    spread = 3 * panels["residual"].std()
    grid = figure.subplots(3, 1, sharex=True, sharey=True) if is_signal else figure.subplots(1, 3)
    for axes, (name, values) in zip(grid, panels.items(), strict=True):
        axes.set_title(name)
        if is_signal:
            axes.plot(values[0] + (name == "residual") * before[0].mean(), linewidth=0.7)
            continue
        black, white = (-spread, spread) if name == "residual" else (low, high)
        shown = ((values - black) / (white - black or 1)).clip(0, 1)
        picture = np.moveaxis(shown, 0, -1) if len(shown) == 3 else shown[0]
        axes.imshow(picture, cmap="gray", vmin=0, vmax=1, interpolation="nearest")
        axes.set_axis_off()
    return figure


def _middle(frame: NDArray[Any]) -> NDArray[Any]:
    frame = frame[:, frame.shape[1] // 2] if frame.ndim == 4 else frame
    most = _SHOWN_SIDES[frame.ndim - 1]
    kept = (slice(max(side - most, 0) // 2, (side + most) // 2) for side in frame.shape[1:])
    return frame[:, *kept].astype(float)
