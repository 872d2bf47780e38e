"""Restoring a file or a folder, each file in its own format."""

import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path

import numpy as np

from denoisers.errors import UserError, require_memory
from denoisers.io import formats, pairing
from denoisers.io.listing import RESTORED
from denoisers.io.progress import Bar, shown
from denoisers.io.recording import Recording
from denoisers.io.storage import atomic, remove_abandoned
from denoisers.restoring.fitted import FittedModel
from denoisers.restoring.quality import peak_in_units, peak_of, require_same_units, scores
from denoisers.settings import refuse_unused

_folder_of = attrgetter("parent")


@dataclass
class Restoration:
    """How the files were read, the noise levels used, and each frame's (PSNR, SSIM)."""

    files: int
    readings: set[str] = field(default_factory=set)
    levels: list[float] = field(default_factory=list)
    before: list[tuple[float, float]] = field(default_factory=list)
    after: list[tuple[float, float]] = field(default_factory=list)
    unchanged: list[Path] = field(default_factory=list)


def destinations(source: Path, output: Path, overwrite: bool) -> dict[Path, Path]:
    """Where each file under `source` is to be written."""
    paths, _ = formats.find(source)
    if source.is_dir():
        if source.resolve() in output.resolve().parents:  # earlier output is not input
            paths = [path for path in paths if output.resolve() not in path.resolve().parents]
        planned = {path: output / path.relative_to(source) for path in paths}
    else:
        planned = {source: output / source.name if output.is_dir() or not output.suffix else output}
    for path, destination in planned.items():
        if not formats.same_format(path, destination):
            raise UserError(
                f"{destination} must end in {path.suffix}: output keeps the input's format"
            )
        if destination.exists() and not overwrite:
            raise UserError(f"{destination} exists; pass `overwrite` to replace it")
    return planned


def mark_as_output(source: Path, output: Path) -> None:
    """A new folder inside the input is marked, so that no later command takes it for input."""
    inside = source.is_dir() and source.resolve() in output.resolve().parents
    if inside and not (output.exists() and any(output.iterdir())):
        output.mkdir(parents=True, exist_ok=True)
        (output / RESTORED).touch()


def _deconvolve(model: FittedModel, path: Path, destination: Path, sigma: float | None) -> None:
    """A multi-channel deconvolution changes the array's shape, and may be complex."""
    try:
        restored = model(np.lib.format.open_memmap(path, "r"), sigma)
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} must be a .npy of shape (..., n_y, T): {error}") from error
    with atomic(destination) as partial, partial.open("wb") as file:
        np.save(file, restored)


def restore_files(
    model: FittedModel,
    source: Path,
    output: Path,
    *,
    sigma: float | None = None,
    axes: str | None = None,
    columns: Sequence[str | int] | None = None,
    reference: Path | None = None,
    peak: float | None = None,
    overwrite: bool = False,
    continues: bool = False,
    unchanged: Collection[str] = (),
) -> Restoration:
    """Writes each file under `source` to `output`, restored. `reference` holds clean copies.

    A run that `continues` keeps the files that are there. Recordings named in `unchanged` are not
    restored, and a file in which nothing changes is copied.
    """
    planned, by_frame = (
        destinations(source, output, overwrite or continues),
        model.layout.patch is not None,
    )
    if not by_frame:
        unused = {"reference": reference, "axes": axes, "columns": columns}
        refuse_unused(unused, [None], "on multi-channel deconvolution")
    if reference is None:
        refuse_unused({"peak": peak}, [None], "without `reference`")
    references = pairing.partners(source, reference) if reference else {}
    if clashes := {p.resolve() for p in references.values()} & {
        p.resolve() for p in planned.values()
    }:
        raise UserError(f"{min(clashes)} is in `reference`, and would be replaced")
    if len(planned) > 1 and source.resolve() == output.resolve() and by_frame:
        for path in planned:  # stopping halfway would leave originals and results mixed
            formats.read(path, axes, columns)
    mark_as_output(source, output)
    for folder, paths in groupby(sorted(planned.values(), key=_folder_of), _folder_of):
        remove_abandoned(folder, (path.name for path in paths))
    done = Restoration(len(planned))

    def restore(recording: Recording) -> Recording:
        if recording.name in unchanged:
            return recording
        frames = recording.frames  # the result in two forms, and one frame's working copies
        require_memory(5 * frames.size + 8 * frames[0].size, f"restoring {recording.name}")
        try:
            raw = model.on_recording(recording, "auto" if sigma is None else sigma)
        except UserError as error:
            raise UserError(f"{recording.name}: {error}") from error
        done.readings.add(recording.reading)
        done.levels += model.levels_used
        return replace(recording, raw=raw)

    own_bar = model.shows_progress and len(planned) == 1
    with Bar("file", len(planned), not own_bar) as bar, shown(own_bar):
        for count, (path, destination) in enumerate(planned.items(), 1):
            destination.parent.mkdir(parents=True, exist_ok=True)
            if not by_frame:
                _deconvolve(model, path, destination, sigma)
            else:
                document = formats.read(path, axes, columns)
                is_written = continues and destination.exists()
                restored = (
                    formats.read(destination, axes, columns).recordings
                    if is_written
                    else list(map(restore, document.recordings))
                )
                if references:
                    cleans = formats.read(references[path], axes, columns).recordings
                    pairing.require_alike(document.recordings, cleans)
                    for given, new, clean in zip(
                        document.recordings, restored, cleans, strict=True
                    ):
                        require_same_units([new, clean])
                        top = peak_in_units(peak, clean.scale) if peak else peak_of([clean])
                        done.before += scores(given, clean, top)
                        done.after += scores(new, clean, top)
                pairs = zip(document.recordings, restored, strict=True)
                if is_same := all(np.array_equal(old.raw, new.raw) for old, new in pairs):
                    done.unchanged.append(path)
                if not is_written:
                    with atomic(destination) as partial:
                        if is_same:
                            shutil.copyfile(path, partial)
                        else:
                            document.write(partial, [each.raw for each in restored])
            bar.show(count)
    return done
