"""`denoisers restore`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from denoisers.cli.apply_command import deblur_files, print_scores
from denoisers.cli.options import Axes, Columns, Device, Psf, Repeats, columns_of, value
from denoisers.cli.startup import quick_imports
from denoisers.report.summary import likely_range
from denoisers.settings import AXES, refuse_unused

_REASONS = {
    "sure": "SURE, for the measured noise",
    "noise2noise": "Noise2Noise, between repeated exposures",
}
_MOST_NAMES = 5


def restore(
    source: Annotated[Path, Argument(metavar="INPUT", help="A noisy file or folder.")],
    output: Path,
    repeats: Repeats = False,
    psf: Psf = None,
    time: Annotated[float | None, Option(help="Seconds to train for.")] = None,
    steps: Annotated[int | None, Option(help="Steps to train for.")] = None,
    reference: Annotated[Path | None, Option(help="Clean files, to print PSNR and SSIM.")] = None,
    axes: Axes = None,
    columns: Columns = None,
    seed: int = 0,
    device: Device = "auto",
) -> None:
    """Learn from noisy files alone, and restore them."""
    axes = value("axes", axes, AXES)
    if psf is not None:
        training = {"repeats": repeats or None, "time": time, "steps": steps, "seed": seed or None}
        refuse_unused(training, [None], "with `psf`, which trains no network")
        options = {"reference": reference, "axes": axes, "columns": columns_of(columns)}
        deblur_files(psf, None, device, source, output, **options)
        return
    with quick_imports("denoisers.training.restore"):
        from denoisers.training import restore as restoring

    done = restoring.restore(
        source, output, repeats=repeats, time=time, steps=steps, reference=reference, axes=axes,
        columns=columns_of(columns), seed=seed, device=device,
    )  # fmt: skip
    if done.model is not None:
        result = done.model.result
        print(f"chose {_REASONS[result['loss']]}; weights: {result['weights']}")
        before, after = result["estimated_input_psnr"], result["estimated_psnr"]
        print(
            f"estimated PSNR {before:.2f} dB before, {after:.2f} dB after ({likely_range(result)})"
        )
    if unchanged := done.files.unchanged:
        names = ", ".join(path.name for path in unchanged[:_MOST_NAMES])
        names += f" and {len(unchanged) - _MOST_NAMES:,} more" * (len(unchanged) > _MOST_NAMES)
        print(f"cannot improve {names}: copied unchanged")
    count = done.files.files - len(unchanged)
    print(f"restored {count:,} file{'s' * (count != 1)} into {output}")
    if done.model is not None:
        print(f"the model and {restoring.PICTURE} are in {done.folder}")
    print_scores(done.files)
