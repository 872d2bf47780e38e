"""Delimited text files of numbers, as people and spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from denoisers.errors import UserError
from denoisers.io.numerals import NUMBER, decimal_mark, parse, to_ascii
from denoisers.io.rows import Row, divide, find_delimiter, split

_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?]|\d+[\t;|,])")  # #DIV/0! and "#1," are cells


@dataclass(frozen=True)
class Table:
    """A file's rows of data, apart from its title, header, comments, totals and footnotes.

    `lines` is the whole text, `above` the rows and comments over the data, and `gaps` the lines
    among the data that hold only delimiters.

    Example:
        table = Table.read(Path("runs.csv"))
        errors = table.column(table.header.index("mse"))
    """

    path: Path
    lines: list[str]
    delimiter: str
    above: list[list[str]]
    rows: list[Row]
    gaps: list[int]

    @classmethod
    def read(cls, path: Path) -> "Table":
        """Reads UTF-8 text, divided by tabs, semicolons, bars, commas or spaces."""
        try:
            whole = path.read_bytes().decode()
        except UnicodeDecodeError:
            raise UserError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
        text = content = lines = io.StringIO(whole, newline="").readlines()
        if not whole.isascii():
            text = content = [to_ascii(line.removeprefix("\ufeff")) for line in lines]
        if "#" in whole:
            content = ["" if "#" in line and _COMMENT.match(line) else line for line in text]
        delimiter = find_delimiter(content)
        try:
            every = split(path, content, delimiter)
        except csv.Error as error:
            raise UserError(f"{path} is not a table: {error}") from None
        filled = [row for row in every if any(row.cells)]
        top, rows = divide(path, filled)
        start = top[-1].line if top else 0
        empty = (
            [row.line for row in every if not any(row.cells)] if len(filled) < len(every) else []
        )
        gaps = [line for line in empty if start < line < rows[-1].line]
        # NumPy's savetxt writes its header as a comment, with whatever delimiter it was given.
        comments = [line.lstrip("# ") for line in text[: rows[0].line - 1] if _COMMENT.match(line)]
        commented = [
            row.cells for mark in delimiter + "," for row in split(path, comments[-1:], mark)
        ]
        return cls(path, lines, delimiter, [row.cells for row in top] + commented, rows, gaps)

    @cached_property
    def cells(self) -> list[tuple[str, ...]]:
        """The text of each column."""
        flat, width = (
            tuple(chain.from_iterable([row.cells for row in self.rows])),
            len(self.rows[0].cells),
        )
        return [flat[column::width] for column in range(width)]

    @cached_property
    def header(self) -> list[str] | None:
        """The first of the fullest rows above the data that name most of the columns."""
        width, used = len(self.cells), sum(map(any, self.cells))
        fitting = [
            (row + [""] * width)[:width]
            for row in self.above
            if len(row) >= used and not any(row[width:]) and 2 * sum(map(bool, row)) >= used
        ]
        return max(fitting, key=lambda row: sum(map(bool, row)), default=None)

    @cached_property
    def decimal_mark(self) -> str | None:
        """A point or a comma; None where a comma could be a thousands mark."""
        return decimal_mark(chain.from_iterable(reversed(self.cells)))

    @cached_property
    def numbers(self) -> list[NDArray[np.float64]]:
        """The values of each column, with NaN where a cell is no number."""
        return [parse(cells, self.decimal_mark) for cells in self.cells]

    def column(self, index: int) -> NDArray[np.float64]:
        """A column's numbers. A cell that holds no finite number is refused, with its line."""
        values = self.numbers[index]
        for wrong in np.flatnonzero(~np.isfinite(values))[:1]:
            cell, where = self.cells[index][wrong], f"{self.path}, line {self.rows[wrong].line}"
            if NUMBER.fullmatch(cell):
                raise UserError(
                    f"{where}: {cell!r} may hold a thousands mark; remove those, and use a "
                    "decimal point"
                )
            cause = f"{cell!r} is not a number" if cell else "a value is missing"
            name = self.header and self.header[index]
            raise UserError(f"{where}: {cause}" + (f" in column {name!r}" if name else ""))
        return values

    def text_with(self, columns: list[int], values: NDArray[np.float64]) -> str:
        """The file's text, with `values` in `columns` and every other character as it was."""
        lines, mark = list(self.lines), self.decimal_mark or "."
        for row, numbers in zip(self.rows, values.tolist(), strict=True):
            old = "".join(lines[row.line - 1 : row.last_line])
            searched, pieces, done, at = to_ascii(old), [], 0, 0
            new = dict(zip(columns, numbers, strict=True))
            for index, cell in enumerate(row.cells[: columns[-1] + 1]):
                # Within quotes, a quote is doubled and a line may have another ending.
                for part in re.split('["\n]', cell) if '"' in old else [cell]:
                    at = searched.index(part, at) + len(part)
                if index in new:
                    text = f"{new[index]:.10g}".replace(".", mark)
                    quote = '"' * (self.delimiter in text and old[at : at + 1] != '"')
                    pieces += [old[done : at - len(cell)], quote, text, quote]
                    done = at
            blanks = [""] * (row.last_line - row.line)
            lines[row.line - 1 : row.last_line] = ["".join(pieces) + old[done:], *blanks]
        return "".join(lines)
