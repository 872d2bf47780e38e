"""A sweep's results, or another tool's, as one tidy table."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from denoisers.data.table import Table
from denoisers.errors import UserError
from denoisers.rules import flatten
from denoisers.storage import read_result

FIGURES = [
    "samples", "images", "test_risk", "theory_risk", "optimal_risk", "train_risk", "test_mse",
    "psnr", "theory_psnr", "image_psnr", "objective", "theory_objective", "lam", "interpolates_at",
]  # fmt: skip
_NOT_SWEPT = re.compile(
    r"seed|resume|checkpoint|(names|report|curve)\b.*|\w+\._target_|.*progress_bar"
)
_OTHER_NAMES = {
    "data.samples": r"n|(num |n )?(samples|examples|images)|((train(ing)?|data)( ?set)? )?size",
    "model.width": r"width|(num |n )?param(eter)?s|model size",
    "test_risk": r"(test |val(idation)? )?(risk|error|n?mse|loss)",
    "seed": r"seed|run|trial|repeat",
}


@dataclass(frozen=True)
class Results:
    """`keys` are the settings that vary, the seed aside; `missing` names points with no result."""

    frame: pd.DataFrame
    keys: list[str]
    missing: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)


def _rows(result: dict[str, Any]) -> list[dict[str, Any]]:
    config = result["config"]
    settings = (
        {
            key: str(value) if isinstance(value, list) else value
            for key, value in flatten(config).items()
            if not _NOT_SWEPT.fullmatch(key)
        }
        | config["names"]
        | {"seed": config["seed"]}
    )
    if "points" not in result:
        return [settings | {name: result.get(name) for name in FIGURES}]
    settings |= {f"curve.{key}": config["curve"].get(key) for key in ("lam", "max_steps")}
    return [
        settings
        | {"model": point["estimator"], "data.samples": point["samples"]}
        | {name: point.get(name) for name in FIGURES}
        for point in result["points"]
    ]


def read_sweep(folder: Path) -> Results:
    results = {path: read_result(path) for path in sorted(folder.rglob("result.json"))}
    rows = [row for result in results.values() if result for row in _rows(result)]
    if not rows:
        raise UserError(f"{folder} holds no finished run")
    frame = pd.DataFrame(rows).astype(dict.fromkeys(FIGURES, float))
    settings = [column for column in frame if column not in (*FIGURES, "seed")]
    # A setting that differs only because the model does was not swept.
    within = frame.groupby(["model", "data"])[settings].nunique(dropna=False).max() > 1
    keys = [
        key
        for key in settings
        if (frame[key].nunique() > 1 if key in ("model", "data") else within[key])
    ]
    keys = sorted(keys) or ["data.samples"]
    if frame["data.samples"].isna().all():
        frame["data.samples"] = frame["samples"]
    for key in keys:
        if frame[key].isna().any() or not pd.api.types.is_numeric_dtype(frame[key]):
            frame[key] = frame[key].map(lambda value: "-" if pd.isna(value) else label(value))
    frame = frame[[*keys, "seed", *FIGURES]].sort_values([*keys, "seed"], ignore_index=True)
    missing = [
        f"{path.parent.name}: result.json is damaged"
        for path, result in results.items()
        if not result
    ]
    plan = _plan(folder)
    for index, point in enumerate(plan.get("points", [])):
        status = folder / ".status" / str(index)
        outcome = (
            status.read_text(encoding="utf-8") if status.exists() else "failed: it did not finish"
        )
        if outcome.startswith("failed: "):
            missing.append(f"{point}: {outcome.removeprefix('failed: ')}")
    return Results(frame, keys, missing, plan.get("report", {}))


def _plan(folder: Path) -> dict[str, Any]:
    try:
        return json.loads((folder / "sweep.json").read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return {}


def label(value: object) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def read_csv(path: Path, x: str | None, y: str | None) -> Results:
    """Columns are found by their usual names, or by `x` and `y`. Text columns become series."""
    table = Table.read(path)
    if table.header is None:
        raise UserError(f"{path} needs a header that names its columns")
    names = [re.sub(r"[\s_-]+", " ", name).casefold() for name in table.header]
    columns: dict[str, int] = {}
    for key, given in (
        ("data.samples", x),
        ("model.width", None),
        ("test_risk", y),
        ("seed", None),
    ):
        wanted = (
            re.escape(re.sub(r"[\s_-]+", " ", given).casefold()) if given else _OTHER_NAMES[key]
        )
        found = [
            i
            for i, name in enumerate(names)
            if re.fullmatch(wanted, name) and i not in columns.values()
        ]
        exact = [i for i in found if names[i] in ("samples", "test risk")]
        if len(exact or found) > 1 or (not found and (given or key == "test_risk")):
            what, option = ("error", "--y") if key == "test_risk" else ("size", "--x")
            raise UserError(
                f"{path}: name the {what} column with {option}; there are {', '.join(table.header)}"
            )
        columns |= {key: (exact or found)[0]} if found else {}
    if not columns.keys() & {"data.samples", "model.width"}:
        raise UserError(
            f"{path}: name the size column with --x; there are {', '.join(table.header)}"
        )
    frame = pd.DataFrame({key: table.column(index) for key, index in columns.items()})
    if not (
        np.isfinite(frame).all(axis=None)
        and (frame.drop(columns="seed", errors="ignore") > 0).all(axis=None)
    ):
        raise UserError(f"{path}: sizes and errors must be finite and above 0")
    for index, name in enumerate(table.header):
        cells = [row[index] for row in table.rows]
        textual = any(re.search(r"[^\d\s.,+\-eE:/]", cell) for cell in cells)
        if (
            index not in columns.values()
            and textual
            and len(set(cells)) <= len(cells) // 2
            and name not in FIGURES
        ):
            frame[name] = cells
    keys = [
        key for key in frame if key not in ("seed", "test_risk") and frame[key].nunique() > 1
    ] or [next(iter(frame))]
    if "seed" not in frame:
        frame["seed"] = frame.groupby(keys).cumcount()
    frame["samples"] = frame.get("data.samples")
    return Results(frame.reindex(columns=[*keys, "seed", *FIGURES]), keys)


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula is kept as text."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"[=+@\t\r]|-.", cell) else cell

    return frame.dropna(axis=1, how="all").map(inert).rename(columns=inert).to_csv(index=False)
