"""What the subcommands' options share."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from denoisers.settings import Rule

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Axes = Annotated[str | None, Option(help="Of ambiguous arrays: NHW, CHW, HW, NT, TN, ...")]
Columns = Annotated[str | None, Option(help="A CSV's columns or a .npz's arrays, with commas.")]
Psf = Annotated[Path | None, Option(help="A file with the blur to undo: its point spread.")]
Repeats = Annotated[
    bool, Option("--repeats", help="Neighbouring frames or files show one still scene.")
]
Peak = Annotated[str | None, Option(help="PSNR's peak, such as 4095 for 12 bits.")]


def columns_of(text: str | None) -> list[str | int] | None:
    """Names, or positions from 0."""
    return (
        [int(c) if c.isdecimal() else c for c in map(str.strip, text.split(","))] if text else None
    )


def value(name: str, text: Any, rule: Rule) -> Any:
    """An option's text as the value that `rule` accepts, or None if it was not given."""
    if text is None:
        return None
    with suppress(ValueError):
        text = float(text) if isinstance(text, str) else text
    return rule.read(name, text)


def values(name: str, text: str, rule: Rule) -> list[Any]:
    """The same for a list with commas."""
    return [value(name, part, rule) for part in text.split(",")]
