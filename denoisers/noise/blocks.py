"""Small blocks of the data in the cosine basis, where the flat ones show the noise alone."""

from dataclasses import dataclass
from functools import cache, reduce
from math import prod
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
MOST_BLOCKS, LEAST_BLOCKS = 2**14, 16
COARSE = 0.25  # up to this share of the highest frequency, even flat blocks hold some signal
FINE = 0.5  # above this `fineness`, they hold little
_SIDES = {1: 32, 2: 8, 3: 4}  # by the number of spatial axes
_LEAST_VALUES = 16
# A block is flat if its activity is within this factor of the quietest tenth's. Half of all blocks
# of pure noise pass.
FLAT = 1.4
_ENOUGH_FLAT = 500  # with plenty of blocks, the quietest so many stand in for that tenth


@cache
def cosines(side: int) -> Array:
    """The orthonormal cosine transform, a frequency to a row."""
    waves = np.cos(np.pi / side * np.outer(np.arange(side), np.arange(side) + 0.5))
    return waves / np.linalg.norm(waves, axis=1, keepdims=True)


@cache
def frequencies(shape: tuple[int, ...]) -> Array:
    """The index of each coefficient along each axis, as (axes, coefficients)."""
    return np.indices(shape).reshape(len(shape), -1)


@cache
def radius(shape: tuple[int, ...]) -> Array:
    """Each coefficient's frequency, as a share of the highest along an axis."""
    return np.linalg.norm(frequencies(shape) / np.array(shape)[:, None], axis=0)


@cache
def fineness(shape: tuple[int, ...]) -> Array:
    """The sum of each coefficient's frequencies, from 0 for the mean to 1 for the finest."""
    return frequencies(shape).sum(0) / max(sum(shape) - len(shape), 1)


@cache
def _transform(shape: tuple[int, ...]) -> Array:
    return reduce(np.kron, map(cosines, shape)).T.copy()


@cache
def _fine_weights(shape: tuple[int, ...]) -> Array:
    """How much each place's noise counts in the finer half of the coefficients: little at edges."""
    weights = _transform(shape) ** 2 @ (fineness(shape) > FINE)
    return weights / max(weights.sum(), 1)


def block_shape(space: tuple[int, ...]) -> tuple[int, ...]:
    """The usual block, as far as data of this size allows."""
    return tuple(min(_SIDES[len(space)], side) for side in space)


def flat(activity: Array, margin: float = FLAT) -> Array:
    """Which blocks are flat, by an `activity` that is independent of what they will be asked."""
    rank = max(min(len(activity) // 10, _ENOUGH_FLAT), min(3, len(activity) - 1))
    return activity <= margin * np.partition(activity, rank)[rank]


@dataclass(frozen=True)
class Blocks:
    """Each block's squared cosine coefficients, brightness, and share of clipped values."""

    shape: tuple[int, ...]
    power: Array
    brightness: Array
    clipped: Array

    @classmethod
    def of(
        cls,
        planes: Array,
        limits: tuple[float, float] = (-np.inf, np.inf),
        most: int = MOST_BLOCKS,
        shape: tuple[int, ...] | None = None,
    ) -> Self:
        """Up to `most` blocks, evenly spread over (planes, *space). Constant ones are left out."""
        shape = shape or block_shape(planes.shape[1:])
        windows = sliding_window_view(planes, shape, range(1, planes.ndim))  # type: ignore[call-overload]
        # Blocks that overlap by half make more of little data.
        overlap = 2 if planes.size < most * prod(shape) / 2 else 1
        windows = windows[:, *(slice(None, None, max(side // overlap, 1)) for side in shape)]
        count = prod(places := windows.shape[: planes.ndim])
        chosen = np.linspace(0, count - 1, min(count, most)).astype(int)
        rows = windows[np.unravel_index(chosen, places)].reshape(len(chosen), -1)
        rows = rows[(rows != rows[:, :1]).any(1)].astype(float)
        coefficients, clipped = rows @ _transform(shape), np.zeros(len(rows))
        if np.isfinite(limits).any():
            clipped = ((rows <= limits[0]) | (rows >= limits[1])).mean(1)
        return cls(shape, coefficients**2, rows @ _fine_weights(shape), clipped)

    @classmethod
    def join(cls, parts: list["Blocks"]) -> Self:
        """Blocks of one shape, together."""
        arrays = zip(*((part.power, part.brightness, part.clipped) for part in parts), strict=True)
        return cls(parts[0].shape, *map(np.concatenate, arrays))

    def __len__(self) -> int:
        return len(self.power)

    def __getitem__(self, which: Array) -> "Blocks":
        return Blocks(self.shape, self.power[which], self.brightness[which], self.clipped[which])

    def divided_by(self, variance: Array) -> "Blocks":
        """The same blocks, each in units of its own noise `variance`."""
        return Blocks(self.shape, self.power / variance[:, None], self.brightness, self.clipped)

    @property
    def are_enough(self) -> bool:
        """Whether there is enough here to measure anything."""
        return len(self) >= LEAST_BLOCKS and prod(self.shape) >= _LEAST_VALUES

    @property
    def fine(self) -> Array:
        """Which coefficients are the finer half, where a signal is weakest."""
        return fineness(self.shape) > FINE
