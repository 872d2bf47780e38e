"""Whether a run may use its folder, and which checkpoint it goes on from."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from denoisers.cli.config import Config
from denoisers.cli.identity import Identity, difference
from denoisers.cli.startup import quick_imports
from denoisers.errors import UserError
from denoisers.io.results import read_result
from denoisers.io.run_folder import CURVES, LAST, MODEL, RESULT, require_unused
from denoisers.io.storage import remove_abandoned

_MARKER = ".running"  # holds the digest of the run that is using the folder


@contextmanager
def claimed(
    folder: Path, config: Config, identity: Identity, in_sweep: bool
) -> Iterator[Path | None]:
    """Holds `folder` for this run, and gives the checkpoint to go on from, if there is one.

    Refuses, with nothing touched, a folder in which the run would replace anything but an earlier
    stage of itself.
    """
    asked, marker = _asked(config["resume"]), folder / _MARKER
    in_place = asked is not None and asked.parent.resolve() == folder.resolve()
    # Only in a folder that is named after this very point is a damaged file surely ours.
    own_point = in_sweep and folder.name.endswith(identity["run"])
    finished = _check_result(folder, config, identity, in_place, own_point)
    if asked:
        _stored_digest(asked, config, identity)
    held = {}
    for path in filter(Path.exists, (folder / MODEL, folder / LAST)):
        if digest := _stored_digest(path, config, identity, skip_damaged=own_point):
            held[path.name] = digest
        resumed = in_place or (path.name == LAST and not asked)
        if digest not in (None, identity["run"]) and not resumed:
            require_unused(folder, [path.name])
    if MODEL in held and not config["checkpoint"]:
        raise UserError(f"checkpoint=false would leave an outdated {MODEL} in {folder}")
    user = (marker.read_text() or None) if marker.exists() else None  # a kill can leave it empty
    if user not in (None, identity["run"]) and not held:
        raise UserError(f"another run is using {folder}; if it was killed, delete {marker}")
    if not (finished or MODEL in held or user or in_sweep or config["curve"]):
        require_unused(folder, [CURVES])
    remove_abandoned(folder)
    marker.write_text(identity["run"])
    try:
        yield folder / LAST if LAST in held and not in_place else asked
    finally:
        marker.unlink(missing_ok=True)


def tidy_finished(folder: Path, identity: Identity) -> None:
    """Removes what this run left if it was killed just after it wrote its result."""
    if (marker := folder / _MARKER).exists() and marker.read_text() == identity["run"]:
        (folder / LAST).unlink(missing_ok=True)
        marker.unlink(missing_ok=True)


def _asked(resume: str | None) -> Path | None:
    if resume is None:
        return None
    path = Path(resume).expanduser()
    if path.is_dir():
        path /= LAST if (path / LAST).exists() else MODEL
    if not path.exists():
        raise UserError(f"resume must be a run's folder or checkpoint; {path} does not exist")
    return path


def _check_result(
    folder: Path, config: Config, identity: Identity, in_place: bool, own_point: bool
) -> bool:
    """Whether the folder holds a result that this run was asked to train further."""
    result = read_result(folder / RESULT)
    if result is None:
        if not (own_point and _is_cut_short(folder / RESULT)):
            require_unused(folder, [RESULT])
        return False
    why = difference(result, config, identity)
    if result["identity"].get("release") != identity["release"]:
        why = why or "another release of denoiser-scaling"
    if why or not in_place:
        made = f", made with {why}" if why else ""
        raise UserError(f"{folder} holds the result of another run{made}; choose another folder")
    return True


def _is_cut_short(path: Path) -> bool:
    """Whether a file is less than a JSON object with content, which another tool's would be."""
    try:
        return not json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return True


def _stored_digest(
    path: Path, config: Config, identity: Identity, skip_damaged: bool = False
) -> str | None:
    """The digest of the run that wrote a checkpoint, which must be an earlier stage of this one."""
    with quick_imports("denoisers.io.checkpoint"):
        from denoisers.io.checkpoint import read
        from denoisers.linalg.device import pick_device
    try:
        saved = read(path)
    except UserError:
        if skip_damaged:
            return None
        raise
    if not saved.get("config") or not saved.get("identity"):
        raise UserError(f"{path} is not from a run of this command, so it cannot be resumed")
    if why := difference(saved, config, identity):
        raise UserError(f"{path} cannot be resumed or replaced: it was trained with {why}")
    here = pick_device(config["trainer"]["accelerator"], "trainer.accelerator").type
    there = saved.get("device") or saved["config"]["trainer"]["accelerator"].replace("gpu", "cuda")
    if there not in (here, "auto"):
        raise UserError(
            f"{path} was trained on {there}, whose random numbers differ from those on {here}; "
            f"resume it with trainer.accelerator={there}"
        )
    return saved["identity"]["run"]
