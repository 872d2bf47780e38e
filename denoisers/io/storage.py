"""Writing files so that none is ever seen half-written."""

import json
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_NAME_END = 50  # it keeps the extension, and leaves room within the longest name allowed


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path that takes `path`'s place, once it is on the disk, if the block succeeds.

    A file that is replaced keeps its permissions, and a link keeps pointing to it.

    Example:
        with atomic(Path("figure.png")) as partial:
            figure.savefig(partial)
    """
    if path.exists() and not path.is_file():  # a pipe or a device is written to, never replaced
        yield path
        return
    target = Path(os.path.realpath(path))
    partial = target.with_name(f".partial-{os.getpid()}-{path.name[-_NAME_END:]}")
    try:
        if replacing := target.exists():
            partial.touch(0o600)
        yield partial
        with partial.open("r+b") as file:
            if replacing:
                partial.chmod(target.stat().st_mode & 0o777)
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def remove_abandoned(folder: Path, names: Iterable[str] | None = None) -> None:
    """Removes the temporary files that `atomic` had open in processes that were killed.

    Where another machine may be writing to the folder too, give the `names` of the files meant.
    """
    ends = None if names is None else {name[-_NAME_END:] for name in names}
    for partial in folder.glob(".partial-*-*"):
        import psutil

        pid, _, end = partial.name.removeprefix(".partial-").partition("-")
        if (ends is None or end in ends) and pid.isdecimal() and not psutil.pid_exists(int(pid)):
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    """Writes `text` to `path` atomically, in UTF-8."""
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def to_json(value: Any) -> str:
    """Strict JSON, which has no infinity: what is not finite becomes null."""
    return json.dumps(_finite(value), indent=2, allow_nan=False)
