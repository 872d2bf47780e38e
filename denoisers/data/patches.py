"""Splitting frames between training and test, and cutting patches from them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from denoisers.data.catalogue import Catalogue, Frames
from denoisers.errors import UserError
from denoisers.layers.overlap import Patch

_MOST_PATCHES = 2**23


def choose_patch(catalogue: Catalogue, side: int | str) -> Patch:
    """`auto` is 8×8 for images; for signals, the whole row if there are many short ones."""
    shapes = np.array([entry.shape for entry in catalogue.entries])
    signals, channels = shapes[:, 2] == 1, set(shapes[:, 1].tolist())
    if signals.any() != signals.all():
        names = [catalogue.entries[int(np.argmax(kind))].name for kind in (signals, ~signals)]
        raise UserError(f"{names[0]} holds signals and {names[1]} images; keep to one kind")
    if len(channels - {1}) > 1:
        raise UserError(
            f"the files of data.path have differing numbers of channels: {sorted(channels)}"
        )
    shortest = int(shapes[:, 3].min())
    if not isinstance(side, int):
        rows = shapes[:, 0].sum() >= 16 and shortest == shapes[:, 3].max() <= 4096
        side = (shortest if rows else min(64, max(shortest // 8, 1))) if signals.all() else 8
    patch = (max(channels), 1 if signals.all() else side, side)
    for entry in catalogue.entries:
        if entry.shape[2] < patch[1] or entry.shape[3] < side:
            raise UserError(
                f"data.patch={side} is larger than {entry.name}, which is "
                f"{entry.shape[2]}×{entry.shape[3]}"
            )
    return patch


def split(
    frames: Frames, fraction: float, patch: Patch, rng: np.random.Generator
) -> tuple[Frames, Frames]:
    """Training and test frames that share no pixel: by file, else by frame, else by region."""

    def held_out(count: int) -> int:
        return min(max(round(fraction * count), 1), count - 1)

    entries = np.unique(frames["entry"])
    if len(entries) > 1:
        is_test = np.isin(frames["entry"], rng.permutation(entries)[: held_out(len(entries))])
    elif len(frames) > 1:
        # Neighbouring frames of a stack resemble each other, so they are kept together.
        order = rng.permutation(len(frames)) if patch[1] == 1 else np.arange(len(frames))[::-1]
        is_test = order < held_out(len(frames))
    else:
        width = int(frames["right"][0])
        if width < 2 * patch[2]:
            raise UserError(
                f"data.patch={patch[2]} leaves no room to split the only image or "
                f"signal, {width} wide"
            )
        train, test = frames.copy(), frames.copy()
        train["right"] = test["left"] = width - min(
            max(held_out(width), patch[2]), width - patch[2]
        )
        return train, test
    return frames[~is_test], frames[is_test]


class Patches:
    """The patches of some frames in one shuffled order; every set taken is a prefix of it."""

    def __init__(
        self,
        catalogue: Catalogue,
        frames: Frames,
        patch: Patch,
        stride: int | None,
        rng: np.random.Generator,
    ) -> None:
        self.catalogue, self.frames, self.patch = catalogue, frames, patch
        self._stride = (stride or patch[1], stride or patch[2])
        self._across = (frames["right"] - frames["left"] - patch[2]) // self._stride[1] + 1
        down = (frames["height"] - patch[1]) // self._stride[0] + 1
        self._starts = np.append(0, np.cumsum(self._across * down))
        total = int(self._starts[-1])
        kept = min(total, _MOST_PATCHES)
        self._order = rng.permutation(kept) * total // kept

    def __len__(self) -> int:
        return len(self._order)

    def owners(self, count: int) -> NDArray[np.intp]:
        """The frame that each of the first `count` patches comes from."""
        return np.searchsorted(self._starts, self._order[:count], side="right") - 1

    def groups(self, count: int) -> NDArray[np.intp]:
        """What to resample together: whole frames, or bands of them where there are only a few."""
        if len(self.frames) >= 5:
            return self.owners(count)
        return self._order[:count] * 20 // self._starts[-1]

    def cut(self, count: int, noisy: bool = False) -> NDArray[np.float32]:
        """The first `count` patches, scaled, one to a row. Each file is read once."""
        owners = self.owners(count)
        frames = self.frames[owners]
        row, column = np.divmod(self._order[:count] - self._starts[owners], self._across[owners])
        top, left = row * self._stride[0], frames["left"] + column * self._stride[1]
        patches = np.empty((len(owners), *self.patch), np.float32)
        by_entry = np.argsort(frames["entry"], kind="stable")
        for these in np.split(by_entry, np.flatnonzero(np.diff(frames["entry"][by_entry])) + 1):
            recording = self.catalogue.recording(int(frames["entry"][these[0]]), noisy)
            windows = sliding_window_view(recording.frames, self.patch[1:], (2, 3))  # type: ignore[call-overload]
            patches[these] = (
                windows[frames["index"][these], :, top[these], left[these]] / recording.scale
            )
        return patches.reshape(len(owners), -1)

    def whole(self, position: int, largest: int, noisy: bool = False) -> NDArray[np.float32]:
        """One frame, (channels, H, W), cropped to at most `largest` pixels a side."""
        frame = self.frames[position]
        recording = self.catalogue.recording(int(frame["entry"]), noisy)
        pixels = recording.frames[frame["index"], :, :largest, frame["left"] : frame["right"]][
            ..., :largest
        ]
        return np.broadcast_to(pixels / recording.scale, (self.patch[0], *pixels.shape[1:])).astype(
            np.float32
        )
