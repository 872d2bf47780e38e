"""What a table's columns are, judged by their values: numbers or words, axes or signals."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from denoisers.io.numerals import MISSING, NUMBER, are_plain_numbers, parse
from denoisers.io.table import Table

FEWEST = 8  # values in a signal, or in order for that to be no accident
DATE = re.compile(r"(?i)\d+([-/.])\w+\1\d+|\d:\d\d|^\d{4}-\d\d$|[a-z]{3}\.? \d")
TIME = re.compile(r"(?i)(time|timestamp|date|datetime)( ?[(\[/,].*|[ _](in )?[a-zµ]{1,3})?")
_INDEX = re.compile(r"(?i)#|id|idx|index|unnamed: 0")
_QUANTITY = re.compile(r"[^\w#]{0,3}\d[\d.,' ]*([eEdD][-+]?\d+)?\D{0,6}")  # $5 and 5 mV too

Values = NDArray[np.float64]


def is_ordered(values: Values) -> bool:
    """Whether values only rise, or only fall."""
    steps = np.diff(values)
    return len(steps) > 0 and bool((steps > 0).all() or (steps < 0).all())


def is_even(values: Values) -> bool:
    """Whether values rise or fall at one rate, but for rounding and jitter."""
    steps = np.diff(values) * np.sign(values[-1] - values[0])
    if not (steps >= 0).all() or np.count_nonzero(steps) < np.clip(len(steps), 2, FEWEST):
        return False
    line = np.linspace(values[0], values[-1], len(values))
    rounding = steps.max() if 2 * np.count_nonzero(steps) < len(steps) else 0
    return bool(np.abs(values - line).max() <= max(0.02 * np.ptp(values), rounding))


def counts(values: Values) -> bool:
    """Whether values are 0, 1, 2, … or 1, 2, 3, …"""
    return values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def holds_numbers(cells: tuple[str, ...], name: str) -> bool:
    """False for words, dates and labels. Damaged numbers count, so that they are refused later."""
    filled = list(filter(None, cells))
    if not filled:
        return bool(name) and not re.match(r"(?i)note|comment|remark", name)
    sample = filled[:: len(filled) // 50 + 1]
    if are_plain_numbers(sample):
        return True
    numbers = sum(
        bool(NUMBER.fullmatch(cell) or MISSING.fullmatch(cell) or _QUANTITY.fullmatch(cell))
        for cell in sample
        if not DATE.search(cell)
    )
    return 3 * numbers >= len(sample)


def is_index(table: Table, column: int) -> bool:
    """Whether a column is named as an index, or is the unnamed first one that pandas writes."""
    if table.header is None:
        return False
    return bool(_INDEX.fullmatch(table.header[column])) or (column, table.header[0]) == (0, "")


def axis_columns(table: Table, columns: list[int]) -> list[int]:
    """Those `columns` that are evenly spaced or named for time; else an outer one in order."""
    header, rows, values = table.header, len(table.rows), {i: table.numbers[i] for i in columns}
    named = [i for i in values if header and TIME.fullmatch(header[i])]
    if len(values) < 2 or rows < (3 if header else FEWEST):
        return named
    first, *_, last = values
    even = [i for i in values if i in named or is_even(values[i])]
    if len(even) == len(values):  # the signals are ramps
        return named or ([first] if header or len(values) == 2 else [])
    if even or rows < FEWEST:
        return even
    steps = np.diff(values[first])
    if header and np.median(steps) and np.isclose(steps, np.median(steps)).mean() > 0.9:
        return [first]  # it starts again with each trial
    ordered = [i for i in values if is_ordered(values[i])]
    return ordered[:1] if ordered in ([first], [last]) or (header and first in ordered) else []


def _is_header(cells: list[str], first: Values, rest: Values) -> bool:
    """Whether a first row of numbers is unlike the `rest` in the way that a header is."""
    if len(first) < FEWEST and is_even(np.append(first[0], rest[:, 0])):
        return False  # it begins an axis
    named = np.isfinite(first)
    named[0] &= len(first) <= FEWEST or is_even(first)  # a wide table's corner may hold anything
    first, rest = first[named], np.nan_to_num(rest[:, named])
    if not len(first):
        return False
    whole = not re.search("[.,]", "".join(cells)) and bool((rest % 1).any())
    if len(first) < FEWEST and first[0] == 0 and counts(first):
        return whole or not cells[0]  # pandas' names for unnamed columns
    if len(first) >= FEWEST and any(
        test(first) and not any(map(test, rest[:3])) for test in (is_even, is_ordered)
    ):
        return True
    apart = (np.abs(first - rest.mean(axis=0)) > 3 * np.ptp(rest, axis=0)).all()
    return len(rest) >= FEWEST and is_ordered(first) and bool(apart) and (whole or len(first) > 2)


def with_numeric_header(table: Table) -> Table:
    """The table with its first row as the header, if that holds wavelengths or the like."""
    if len(table.rows) < 2 or (table.header and len(table.header) < FEWEST):
        return table
    first, *rest = (parse(row.cells, table.decimal_mark) for row in table.rows[:200])
    if not _is_header(table.rows[0].cells, first, np.array(rest)):
        return table
    header, *rows = table.rows
    gaps = [line for line in table.gaps if line > header.line]
    return replace(table, above=[header.cells], rows=rows, gaps=gaps)


def is_annotation(values: Values) -> bool:
    """Whether a column describes its rows: a setting, a flag, a code that holds for long runs of
    them, or an axis that starts again for each record.
    """
    steps = np.diff(values)
    if len(values) < 2 * FEWEST or not np.isfinite(values).all():
        return False
    is_code = (values % 1 == 0).all() and (np.ptp(values) <= 1 or np.mean(steps != 0) < 0.1)
    usual = np.median(steps)
    restarts = usual > 0 and np.mean(np.abs(steps - usual) < 0.02 * usual) > 0.8
    return bool(is_code or restarts or not steps.any())
