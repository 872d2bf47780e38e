"""A sweep's results as one tidy table."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from denoisers.errors import UserError
from denoisers.io.results import read_result
from denoisers.report import labels
from denoisers.report.sweep_folder import SweepFolder
from denoisers.settings import flatten

FIGURES = [
    "samples", "images", "test_risk", "theory_risk", "optimal_risk", "train_risk", "test_mse",
    "psnr", "theory_psnr", "image_psnr", "objective", "theory_objective", "lam", "interpolates_at",
    "parameters", "steps", "flops",
]  # fmt: skip
MODEL_SIZES = ["model.width", "model.depth"]
_SIZES = [
    *MODEL_SIZES, "data.images", "data.samples", "data.alpha", "model.steps", "trainer.max_steps",
    "trainer.max_epochs",
]  # fmt: skip
_NOT_SETTINGS = re.compile(
    r"seed|resume|checkpoint|(names|report)\..*|curve(\.samples|\.estimators)?|.*progress_bar"
)
_CHOICES = ["model", "data", "release"]  # other settings come and go with these
_DIGESTS = ["files", "code"]
_OVERRIDDEN_BY = {"data.alpha": "data.samples", "data.beta": "data.d"}
_REMARKS = ["device", "folder"]  # columns that make no series


@dataclass(frozen=True)
class Results:
    """A row of `frame` for each result.

    `keys` are the settings that were varied, the seed aside. `implied` are those that differ too,
    but only from one model, source or release to another. `missing` names points with no result.
    `fixed` are the settings that all rows share, and `headers` a CSV's own names for its columns.
    """

    frame: pd.DataFrame
    keys: list[str]
    missing: list[str] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    implied: list[str] = field(default_factory=list)
    fixed: dict[str, Any] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)

    @cached_property
    def numeric(self) -> list[str]:
        """The numeric keys, the best horizontal axis first."""
        keys = [key for key in self.keys if self.frame[key].dtype.kind in "iuf"]
        return sorted(keys, key=lambda key: (-self.frame[key].nunique(), key not in _SIZES))

    @property
    def sizes(self) -> list[str]:
        """Those of them along which the error may follow a law."""
        sizes = [key for key in self.numeric if key in _SIZES]
        return [key for key in sizes if self.frame[key].nunique() > 2] or sizes[:1]

    def setting(self, part: pd.DataFrame, key: str) -> Any:
        """The value that these rows share, as a number if it is one; None if they share none."""
        if key not in part:
            return self.fixed.get(key)
        value = part[key].iloc[0] if part[key].nunique(dropna=False) == 1 else None
        with suppress(TypeError, ValueError):
            value = float(value)  # type: ignore[arg-type]
        return None if value == "-" or pd.isna(value) else value

    def axis(self, key: str) -> str:
        return labels.axis(self.headers.get(key, key))

    def groups(
        self, frame: pd.DataFrame, keys: list[str], in_words: bool = False
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        """The parts of `frame` by these keys, each with a name that tells how its data differs."""
        told = [
            key
            for key in self.implied
            if key.startswith("data.")
            and not key.endswith("_target_")
            and keys
            and self.frame[key][self.frame[key] != "-"].nunique() > 1
            and self.frame.groupby(keys)[key].nunique().max() == 1
        ]
        spell = labels.setting if in_words else lambda key, value: f"{key}={label(value)}"
        for _, part in frame.groupby(keys) if keys else [((), frame)]:
            first = {self.headers.get(key, key): part[key].tolist()[0] for key in keys + told}
            yield ", ".join(map(spell, first, first.values())), part


def _rows(result: dict[str, Any], folder: str) -> list[dict[str, Any]]:
    config, identity = result["config"], result["identity"]
    is_curve = "points" in result
    row = {
        key: str(value) if isinstance(value, list) else value
        for key, value in flatten(config).items()
        if not _NOT_SETTINGS.fullmatch(key)
        and not (is_curve and key.startswith(("model.", "trainer.")))
    }
    row |= config["names"] | {"seed": config["seed"], "device": result["device"]}
    row |= {name: identity.get(name) for name in _DIGESTS}
    row["release"] = identity.get("release", result["versions"]["denoiser-scaling"])
    if identity["run"] == "python":  # its arrays are not recorded, so the config may not tell all
        row |= {"folder": folder, "data.samples": result["samples"]}
    if not is_curve:
        return [row | {name: result.get(name) for name in FIGURES}]
    return [
        row
        | {"model": point["estimator"], "data.samples": point["samples"]}
        | {name: point.get(name) for name in FIGURES}
        for point in result["points"]
    ]


def _varied(frame: pd.DataFrame, settings: list[str]) -> list[str]:
    """Those of `settings` that differ between rows for no other reason than their own."""
    # A digest follows the paths and names in the config, unless a file was edited in between.
    texts = [key for key in frame if frame[key].dtype.kind == "O" and key in settings]
    names = _CHOICES + [key for key in texts if key not in _CHOICES + _DIGESTS]
    return [
        key
        for key in settings
        if key in _CHOICES
        or frame.groupby(names if key in _DIGESTS else _CHOICES, dropna=False, sort=False)[key]
        .nunique(dropna=False)
        .max()
        > 1
    ]


def _fixed(frame: pd.DataFrame) -> dict[str, Any]:
    """The settings that all rows share, but for unset or overridden ones, and our own classes."""
    given = frame.drop(columns=[*FIGURES, *_DIGESTS]).dropna(axis=1, how="all")
    unused = [key for key, other in _OVERRIDDEN_BY.items() if other in given]
    same = [key for key in given if given[key].nunique(False) == 1 and key not in unused]
    values = {key: given[key].tolist()[0] for key in same}
    return {key: value for key, value in values.items() if not str(value).startswith("denoisers.")}


def read_sweep(folder: Path) -> Results:
    """Every result at or below `folder`, with a column for whatever differs between them."""
    paths = sorted(folder.rglob("result.json"), key=lambda path: path.stat().st_mtime)
    results = {path: read_result(path) for path in paths}
    rows = [
        row
        for path, result in results.items()
        for row in (_rows(result, path.parent.relative_to(folder).as_posix()) if result else [])
    ]
    if not rows:
        raise UserError(f"{folder} holds no finished run")
    frame = pd.DataFrame(rows).astype(dict.fromkeys(FIGURES, float))
    fixed = _fixed(frame)
    differing = [key for key in frame if key not in FIGURES and frame[key].nunique(False) > 1]
    settings = [key for key in differing if key not in ("seed", *_REMARKS)]
    if "folder" in frame and frame.dropna(subset="folder").duplicated([*settings, "seed"]).any():
        settings.append("folder")
    remarks = [key for key in _REMARKS if key in differing and key not in settings]
    frame = frame.drop_duplicates([*settings, "seed"], keep="last")
    keys = sorted(_varied(frame, settings)) or ["data.samples"]
    implied = sorted(set(settings) - set(keys))
    if "data.samples" not in frame or frame["data.samples"].isna().all():
        frame["data.samples"] = frame["samples"]
    for key in keys + implied:
        if frame[key].isna().any() or not pd.api.types.is_numeric_dtype(frame[key]):
            frame[key] = frame[key].map(lambda value: "-" if pd.isna(value) else label(value))
    columns = [*keys, "seed", *implied, *remarks, *FIGURES]
    frame = frame[columns].sort_values([*keys, "seed"], ignore_index=True)
    sweep = SweepFolder(folder)
    damaged = [f"{p.parent.name}: result.json is damaged" for p in paths if not results[p]]
    options = sweep.plan().get("report", {})
    return Results(frame, keys, damaged + sweep.failures(), options, implied, fixed)


def label(value: object) -> str:
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula is kept as text."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and re.match(r"[=+@\t\r]|-.", cell) else cell

    return (
        frame.dropna(axis=1, how="all")
        .map(inert)
        .rename(columns=inert)
        .to_csv(index=False, lineterminator="\n")
    )
