"""Numbers as text, with a decimal point or a decimal comma."""

import re
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

_PLAIN = r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?"
_GROUPED = r"[-+]?[1-9]\d{0,2}(?P<group>[.,'’\xa0\u202f ])\d{3}((?P=group)\d{3})*([.,]\d+)?"
NUMBER = re.compile(f"(?i){_PLAIN}|{_GROUPED}")
MISSING = re.compile(r"(?i:[-+]?(nan|inf|infinity)|n/a|null|none|#n/a|#[a-z/0]+[!?])|NA|<NA>")
_ASCII = str.maketrans("−－＋．０１２３４５６７８９", "--+.0123456789")
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_PLAIN_CELLS = re.compile(r"(?:-?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?\0)*+")


def are_plain_numbers(cells: Iterable[str]) -> bool:
    """Whether all are like -1.5e3: the usual case, which one match settles."""
    return bool(_PLAIN_CELLS.fullmatch("\0".join([*cells, ""])))


def to_ascii(text: str) -> str:
    """Typeset minus signs and wide digits become plain ones, one character for one."""
    return text if text.isascii() else text.translate(_ASCII)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first number that shows it: "," for 0,5 and "." for 1,024.5.

    None if there are commas, and all could be decimal or thousands marks, as in 1,024.
    """
    commas = False
    for cell in cells:
        marks = re.findall("[.,]", cell) if "." in cell or "," in cell else None
        if marks and NUMBER.fullmatch(cell):
            if not _EITHER_MARK.fullmatch(cell) and marks.count(marks[-1]) == 1:
                return marks[-1]
            if len(marks) > 1:
                return "." if marks[-1] == "," else ","
            commas |= marks[-1] == ","
    return None if commas else "."


def _value(cell: str, mark: str | None) -> float:
    found = NUMBER.fullmatch(cell)
    if not found or (mark is None and re.search("[.,]", cell)):
        return np.nan
    if found["group"] not in (None, mark):
        cell = cell.replace(found["group"], "")
    elif other := re.search(r"\." if mark == "," else ",", cell):
        return float(cell.replace(other[0], "")) if _EITHER_MARK.fullmatch(cell) else np.nan
    return float(cell.replace(",", ".")) if len(re.findall("[.,]", cell)) < 2 else np.nan


def parse(cells: Iterable[str], mark: str | None) -> NDArray[np.float64]:
    """The cells' values, and NaN for each that is no number under the decimal `mark`.

    `parse(["1.024", "0,5", "x"], ",")` is [1024, 0.5, nan].
    """
    cells = list(cells)
    if mark == ".":
        try:
            return np.array(cells, float)
        except ValueError:
            pass
    return np.array([_value(cell, mark) for cell in cells])
