"""An index of every distinct image or signal in the user's files or arrays."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from denoisers.errors import UserError
from denoisers.io import formats, pairing
from denoisers.io.recording import Recording

CACHE_BYTES = 2**29

# One image or signal, or the part of it from `left` to `right` along its last axis.
FRAME = np.dtype([(field, np.int64) for field in ("file", "entry", "index", "left", "right")])
Frames = NDArray[Any]
Data = Any  # an array, a tensor or a path, or a list of them
Item = Path | Recording  # an array counts as one file does


@dataclass(frozen=True)
class Entry:
    """Where one recording and its noisy partner are, and a summary that outlasts the cache."""

    name: str
    clean: Item
    noisy: Item
    position: int
    space: str
    shape: tuple[int, ...]  # (frames, channels, *space)
    scale: int
    peak: float | None
    range: tuple[float, float]
    spacing: tuple[float, ...] | None


def _listed(data: Data) -> Sequence[Any]:
    data = list(data) if isinstance(data, Iterator) else data
    several = isinstance(data, list | tuple) and not (data and isinstance(data[0], int | float))
    return data if several else [data]


class Catalogue:
    """Every file is checked once, up front. Only what fits the cache stays in memory.

    A volume counts as its slices unless `volumes` is set or `axes` names Z.
    """

    def __init__(
        self, axes: str | None, columns: Sequence[str | int] | None, volumes: bool
    ) -> None:
        self.entries: list[Entry] = []
        self.readings: Counter[str] = Counter()
        self.skipped = self.duplicates = self._files = self._cached_bytes = 0
        self._axes, self._columns, self._seen = axes, columns, set[int]()
        self._volumes = volumes or "Z" in (axes or "").upper()
        self._cache: dict[Item, list[Recording]] = {}

    def add(self, name: str, clean: Data, noisy: Data = None) -> Frames:
        """Indexes the data called `name`, and returns those of its frames not seen before."""
        frames, differs = [np.empty(0, FRAME)], False
        for item, partner in self._paired(name, clean, noisy):
            recordings = self._read(item)
            partners = recordings if partner is item else self._read(partner)
            pairing.require_alike(recordings, partners)
            for position, (ours, theirs) in enumerate(zip(recordings, partners, strict=True)):
                _require_precision(ours)
                differs |= noisy is None or not np.array_equal(ours.frames, theirs.frames)
                # A pair is in colour if either side is.
                shape = np.broadcast_shapes(ours.frames.shape, theirs.frames.shape)
                new = np.zeros(len(indices := self._new_frames(ours)), FRAME)
                new["file"], new["entry"] = self._files, len(self.entries)
                new["index"], new["right"] = indices, shape[-1]
                frames.append(new)
                summary = ours.space, shape, ours.scale, ours.peak, ours.range, ours.spacing
                self.entries.append(Entry(ours.name, item, partner, position, *summary))
                self.readings[ours.reading] += shape[0]
            self._files += 1
        if not differs:
            raise UserError(
                "the clean and the noisy data are the same, which would teach a model to copy its "
                "input; to learn from noisy data alone, give only the noisy data"
            )
        return np.concatenate(frames)

    def _paired(self, name: str, clean: Data, noisy: Data) -> Iterator[tuple[Item, Item]]:
        """Lists are paired by position, and folders by their files' names."""
        ours = _listed(clean)
        theirs = ours if noisy is None else _listed(noisy)
        if len(ours) != len(theirs) or not ours:
            counts = f"{len(ours)} clean items" + f" and {len(theirs)} noisy" * (noisy is not None)
            raise UserError(f"the {name} data has {counts}")
        for index, (first, second) in enumerate(zip(ours, theirs, strict=True)):
            where = f" {index}" * (len(ours) > 1)
            item = self._item(f"the {name} array{where}", first)
            partner = item if noisy is None else self._item(f"the noisy array{where}", second)
            if isinstance(item, Path) and isinstance(partner, Path):
                paths, skipped = formats.find(item)
                self.skipped += skipped
                others = {} if noisy is None else pairing.partners(item, partner)
                yield from ((path, others.get(path, path)) for path in paths)
            else:
                yield item, partner

    def _item(self, name: str, given: Any) -> Item:
        if isinstance(given, str | os.PathLike):
            return Path(given).expanduser()
        if self._columns is not None:
            raise UserError("`columns` is for CSV and .npz files, not for arrays")
        if isinstance(given, Tensor):
            given = given.detach().cpu()
            given = given.float() if given.is_floating_point() and given.itemsize < 4 else given
        return Recording.of_array(name, given, self._axes)

    def _new_frames(self, recording: Recording) -> list[int]:
        """Copies are left out, whatever their format, so that none can reach both sides."""
        indices, step = [], max(1, 2**22 // recording.frames[0].size)
        for start in range(0, len(recording.frames), step):
            values = np.divide(
                recording.frames[start : start + step], recording.scale, dtype=np.float32, order="C"
            )
            data, size = values.tobytes(), values[0].nbytes
            for index, at in enumerate(range(0, len(data), size), start):
                if (digest := hash(data[at : at + size])) not in self._seen:
                    self._seen.add(digest)
                    indices.append(index)
        self.duplicates += len(recording.frames) - len(indices)
        return indices

    def _read(self, item: Item) -> list[Recording]:
        if item in self._cache:
            return self._cache[item]
        found, size = [item] if isinstance(item, Recording) else [], 0
        if isinstance(item, Path):
            found = formats.read(item, self._axes, self._columns).recordings
            # A mapped file costs no memory but holds a descriptor, so only a few are kept.
            mapped = any(isinstance(each.raw, np.memmap) for each in found)
            size = CACHE_BYTES // 64 if mapped else sum(each.raw.nbytes for each in found)
        found = found if self._volumes else [each.as_slices() for each in found]
        if self._cached_bytes + size <= CACHE_BYTES:
            self._cache[item] = found
            self._cached_bytes += size
        return found

    def recording(self, entry: int, noisy: bool = False) -> Recording:
        found = self.entries[entry]
        return self._read(found.noisy if noisy else found.clean)[found.position]

    def description(self) -> list[str]:
        lines = [f"read {count:,} {reading}" for reading, count in self.readings.items()]
        if self.skipped or self.duplicates:
            lines.append(f"skipped {self.skipped:,} other files and {self.duplicates:,} duplicates")
        return lines


def _require_precision(recording: Recording) -> None:
    low, high = recording.range
    if 0 < high - low < 1e-5 * abs(high):
        raise UserError(
            f"{recording.name} varies by {high - low:.3g} about {high:.3g}, which is too little "
            "for single precision; subtract the offset"
        )
