"""Sizes at which an FFT is quick. Importing SciPy's would add a tenth to the time of `apply`."""

from functools import cache

_ODD_FACTORS = [3**threes * 5**fives for threes in range(19) for fives in range(13)]


@cache
def fast_length(least: int) -> int:
    """The shortest length from `least` up that has no prime factor above 5."""
    return min(odd << ((least - 1) // odd).bit_length() for odd in _ODD_FACTORS)
