"""CSV and TSV: which columns are signals, and which way the signals run."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from denoisers.errors import UserError, require_memory
from denoisers.io import columns as judge
from denoisers.io.columns import FEWEST, Values
from denoisers.io.formats.document import Document, Pixels, choose_columns, require_small
from denoisers.io.numerals import MISSING, parse
from denoisers.io.recording import Recording
from denoisers.io.table import Table

_LEAST_MEMORY = 12  # times the file's size; with short rows it is up to 40


def _numbered(names: list[str], chosen: list[int]) -> list[int]:
    """The columns with names like x0, x1, … or 400, 402, …, if they are many and most; else all."""
    numbered = [i for i in chosen if re.search(r"\d|^$", names[i]) or MISSING.fullmatch(names[i])]
    return numbered if len(numbered) >= max(FEWEST, 0.6 * len(chosen)) else chosen


def _names_positions(table: Table, names: list[str]) -> bool:
    """Whether names are the positions of samples, such as wavelengths, and not mere counts."""
    positions = parse((re.sub(r" ?[^\d.,]+(-1)?$", "", name) for name in names), table.decimal_mark)
    known = positions[np.isfinite(positions)]
    return (
        len(known) >= max(FEWEST, 0.8 * len(names))
        and judge.is_ordered(known)
        and not judge.counts(known)
    )


def _is_smooth(values: Values) -> bool:
    """Whether neighbours down the columns are alike, as a signal's samples are."""
    centred = values - values.mean(axis=0)
    correlation = np.vdot(centred[1:], centred[:-1]) / (np.vdot(centred, centred) or 1)
    return bool(correlation > max(0.2, 4 / np.sqrt(values.size)))


def _direction(table: Table, names: list[str], chosen: list[int], axis: list[int]) -> str:
    """TN if the `chosen` columns are signals, NT if rows are. If it could be either, it raises."""
    values, titles = np.column_stack([table.column(i) for i in chosen]), [names[i] for i in chosen]
    rows, columns = values.shape
    positions, few = _names_positions(table, titles), columns < min(FEWEST, rows)
    stems = {re.sub(r"[\d.,]+", "", title) for title in titles}
    named = not positions and (len(stems) > 1 or any(map(judge.TIME.fullmatch, names)))
    dated = any(map(judge.DATE.search, table.rows[0].cells))
    if columns == 1 or named or (few and (axis or dated or any(titles))):
        return "TN"
    down = _is_smooth(values)
    across = not down and _is_smooth(values.T)
    if not all(judge.counts(table.numbers[i]) for i in axis):  # 0, 1, 2, … may number signals too
        found = None if positions or across else "TN"
    elif positions or stems == {""}:
        found = None if few or (down and rows > columns) else "NT"
    else:  # ch1, ch2, … are signals, but t1, t2, … are samples
        found = "NT" if across else "TN" if rows > columns and (down or columns < 32) else None
    if found is None:
        raise UserError(
            f"{table.path} has {rows} rows of {columns} columns; give `axes`: TN if each column "
            "is a signal, NT if each row is"
        )
    return found


def _require_no_gaps(table: Table, axis: Values | None) -> None:
    """A row of empty cells is a missing sample, unless the axis runs straight across it."""
    steps = None if axis is None else np.abs(np.diff(axis, prepend=axis[0]))
    places = np.searchsorted([row.line for row in table.rows], table.gaps)
    for line, place in zip(table.gaps, places, strict=True):
        if steps is None or not steps[place] < 1.5 * np.median(steps[1:]):
            raise UserError(f"{table.path}, line {line}: the values are missing")


def read(path: Path, axes: str | None, columns: Sequence[str | int] | None = None) -> Document:
    """The `columns`, or else all columns of numbers that are neither an axis nor an index."""
    require_small(path, size := path.stat().st_size)
    require_memory(_LEAST_MEMORY * size, f"reading {path}")
    table, is_image = Table.read(path), "H" in (axes or "")
    table = table if is_image and table.rows[0].cells[0] else judge.with_numeric_header(table)
    names = table.header or [""] * len(table.cells)
    numeric = [i for i, cells in enumerate(table.cells) if judge.holds_numbers(cells, names[i])]
    data = [i for i in numeric if not judge.is_index(table, i)]
    axis = [] if is_image else judge.axis_columns(table, data)
    if axes in ("NT", "CT"):  # samples may happen to rise from row to row
        axis = [i for i in axis if i == 0 and not re.search(r"\d", names[0])]
    if columns is None:
        chosen = [i for i in data if i not in axis] or numeric[-1:]
        samples = _numbered(names, chosen)
        if table.header and not is_image and len(samples) == len(chosen) and axes != "NT":
            unnumbered = len({re.sub(r"\d+", "", names[i]) for i in chosen}) > 1
            varying = [
                i for i in chosen if unnumbered and not judge.is_annotation(table.numbers[i])
            ]
            chosen = samples = varying or chosen
    else:
        chosen = samples = choose_columns(path, names, columns)
    if not chosen:
        raise UserError(f"{path} holds no column of numbers")
    axes = axes or _direction(table, names, samples, axis)
    chosen = samples if axes == "NT" else chosen
    raw = np.column_stack([table.column(i) for i in chosen])
    guides = (table.numbers[i] for i in numeric if i in axis or i not in data)
    _require_no_gaps(table, next(guides, None))

    def write(to: Path, new: list[Pixels]) -> None:
        to.write_bytes(table.text_with(chosen, new[0].reshape(raw.shape)).encode())

    shaped = raw[:, 0] if (axes, len(chosen)) == ("T", 1) else raw
    return Document([Recording(str(path), shaped, axes)], write)
