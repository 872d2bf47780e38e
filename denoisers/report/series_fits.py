"""A power law for each series along each swept size."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from denoisers.report.fits import (
    EXPONENTS,
    LEAST_SIZES,
    Interval,
    NoFitError,
    PowerLaw,
    fit_power_law,
)
from denoisers.report.table import Results
from theory.spectrum import Array


@dataclass(frozen=True)
class SeriesFit:
    """The `law` of these `rows` along `key`, or the reason that there is none.

    The law's sizes are the key's values times `unit`. `optimum` is its floor, where that was known.
    """

    key: str
    size: str  # what the text calls it
    name: str
    rows: pd.DataFrame
    law: PowerLaw | str
    unit: float = 1.0
    optimum: float | None = None
    theory_slope: float | None = None

    def record(self) -> dict[str, Any]:
        """Its row of fits.csv."""
        row, law = {"size": self.size, "series": self.name or "all"}, self.law
        if isinstance(law, str):
            return row | {"note": f"no fit: {law}"}
        figures = columns("b", law.b) | columns("floor", law.floor) | columns("a", law.a)
        more = {"shift": law.shift, "theory_slope": self.theory_slope}
        return row | figures | more | {"note": f"sizes {law.sizes[0]:g} to {law.sizes[-1]:g}"}

    def __str__(self) -> str:
        start, law = f"{self.name or 'all'}, against {self.size}: ", self.law
        if isinstance(law, str):
            return f"{start}no fit: {law}"
        parts = [f"exponent {with_interval(law.b)}"]
        if self.theory_slope is not None:
            parts.append(f"theory's local slope {self.theory_slope:.3g}")
        known = self.optimum is not None
        parts.append(
            f"over the optimum {self.optimum:.4g}"
            if known
            else f"floor {with_interval(law.floor, 4)}"
        )
        parts += [f"a = {law.a[0]:.3g}", *[f"shift {law.shift:+.3g}"] * bool(law.shift)]
        return f"{start}{', '.join(parts)}; {self.record()['note']}"


def columns(name: str, interval: Interval) -> dict[str, Any]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), interval, strict=True))


def with_interval(interval: Interval, digits: int = 3) -> str:
    return "{} ({} to {})".format(*(f"{value:.{digits}g}" for value in interval))


def known_optimum(part: pd.DataFrame) -> float | None:
    """A series' optimum, if it is the same all along. Random features' differs by seed."""
    optima = part["optimal_risk"]
    spread = optima.groupby(part["seed"]).std(ddof=0).max()
    return float(optima.mean()) if optima.notna().all() and spread <= 1e-9 * optima.mean() else None


def _clear_of_peak(part: pd.DataFrame, size: str) -> pd.DataFrame:
    """The rows at least a factor of 2 from an interpolation peak, on the side that scales."""
    ratio = part["samples"] / part["interpolates_at"]
    if ratio.isna().any():
        return part
    over, under = part[ratio >= 2], part[ratio <= 0.5]
    return under if size == "model.width" and under[size].nunique() > over[size].nunique() else over


def _by_seed(errors: pd.Series, part: pd.DataFrame, size: str) -> tuple[Array, Array]:
    table = part.assign(error=errors).pivot_table("error", "seed", size)
    return table.columns.to_numpy(float), table.to_numpy(float)


def _theory_slope(part: pd.DataFrame, size: str) -> float | None:
    """Of the predicted excess on log-log axes, between the two largest sizes."""
    excess = (part["theory_risk"] - part["optimal_risk"]).groupby(part[size]).mean().iloc[-2:]
    if not (excess > 0).all():
        return None
    return float(-np.diff(np.log(excess))[0] / np.diff(np.log(excess.index))[0])


def _law(sizes: Array, errors: Array, floor: float | None = None) -> PowerLaw:
    law = fit_power_law(sizes, errors, floor)
    if law.b[2] > EXPONENTS[1]:
        raise NoFitError("the errors do not settle an exponent")
    return law


def _stalls(sizes: Array, excess: Array, least_floor: float) -> bool:
    """Whether the excess levels off, as it does with a fixed penalty or a fixed number of steps."""
    if len(sizes) < LEAST_SIZES or excess.min() <= 0:
        return True  # then nothing can be said of it
    ends = [-LEAST_SIZES, -LEAST_SIZES // 2, -1]
    earlier, later = -np.diff(np.log(excess[ends])) / np.diff(np.log(sizes[ends]))
    return bool(least_floor > excess[-1] / 4 or later < min(0.6 * earlier, 0.5))


def _fit(key: str, called: str, name: str, rows: pd.DataFrame) -> SeriesFit:
    size = "samples" if key == "data.alpha" else key
    part = _clear_of_peak(rows[rows[size] > 0], size)
    unit, optimum = float((part[size] / part[key]).median()), known_optimum(part)
    law: PowerLaw | str
    try:
        law = _law(*_by_seed(part["test_risk"], part, size))
    except NoFitError as reason:
        law = str(reason)
    if optimum is None:
        return SeriesFit(key, called, name, rows, law, unit)
    sizes, excess = _by_seed(part["test_risk"] - part["optimal_risk"], part, size)
    if not _stalls(
        sizes, np.nanmean(excess, 0), 0 if isinstance(law, str) else law.floor[1] - optimum
    ):
        with suppress(NoFitError):
            law = _law(sizes, excess + optimum, optimum)
            return SeriesFit(key, called, name, rows, law, unit, optimum, _theory_slope(part, size))
    return SeriesFit(key, called, name, rows, law, unit)


def _called(results: Results, key: str) -> str:
    if "token" in (header := results.headers.get(key, key)).casefold():
        return header  # where there are tokens, N would be read as the parameters
    return "N" if key in ("data.samples", "data.alpha") else key


def series_fits(results: Results, frame: pd.DataFrame) -> list[SeriesFit]:
    """Those of the rows in `frame`."""
    return [
        _fit(key, _called(results, key), name, part)
        for key in results.sizes
        for name, part in results.groups(frame, [each for each in results.keys if each != key])
    ]
