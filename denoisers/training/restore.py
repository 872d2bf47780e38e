"""`denoisers restore`: learn from some noisy files, and restore those same files."""

import json
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from denoisers.data.survey import Survey
from denoisers.errors import UserError
from denoisers.io import formats, pairing
from denoisers.io.run_folder import LAST, RESULT, require_unused
from denoisers.io.storage import atomic, remove_abandoned, write_text
from denoisers.restoring.files import Restoration, destinations, mark_as_output, restore_files
from denoisers.restoring.fitted import FittedModel
from denoisers.restoring.loading import load
from denoisers.training.fit import DEFAULT_MODEL, components, run, trainer_options

PICTURE, _JOURNAL = "before-after.png", ".unfinished.json"
_LEAST_GAIN = 0.5  # in dB; the estimate cannot tell less than this from none


@dataclass(frozen=True)
class Restored:
    """What was done. There is no `model` if no file had any noise."""

    files: Restoration
    model: FittedModel | None
    folder: Path


def restore(
    source: Path,
    output: Path,
    *,
    repeats: bool = False,
    time: float | None = None,
    steps: int | None = None,
    reference: Path | None = None,
    axes: str | None = None,
    columns: Sequence[str | int] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Restored:
    """Writes each file under `source` to `output`, restored, and keeps the model beside them.

    Nothing is replaced. If the run is stopped, the same call goes on from where it was.

    Example:
        restore(Path("noisy"), Path("restored"), time=60).model.result["estimated_psnr"]
    """
    planned = destinations(source, output, overwrite=True)
    if any(path.resolve() == new.resolve() for path, new in planned.items()):
        raise UserError("the output is the input itself; give another folder")
    if reference is not None:
        if reference.resolve() == source.resolve():
            raise UserError("`reference` is the input itself; it must hold clean files")
        pairing.partners(source, reference)  # a mistake shows now, and not after training
    is_one_file = output in planned.values()
    folder = output.with_name(f"{output.stem}-denoiser") if is_one_file else output / "denoiser"
    settings = {"repeats": repeats, "axes": axes, "columns": columns, "steps": steps}
    journal = _journal(planned, settings | {"time": time, "seed": seed})
    continues = (folder / _JOURNAL).is_file()
    if continues and (folder / _JOURNAL).read_text() != journal:
        raise UserError(f"{folder} holds a stopped run with other files or options; remove it")
    if not continues:
        for taken in (new for new in planned.values() if new.exists()):
            raise UserError(f"{taken} exists, and is never replaced; choose another output")
        require_unused(folder)
        require_unused(folder, [PICTURE])

    mark_as_output(source, output)
    remove_abandoned(folder)
    if continues and (folder / RESULT).is_file():
        model = load(folder, device=device)
        (folder / LAST).unlink(missing_ok=True)
    elif (survey := Survey.of(list(planned), axes, columns)).usual.is_clean:
        print(*survey.description(), sep="\n", file=sys.stderr)
        return Restored(_copied(planned), None, folder)
    else:
        parts = components(None, None, survey, None, DEFAULT_MODEL, settings)
        options, resume = trainer_options(device, time=time), folder / LAST
        folder.mkdir(parents=True, exist_ok=True)
        write_text(folder / _JOURNAL, journal)
        try:
            model = run(
                *parts, options, DEFAULT_MODEL, {"max_time": time}, seed=seed, output=folder,
                resume=resume if resume.is_file() else None, announce=True,
            )  # fmt: skip
        except UserError:
            if not resume.is_file():  # other options may do better, and nothing is lost
                (folder / _JOURNAL).unlink()
            raise

    gains = model.result["estimated_gains"]
    done = restore_files(
        model, source, output, axes=axes, columns=columns, reference=reference, continues=True,
        unchanged={name for name, gain in gains.items() if gain < _LEAST_GAIN},
    )  # fmt: skip
    shown = next((path for path in planned if path not in done.unchanged), next(iter(planned)))
    _draw(shown, planned[shown], axes, columns, folder / PICTURE)
    (folder / _JOURNAL).unlink()
    return Restored(done, model, folder)


def _journal(planned: dict[Path, Path], settings: dict[str, Any]) -> str:
    """What a run must have in common with a stopped one to continue it."""
    files = [
        (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in planned
    ]
    return json.dumps(settings | {"files": files})


def _copied(planned: dict[Path, Path]) -> Restoration:
    for path, destination in planned.items():
        destination.parent.mkdir(parents=True, exist_ok=True)
        with atomic(destination) as partial:
            shutil.copyfile(path, partial)
    return Restoration(len(planned), unchanged=list(planned))


def _draw(before: Path, after: Path, axes: str | None, columns: Any, picture: Path) -> None:
    from denoisers.report.noise_figures import before_and_after  # matplotlib is slow to import

    old, new = (formats.read(path, axes, columns).recordings[0] for path in (before, after))
    with atomic(picture) as partial:
        before_and_after(old.frames[0], new.frames[0], before.name).savefig(partial)
