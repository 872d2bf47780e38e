"""The one exception that users are meant to read, and the memory check that raises it."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path


class UserError(ValueError):
    """A cause that the user can put right, said in one line.

    It names a setting as Python does, in backticks: "`sigma` must be …". Each command respells it.
    """


def container_limits(root: Path = Path("/")) -> Iterator[int]:
    """The memory limits, in bytes, of this process's Linux control groups and those above them."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else []:
        _, controllers, group = line.split(":", 2)
        if not controllers:  # version 2
            top, name = root / "sys/fs/cgroup", "memory.max"
        elif "memory" in controllers.split(","):
            top, name = root / "sys/fs/cgroup/memory", "memory.limit_in_bytes"
        else:
            continue
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # hidden from a container, or "max"
                yield int((top / folder / name).read_text())


def memory_limit() -> int:
    """Bytes that this process may use: the machine's memory, or a container's or ulimit's cap."""
    import psutil

    limits = [psutil.virtual_memory().total, *container_limits()]
    if hasattr(psutil, "RLIMIT_AS"):  # not on Windows or macOS
        own = psutil.Process()
        if (cap := own.rlimit(psutil.RLIMIT_AS)[0]) > 0:  # the libraries alone take much of it
            limits.append(max(cap - own.memory_info().vms, 1))
    return min(limit for limit in limits if limit > 0)


def require_memory(size: float, what: str, limit: int | None = None) -> None:
    """Refuses `what` if its `size` in bytes is past `limit`, by default `memory_limit()`."""
    if size < 2**24:  # less than Python itself takes, and asking would slow a small fit
        return
    limit = limit or memory_limit()
    if size > limit:
        raise UserError(
            f"{what} would need about {size / 1e9:,.1f} GB of memory; there are {limit / 1e9:.1f}"
        )


def describe(error: BaseException, spell: Callable[[str], str] = str) -> str | None:
    """One line for a failure that is not a bug in the program; None for one that is."""
    text = " ".join(str(error).split())
    if isinstance(error, UserError):
        return re.sub(r"`([\w.]+)`", lambda name: spell(name[1]), text)
    if isinstance(error, OSError):
        return f"{error.strerror}: {error.filename}" if error.filename else text
    if isinstance(error, MemoryError) or "allocate memory" in text or "out of memory" in text:
        return "out of memory; use a smaller size, width or number of samples"
    return None
