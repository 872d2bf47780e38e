"""Delimited text files of numbers, as people and spreadsheets save them."""

import csv
import io
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from denoisers.errors import UserError
from theory.spectrum import Array

_CLOCKS = re.compile(
    r"(?i)|#|t|id|idx|index|unnamed: 0|(time|timestamp|date|datetime|sample)(\W.*|_\w+)?"
)
_NUMBER = re.compile(r"(?i)[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf|infinity)")


@dataclass(frozen=True)
class Table:
    """`title` is every line above the first that holds a number; the last of them is `header`."""

    path: Path
    delimiter: str
    title: list[list[str]]
    rows: list[list[str]]
    lines: list[int]

    @classmethod
    def read(cls, path: Path) -> "Table":
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise UserError(f"{path} is not UTF-8 text; save it as CSV UTF-8") from None
        lines = [
            (number, line.strip(" ").replace("−", "-"))
            for number, line in enumerate(text.splitlines(), 1)
            if line.strip(' \t,;|"') and not line.lstrip().startswith("#")
        ]
        middle = re.sub('"[^"]*"', "", lines[len(lines) // 2][1]) if lines else ""
        delimiter = next((mark for mark in "\t;|, " if mark in middle), ",")
        try:
            parsed = csv.reader(
                (line for _, line in lines), delimiter=delimiter, skipinitialspace=True
            )
            rows = [[cell.strip() for cell in row] for row in parsed]
        except csv.Error as error:
            raise UserError(f"{path} is not a table: {error}") from None
        first = next((i for i, row in enumerate(rows) if any(map(_NUMBER.fullmatch, row))), None)
        if first is None or len(rows) != len(lines):
            raise UserError(f"{path} holds no table of numbers")
        # pandas names unnamed columns 0, 1, 2, …
        named = [cell for cell in rows[first] if cell]
        first += (
            len(rows) > first + 1
            and named == [str(i) for i in range(len(named))]
            and "." in "".join(rows[first + 1])
        )
        table = cls(path, delimiter, rows[:first], rows[first:], [n for n, _ in lines[first:]])
        for row, line in zip(table.rows, table.lines, strict=True):
            if len(row) != len(rows[first]):
                raise UserError(
                    f"{path}, line {line}: {len(row)} columns, where "
                    f"{len(rows[first])} were expected"
                )
        return table

    @property
    def header(self) -> list[str] | None:
        return self.title[-1] if self.title and len(self.title[-1]) == len(self.rows[0]) else None

    def column(self, index: int) -> Array:
        cells = [row[index] for row in self.rows]
        try:
            return np.array([cell.replace(",", ".") for cell in self._unambiguous(cells)], float)
        except ValueError as error:
            wrong = next((i for i, cell in enumerate(cells) if not _NUMBER.fullmatch(cell)), None)
            if wrong is None:
                raise
            raise UserError(
                f"{self.path}, line {self.lines[wrong]}: {cells[wrong]!r} is not a number"
            ) from error

    def _unambiguous(self, cells: list[str]) -> list[str]:
        commas = [cell for cell in cells if "," in cell]
        if commas and all(re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
            raise UserError(
                f"{self.path}: {commas[0]!r} could hold a decimal or a thousands mark; use a point"
            )
        return cells

    def signal_columns(self) -> list[int]:
        """All but empty columns, and a first one whose name says that it counts time or rows."""
        filled = [i for i in range(len(self.rows[0])) if any(row[i] for row in self.rows)]
        clock = len(filled) > 1 and self.header and _CLOCKS.fullmatch(self.header[filled[0]])
        return filled[1:] if clock else filled

    def text_with(self, values: Array) -> str:
        """The table as it was, with new values in its signal columns."""
        columns, output = self.signal_columns(), io.StringIO()
        mark = "," if any("," in row[columns[0]] for row in self.rows) else "."
        writer = csv.writer(output, delimiter=self.delimiter, lineterminator="\n")
        writer.writerows(self.title)
        for row, numbers in zip(self.rows, values, strict=True):
            changed = dict(zip(columns, numbers, strict=True))
            writer.writerow(
                f"{changed[i]:.10g}".replace(".", mark) if i in changed else cell
                for i, cell in enumerate(row)
            )
        return output.getvalue()
