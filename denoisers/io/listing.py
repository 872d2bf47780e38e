"""Which of a user's files count as data. Nothing heavy is imported, so commands start fast."""

import os
from pathlib import Path

# Each extension with the module of `denoisers.io.formats` that reads and writes it.
FORMATS = {
    ".png": "png",
    ".jpg": "jpeg",
    ".jpeg": "jpeg",
    ".bmp": "bmp",
    ".tif": "tiff",
    ".tiff": "tiff",
    ".nii": "nifti",
    ".nii.gz": "nifti",
    ".mrc": "mrc",
    ".mrcs": "mrc",
    ".npy": "npy",
    ".npz": "npz",
    ".csv": "delimited",
    ".tsv": "delimited",
    ".wav": "wav",
}
RESTORED = ".restored"  # marks a folder of restored files that lies inside their input
_OUR_OUTPUT = {"result.json", "sweep.json", "forecast.json", "last.ckpt", "model.ckpt", RESTORED}


def suffix_of(path: Path) -> str:
    """The extension in lower case: ".png" for a.b.PNG, and ".nii.gz" for a.nii.gz."""
    last = path.suffix.lower()
    return "".join(path.suffixes[-2:]).lower() if last == ".gz" else last


def _fail(error: OSError) -> None:
    raise error


def data_files(root: Path) -> tuple[list[Path], int]:
    """The data files at or below `root`, in a fixed order, and how many others there are.

    Hidden files are not data, nor is a folder that this package wrote. A folder that cannot be
    read raises an OSError.
    """
    found, others, visited = [root] * root.is_file(), 0, set[Path]()
    walk = os.walk(root, onerror=_fail, followlinks=True) if root.is_dir() else ()
    for top, folders, names in walk:
        folder = Path(top)
        seen, ours = folder.resolve() in visited, folder != root and bool(_OUR_OUTPUT & set(names))
        visited.add(folder.resolve())
        folders[:] = [] if seen or ours else sorted(name for name in folders if name[0] != ".")
        kept = [] if seen or ours else [folder / name for name in names if name[0] != "."]
        found += kept
        others += len(names) - len(kept)
    files = sorted(path for path in found if suffix_of(path) in FORMATS)
    return files, others + len(found) - len(files)
