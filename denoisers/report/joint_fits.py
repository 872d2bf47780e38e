"""The joint law of each series over two swept sizes, and what it advises."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from denoisers.report import budgets
from denoisers.report.budgets import Cost
from denoisers.report.fits import NoFitError
from denoisers.report.joint_law import TOGETHER, JointLaw, fit_joint_law, interval
from denoisers.report.series_fits import columns, with_interval
from denoisers.report.table import MODEL_SIZES, Results
from theory.spectrum import Array


@dataclass(frozen=True)
class JointFit:
    """The `law` of these `rows` over two `keys`, which the user knows as `names`.

    Where `in_flops` is false, the `cost` is only the product of the two sizes.
    """

    keys: list[str]
    names: list[str]
    name: str
    rows: pd.DataFrame
    law: JointLaw
    cost: Cost
    in_flops: bool

    @property
    def sizes(self) -> Array:
        return self.rows[self.keys].to_numpy(float)

    @cached_property
    def budgets(self) -> Array:
        return budgets.budgets(self.law, self.cost, self.sizes)

    def theory_along(self, budget: float) -> tuple[Array, Array] | None:
        """The measured range's pairs of this cost, and the risk that theory gives each."""
        risks, pairs = (
            self.rows.groupby(self.keys)["theory_risk"].mean(),
            self.cost.within(budget, self.sizes),
        )
        if not (risks > 0).all() or not len(pairs):
            return None
        return pairs, budgets.interpolated(
            np.array(risks.index.tolist(), float), risks.to_numpy(), pairs
        )

    def theory_best(self, budget: float) -> Array | None:
        """The theory's own best pair, if it lies within the measured range."""
        if (along := self.theory_along(budget)) is None:
            return None
        pairs, best = along[0], along[1].argmin()
        return pairs[best] if 0 < best < len(pairs) - 1 else None

    def _by_name(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.names, values, strict=True))

    def _split(self, budget: float) -> dict[str, Any]:
        best, theory = self.cost.best_split(self.law, budget), self.theory_best(budget)
        return {
            "budget": budget,
            "sizes": self._by_name(best[0].tolist()),
            "intervals": self._by_name(interval(size)[1:] for size in best.T),
            "error": float(self.law(best[0])),
            "extrapolated": bool(
                ((best[0] < self.sizes.min(0)) | (best[0] > self.sizes.max(0))).any()
            ),
            "theory_sizes": None if theory is None else self._by_name(theory.tolist()),
        }

    def as_json(self) -> dict[str, Any]:
        """Its part of joint.json."""
        law, most = self.law, float(self.cost(self.sizes).max())
        pairs = {
            "exponents": law.exponents,
            "coefficients": law.coefficients,
            "growth": [interval(power) for power in self.cost.growth(law).T],
        }
        outliers = self.rows[law.outliers]
        return {
            "floor": law.floor[0],
            **{name: self._by_name(each[0] for each in pair) for name, pair in pairs.items()},
            "intervals": {"floor": law.floor[1:]}
            | {name: self._by_name(each[1:] for each in pair) for name, pair in pairs.items()},
            "points": len(self.rows),
            "misfit": law.misfit,
            "outliers": [
                self._by_name(sizes) | {"error": error}
                for *sizes, error in outliers[[*self.keys, "test_risk"]].to_numpy(float).tolist()
            ],
            "cost": {
                "unit": "FLOPs" if self.in_flops else " × ".join(self.names),
                "factor": self.cost.factor,
                "powers": self._by_name(self.cost.powers),
            },
            "best_splits": [
                self._split(each) for each in (*self.budgets.tolist(), most, 10 * most)
            ],
        }

    def records(self) -> list[dict[str, Any]]:
        """Its rows of fits.csv."""
        law = self.law
        return [
            {"size": name, "series": self.name or "all"}
            | (columns("b", exponent) | columns("floor", law.floor) | columns("a", coefficient))
            | {"note": "joint law"}
            for name, exponent, coefficient in zip(
                self.names, law.exponents, law.coefficients, strict=True
            )
        ]

    def lines(self) -> list[str]:
        law, largest = self.law, self.sizes.max(0)
        lines = [
            f"{self.name + ', ' * bool(self.name)}joint law: floor {with_interval(law.floor, 4)}"
        ]
        for index, name in enumerate(self.names):
            gain = 1 - law(largest * (1 + np.eye(2)[index])) / law(largest)
            lines.append(
                f"  {name}: exponent {with_interval(law.exponents[index])}; "
                f"twice the largest lowers the error by {gain:.2%}"
            )
        budget = self.budgets[-1]
        unit = "FLOPs" if self.in_flops else f"of {' × '.join(self.names)}"
        best, growth = self.cost.best_split(law, budget)[0], self.cost.growth(law)[0]
        sizes = (f"{name} {size:.3g}" for name, size in zip(self.names, best, strict=True))
        lines.append(
            f"  best for {budget:.3g} {unit}: {' and '.join(sizes)}, "
            f"which grow as its powers {growth[0]:.2f} and {growth[1]:.2f}"
        )
        if not self.in_flops:
            lines.append("  the budget is that product, for want of FLOPs that grow with both")
        fitted, left = (~law.outliers).sum(), law.outliers.sum()
        lines.append(f"  it misses {fitted} results by {law.misfit:.2%}; outliers left out: {left}")
        return lines


def _fit(results: Results, keys: list[str], name: str, rows: pd.DataFrame) -> JointFit:
    ratio = rows["samples"] / rows["interpolates_at"]
    rows = rows[~ratio.between(0.5, 2, inclusive="neither") & (rows[keys] > 0).all(axis=1)]
    names = [results.headers.get(key, key) for key in keys]
    sizes = rows[keys].to_numpy(float)
    law = fit_joint_law(sizes, rows["test_risk"], pd.factorize(rows["seed"])[0], names)
    cost = budgets.measured_cost(law, sizes, rows["flops"].to_numpy(float))
    return JointFit(keys, names, name, rows, law, cost or Cost(), cost is not None)


def joint_fits(results: Results) -> tuple[list[JointFit], list[str], pd.DataFrame]:
    """The laws; why the other series have none; and the rows of those others."""
    if len(results.sizes) < 2:
        together = bool(results.headers and results.implied)  # then a CSV has one size left
        return [], [f"no joint law: {TOGETHER}"] * together, results.frame
    keys = sorted(results.sizes[:2], key=lambda key: key not in MODEL_SIZES)
    fits, reasons, rest = [], [], results.frame
    for name, rows in results.groups(rest, [key for key in results.keys if key not in keys]):
        try:
            fits.append(_fit(results, keys, name, rows))
            rest = rest.drop(rows.index)
        except NoFitError as reason:
            reasons.append(f"no joint law{' for ' * bool(name)}{name}: {reason}")
    return fits, reasons, rest


def joint_json(fits: list[JointFit]) -> dict[str, Any]:
    """The content of joint.json. Where other settings make several series, it is by series."""
    if not fits[0].name:
        return fits[0].as_json()
    return {"series": {fit.name: fit.as_json() for fit in fits}}
