"""Cutting delimited text into rows, and telling its data from titles, totals and footnotes."""

import csv
import gc
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from denoisers.errors import UserError
from denoisers.io.numerals import MISSING, NUMBER, are_plain_numbers

_DELIMITERS = "\t;|, "
_BLANKS = " \t\v\f\x1c\x1d\x1e\x1f"  # what `strip` removes from a line of ASCII
_STRAY_NUMBER = re.compile(r"(^|\s)(-\d|\d+[.,]\d|\d{3})")  # "about 0.5", but not "lead 2"
TOTAL = re.compile(r"(?i)\W*((grand|sub)[ -]?)?(total[se]?|summe|gesamt|overall)\W*")
SUMMARY = re.compile(r"(?i)\W*(sum|mean|average|avg|median|std|sd|min|max|all)\W*")


@dataclass(slots=True)
class Row:
    """The cells of one record, and the file's lines that it takes, counted from 1."""

    cells: list[str]
    line: int
    last_line: int


def find_delimiter(lines: list[str]) -> str:
    """The first delimiter that divides most of the later lines, where a title is unlikely to be."""
    later = list(filter(re.compile(r"\d").search, lines))
    later = later[len(later) // 3 :: len(later) // 50 + 1]
    later = [re.sub('"[^"]*"', "", line).strip(" \r\n") for line in later]
    single = all(re.fullmatch(r"(?i)-?\d+(,\d+)?(e[-+]?\d+)?", line) for line in later)
    if single and re.search(r"-0,|,0\d", " ".join(later)):
        return ";"  # one column with decimal commas, since nobody writes the integers -0 or 05
    found = (mark for mark in _DELIMITERS if 2 * sum(mark in line for line in later) > len(later))
    return next(found, ",")


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching them for some would double the time of reading."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_collector_paused()
def split(path: Path, lines: list[str], delimiter: str) -> list[Row]:
    """The rows of `lines`. Blank lines are left out, but not lines of empty cells."""
    trimmed = [line.strip(" \r\n") + "\n" for line in lines]
    reader = csv.reader(trimmed, delimiter=delimiter, skipinitialspace=True)
    whole, blanks = "".join(trimmed), _BLANKS.replace(delimiter, "")
    padded = not whole.isascii() or any(mark in whole for mark in f'"{blanks}')
    rows, last = [], 0
    for cells in reader:
        first, last = last + 1, reader.line_num
        if first < last and any(
            re.match(r"-?\d", line) and delimiter in line for line in trimmed[first:last]
        ):
            raise UserError(f"{path}, line {first}: a quoted cell runs on into the next rows")
        if len(cells) > 1 or trimmed[first - 1].strip():
            rows.append(Row([cell.strip() for cell in cells] if padded else cells, first, last))
    return rows


def _numeric(row: Row) -> tuple[bool, ...]:
    """Which cells are numbers or stand for a missing one, up to the last that is."""
    if are_plain_numbers(row.cells):
        return (True,) * len(row.cells)
    flags = [bool(NUMBER.fullmatch(cell) or MISSING.fullmatch(cell)) for cell in row.cells]
    while flags and not flags[-1]:
        flags.pop()
    return tuple(flags)


def _first_data_row(rows: list[Row], usual: tuple[bool, ...]) -> int:
    """The first row with numbers in the `usual` columns, or a damaged row just above that one."""
    first = next(index for index, row in enumerate(rows) if _numeric(row) == usual)
    while first:
        above = rows[first - 1]
        filled = [cell for cell, number in zip(above.cells, usual, strict=False) if number and cell]
        words = not all(NUMBER.fullmatch(cell) or MISSING.fullmatch(cell) for cell in filled)
        headed = any(sum(map(bool, row.cells)) >= len(usual) for row in rows[: first - 1])
        damaged = any(_numeric(above)) or (filled and all(map(_STRAY_NUMBER.search, filled)))
        if (words and not headed) or (not damaged and (words or not filled)):
            break
        first -= 1
    return first


def _without_summaries(rows: list[Row]) -> list[Row]:
    """Leaves out totals, and the means and footnotes below the last row of data."""
    labels = [row.cells[0] or next(filter(None, row.cells)) for row in rows]
    end = len(rows)
    while end > 1:
        label = labels[end - 1]
        footnote = not _numeric(rows[end - 1]) and not re.match(r"\W?\d", label)
        if not footnote and not (SUMMARY.fullmatch(label) and labels.count(label) == 1):
            break
        end -= 1
    totals = set(filter(TOTAL.fullmatch, (label for label in labels if not label[-1].isdigit())))
    kept = zip(rows[:end], labels, strict=False)
    return [row for row, label in kept if label not in totals] or rows


def divide(path: Path, rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows above the data, and the rows of data, all made equally long."""
    patterns = Counter(filter(None, map(_numeric, rows[:: -(len(rows) // 50 + 1)])))
    if not patterns:
        raise UserError(f"{path} holds no table of numbers")
    usual = max(patterns, key=lambda pattern: (patterns[pattern], sum(pattern)))
    first = _first_data_row(rows, usual)
    above, data = rows[:first], _without_summaries(rows[first:])
    lengths = Counter([len(row.cells) for row in data])
    width = lengths.most_common(1)[0][0]
    if above and all(above[-1].cells) and len(above[-1].cells) in lengths:  # optional notes
        width = max(width, len(above[-1].cells))
    for row in [row for row in data if not len(usual) <= len(row.cells) == width]:
        if len(row.cells) < len(usual) or any(row.cells[width:]):
            raise UserError(f"{path}, line {row.line}: {len(row.cells)} columns, and not {width}")
        row.cells[:] = (row.cells + [""] * width)[:width]
    return above, data
