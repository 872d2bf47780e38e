"""Another tool's results, from a CSV."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from denoisers.errors import UserError
from denoisers.io.numerals import NUMBER
from denoisers.io.rows import SUMMARY, TOTAL
from denoisers.io.table import Table
from denoisers.report.joint_law import grow_together
from denoisers.report.table import FIGURES, Results
from theory.spectrum import Array

_COUNT = r"(num |number of |no |n |# ?|total |train(ing)? )?"
# For each of our keys, the names that other tools give it. An earlier pattern is preferred.
_NAMES = {
    "data.samples": [
        "samples",
        _COUNT + r"(samples|examples|images|tokens)( seen)?|n|((train(ing)?|data)( ?set)? )?size",
    ],
    "model.width": [_COUNT + r"(model )?param(eter)?(s| count)|model size", "width|d model"],
    "model.steps": [_COUNT + r"(steps?|iterations|updates|epochs)"],
    "test_risk": ["test risk", r"(final )?(test |eval |val(id(ation)?)? )?(risk|error|n?mse|loss)"],
    "flops": [_COUNT + r"(flops?|compute)"],
    "seed": ["seed", "run|trial|repeat"],
}
_SIZES = ["data.samples", "model.width", "model.steps"]
_PAPERS = {"N": "params", "D": "tokens", "C": "flops", "L": "loss"}  # where there are N and D
_SUFFIXES = {"k": 1e3, "m": 1e6, "b": 1e9, "g": 1e9, "t": 1e12}
_FLOPS_PER_TOKEN = 6  # and per parameter


def _normal(name: str) -> str:
    return re.sub(r"[\s_/.-]+", " ", name).strip().casefold()


def _suffixed(cell: str) -> tuple[str, float]:
    """A size as digits and a factor: 125M is ("125", 1e6)."""
    factor = _SUFFIXES.get(cell[-1:].casefold())
    return (
        (cell[:-1].rstrip(), factor)
        if factor and NUMBER.fullmatch(cell[:-1].rstrip())
        else (cell, 1)
    )


def _values(table: Table, index: int) -> Array:
    """A column's numbers, which may be written as 125M or 1.3B."""
    digits, factors = zip(*map(_suffixed, table.cells[index]), strict=True)
    rows = [
        replace(row, cells=[*row.cells[:index], cell, *row.cells[index + 1 :]])
        for row, cell in zip(table.rows, digits, strict=True)
    ]
    return replace(table, rows=rows).column(index) * factors


def _suits(key: str, cells: tuple[str, ...]) -> bool:
    """Words under "size" or "run", such as small and large, name series. So do 10m and 10M."""
    if key == "seed":
        stems = {re.sub(r"[\d.,]+$", "", cell) for cell in cells if not SUMMARY.fullmatch(cell)}
        return len(stems) == 1 or "" in stems
    numbers = [cell for cell in cells if NUMBER.fullmatch(_suffixed(cell)[0])]
    if key in ("flops", "model.steps"):  # a report can do without these
        return len(numbers) >= sum(not SUMMARY.fullmatch(cell) for cell in cells)
    units = {cell for cell in numbers if not NUMBER.fullmatch(cell)}
    return key == "test_risk" or (bool(numbers) and len(units) == len({*map(str.lower, units)}))


def _columns(table: Table, header: list[str], x: str | None, y: str | None) -> dict[str, int]:
    """The positions of the sizes, the error, the FLOPs and the seed."""

    def unclear(key: str) -> UserError:
        what = "error column with `y`" if key == "test_risk" else "size column with `x`"
        return UserError(f"{table.path}: name the {what}; there are {', '.join(header)}")

    spelled = list(map(_normal, header))
    usual = [_PAPERS.get(name, name) for name in header] if {"N", "D"} <= set(header) else header
    names = [re.sub(r" ?[(\[].*", "", _normal(name)) for name in usual]  # without any unit

    def matching(key: str, among: list[int]) -> list[int]:
        among = [i for i in among if any(re.fullmatch(p, names[i]) for p in _NAMES[key])]
        among = [i for i in among if _suits(key, table.cells[i])]
        found = ([i for i in among if re.fullmatch(pattern, names[i])] for pattern in _NAMES[key])
        return next(filter(None, found), [])

    def named(key: str, given: str) -> int:
        found = [i for i, name in enumerate(header) if name == given.strip()]
        found = found or [i for i, name in enumerate(spelled) if name == _normal(given)]
        if len(found) != 1:
            raise unclear(key)
        return found[0]

    columns = {"test_risk": named("test_risk", y)} if y else {}
    given = (
        [named("data.samples", name) for name in ([x] if x in header else x.split(","))]
        if x
        else []
    )
    if len(given) > 2:
        raise UserError(f"`x` names one size or two, and not {len(given)}")
    for index in reversed(given):
        free = [key for key in _SIZES if key not in columns]
        columns[next((key for key in free if matching(key, [index])), free[0])] = index
    for key in _NAMES:
        if key not in columns and not (key in _SIZES and len(given) == 2):
            found = matching(key, [i for i in range(len(header)) if i not in columns.values()])
            if len(found) > 1 and key in ("data.samples", "model.width", "test_risk"):
                raise unclear(key)
            columns |= {key: found[0]} if found else {}
    if "test_risk" not in columns or not columns.keys() & _SIZES:
        raise unclear("data.samples" if "test_risk" in columns else "test_risk")
    if "data.samples" in columns and columns.get("model.steps") not in [None, *given]:
        sizes, steps = (pd.Series(table.cells[columns[key]]) for key in _SIZES[::2])
        if "model.width" in columns or not _makes_series(steps, sizes):
            del columns["model.steps"]  # it only follows the other sizes
    return {key: columns[key] for key in _NAMES if key in columns}


def _is_summary(cells: list[str], columns: dict[str, int]) -> bool:
    """A total, or a mean that stands in the place of a size or a seed."""
    means = (SUMMARY.fullmatch(cells[i]) for key, i in columns.items() if key != "test_risk")
    return any(map(TOTAL.fullmatch, cells)) or any(means)


def _labels(cells: tuple[str, ...], points: pd.Series) -> pd.Series:
    """A column's text. "Adam" and "adam" are one label, unless they share one of the `points`."""
    labels = pd.Series(cells).str.normalize("NFKC").str.split().str.join(" ")
    # After a digit, a letter is a unit: 10m is not 10M.
    spelling = labels.str.rstrip(".").str.replace(
        r"(?<!\d)[^\W\d]", lambda letter: letter[0].casefold(), regex=True
    )
    numbers = pd.to_numeric(labels.str.replace(",", "."), errors="coerce")
    spelling = spelling.where(numbers.isna(), numbers.astype(str))
    at_one_point = labels.groupby([spelling, points]).transform("nunique")
    clash = at_one_point.groupby(spelling).transform("max") > 1
    usual = labels.groupby(spelling).transform(lambda same: same.value_counts().idxmax())
    return labels.where(clash, usual)


def _makes_series(labels: pd.Series, size: pd.Series) -> bool:
    """Whether a column is a setting: its values mostly recur at several sizes."""
    sizes = size[labels != ""].groupby(labels).transform("nunique")
    return len(sizes) > 0 and sizes.median() >= min(size.nunique(), 3)


def read_csv(path: Path, x: str | None, y: str | None) -> Results:
    """Reads a table of errors against sizes. Columns whose values recur divide it into series.

    Args:
        path: A CSV with a header.
        x: The name of the size column, if it has none of the usual names; or two, as "a,b".
        y: The same for the error column.

    Example:
        read_csv(Path("runs.csv"), x="tokens", y=None).keys  # ["data.samples", "method"]
    """
    table = Table.read(path)
    if (header := table.header) is None:
        raise UserError(f"{path} needs a header that names its columns")
    columns = _columns(table, header, x, y)
    rows = [row for row in table.rows if not _is_summary(row.cells, columns)]
    table = replace(table, rows=rows or table.rows)
    headers = {key: header[i] for key, i in columns.items() if key not in ("seed", "flops")}
    frame = pd.DataFrame({key: _values(table, columns[key]) for key in headers})
    flops = _values(table, columns["flops"]) if "flops" in columns else None
    counts_parameters = re.search(r"param|size|^n$", _normal(headers.get("model.width", "")))
    if counts_parameters and flops is not None and list(frame) == ["model.width", "test_risk"]:
        frame.insert(0, "data.samples", flops / (_FLOPS_PER_TOKEN * frame["model.width"]))
        headers["data.samples"] = "tokens"
    elif (
        counts_parameters
        and flops is None
        and re.search(r"token|^d$", _normal(headers.get("data.samples", "")))
    ):
        flops = _FLOPS_PER_TOKEN * frame["model.width"] * frame["data.samples"]
    for wrong in frame.index[(frame <= 0).any(axis=1)][:1]:
        raise UserError(f"{path}, line {table.rows[wrong].line}: sizes and errors must be above 0")
    size = frame.iloc[:, 0]
    seeds = pd.Series(table.cells[columns["seed"]]) if "seed" in columns else None
    points = size.astype(str) + ("" if seeds is None else " " + seeds)
    # Our own figures, such as an optimum, come last: they are settings only if nothing else is.
    for index, name in sorted(enumerate(header), key=lambda column: column[1] in FIGURES):
        if index in columns.values():
            continue
        labels = _labels(table.cells[index], points)
        known = [points, *(frame[key] for key in frame if key != "test_risk")]
        if labels[0] and not _makes_series(labels, size) and size.groupby(known).size().max() > 1:
            labels = labels.mask(labels == "").ffill()  # a label may head its block of rows
        divides = labels.groupby(known).nunique().max() > 1
        if _makes_series(labels, size) and (divides or name not in FIGURES):
            taken = not name or name in (*frame, *FIGURES, "seed")
            frame[f"{name} (column {index + 1})".lstrip() if taken else name] = labels
    keys = [key for key in frame if key != "test_risk" and frame[key].nunique() > 1] or [size.name]
    sizes = [key for key in keys if key in _SIZES]
    follows = len(sizes) == 2 and grow_together(frame[sizes].drop_duplicates())
    implied = [sizes[1]] if follows else []
    keys = [key for key in keys if key not in implied]
    frame["seed"] = frame.groupby(keys).cumcount() if seeds is None else seeds
    frame["samples"], frame["flops"] = frame.get("data.samples"), flops
    frame = frame.reindex(columns=[*keys, "seed", *implied, *FIGURES]).astype(
        dict.fromkeys(FIGURES, float)
    )
    return Results(frame, keys, implied=implied, headers=headers)
