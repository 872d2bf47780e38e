"""`denoisers.estimate_noise`: the noise in the user's files or arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, prod

import numpy as np
from numpy.typing import NDArray

from denoisers.data.catalogue import Catalogue, Data, Entry, Frames
from denoisers.data.patches import require_one_kind
from denoisers.errors import UserError
from denoisers.noise.frames import own_noises, runs_of, settled, usual_noise
from denoisers.noise.measurement import MeasuredNoise
from denoisers.restoring.quality import require_same_units
from denoisers.settings import AXES, COLUMNS, NULL

_MOST_VALUES = 2**25  # of larger data, an evenly spread sample is read
_LARGEST_SIDES = {1: 2**22, 2: 4096, 3: 256}
_MOST_LINES = 8
_NEIGHBOURS = 4  # runs that stay together in that sample, since they may be repeats


@dataclass(frozen=True)
class Run:
    """Neighbouring frames of one file, scaled, and the noise of each of their channels."""

    entry: Entry
    frames: NDArray[np.float32]  # (frames, channels, *space)
    noises: list[MeasuredNoise]


@dataclass(frozen=True)
class Survey:
    """The data's `usual` noise, and the `runs` that it was measured in."""

    catalogue: Catalogue
    usual: MeasuredNoise
    runs: list[Run]

    @classmethod
    def of(
        cls,
        noisy: Data,
        axes: str | None = None,
        columns: Sequence[str | int] | None = None,
        volumes: bool = True,
    ) -> "Survey":
        """Reads `noisy` as `Catalogue` does, and measures it."""
        catalogue = Catalogue(axes, columns, volumes)
        frames = catalogue.add("noisy", noisy)
        require_one_kind(catalogue)
        require_same_units(catalogue.entries)
        read = list(_sample(catalogue, frames))
        parts = [planes for _, values in read for planes in values.swapaxes(0, 1)]
        own = own_noises(parts)
        usual = usual_noise(parts, own)
        if not usual.sigma and not any(own):
            raise UserError("there is too little data, or it is too flat, to measure its noise")
        noises = (settled(each, usual) for each in own)
        runs = [Run(entry, values, [next(noises) for _ in values[0]]) for entry, values in read]
        return cls(catalogue, usual, runs)

    def exceptions(self) -> dict[str, MeasuredNoise]:
        """By the file's name, the first noise in it that is not the usual one."""
        others = ((run.entry.name, noise) for run in self.runs[::-1] for noise in run.noises[::-1])
        found = {name: noise for name, noise in others if noise is not self.usual}
        return {} if self.usual.is_clean else dict(sorted(found.items()))

    def description(self) -> list[str]:
        """How the data was read and what was found, with a line for each of a few exceptions."""
        others = [f"  but in {name}: {noise}" for name, noise in self.exceptions().items()]
        if len(others) > _MOST_LINES:
            others[_MOST_LINES - 1 :] = [
                f"  and {len(others) - _MOST_LINES + 1:,} more that differ"
            ]
        return [*self.catalogue.description(), f"found {self.usual}", *others]


def _sample(catalogue: Catalogue, frames: Frames) -> Iterator[tuple[Entry, NDArray[np.float32]]]:
    runs, total = [], 0
    for these in np.split(frames, np.flatnonzero(np.diff(frames["entry"])) + 1):
        shape = (len(these), *catalogue.entries[these["entry"][0]].shape[1:])
        runs += [these[some] for some in runs_of(shape)]
        total += prod(shape)
    step = ceil(total / _MOST_VALUES)
    together = max(min(_NEIGHBOURS, len(runs) // step), 1)
    for run in (run for at, run in enumerate(runs) if at // together % step == 0):
        recording = catalogue.recording(entry := int(run["entry"][0]))
        space, largest = recording.frames.shape[2:], _LARGEST_SIDES[len(recording.space)]
        middle = (slice(max(side - largest, 0) // 2, (side + largest) // 2) for side in space)
        values = recording.frames[:, :, *middle][run["index"]]
        yield catalogue.entries[entry], np.divide(values, recording.scale, dtype=np.float32)


def estimate_noise(
    noisy: Data, axes: str | None = None, columns: Sequence[str | int] | None = None
) -> MeasuredNoise:
    """Measures the noise in data that has no clean copy, allowing for clipping and hot pixels.

    Args:
        noisy: An array, a tensor, a file or a folder; or a list of them.
        axes: A letter for each axis, such as "NT", where the shape misleads.
        columns: Of a CSV, or the arrays of a .npz.

    Returns:
        The noise, with `sigma`, `gain`, `offset` and `correlation`. Where the files differ in
        their noise, it is that of the middle one.

    Example:
        >>> noisy = 0.5 + 0.1 * np.random.default_rng(0).standard_normal((256, 256))
        >>> round(estimate_noise(noisy).sigma, 2)
        0.1
    """
    axes, columns = (AXES | NULL).read("axes", axes), (COLUMNS | NULL).read("columns", columns)
    return Survey.of(noisy, axes, columns).usual
