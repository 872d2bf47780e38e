"""How much training data there is: N, or α = N/n; and d, or β = n/d."""

from collections.abc import Mapping
from typing import Annotated, Any

from denoisers.errors import UserError
from denoisers.settings import COUNT, NULL, checks_settings, number

ALPHA = number(1e-6, 1e7)


@checks_settings
def sample_count(
    n: int,
    alpha: Annotated[float | None, ALPHA | NULL],
    samples: Annotated[int | None, COUNT | NULL],
) -> int:
    """`samples` if that is given, and otherwise αn."""
    if samples is None and alpha is None:
        raise UserError("`alpha` or `samples` must be given")
    count = samples or round((alpha or 0) * n)
    if not COUNT.holds(count):
        raise UserError(f"`alpha` must make N {COUNT.accepts}; at n={n} it makes {count:,}")
    return count


def require_one_rank(settings: Mapping[str, Any]) -> None:
    """For settings whose `beta` was chosen by the user: a `d` beside it must say the same."""
    n, beta, d = (settings.get(key) for key in ("n", "beta", "d"))
    if d and n and beta and round(n / beta) != d:
        raise UserError(f"`beta`={beta:g} has no effect beside `d`={d}; give one of the two")
