"""`denoisers report`: a table, figures, fits and one page, from a sweep or a CSV."""

from pathlib import Path

import pandas as pd

from denoisers.errors import UserError
from denoisers.io.storage import atomic, to_json
from denoisers.report import figures, style
from denoisers.report.budget_figure import budget_figure
from denoisers.report.csv_results import read_csv
from denoisers.report.heat_maps import heat_maps
from denoisers.report.joint_fits import JointFit, joint_fits, joint_json
from denoisers.report.page import page
from denoisers.report.series_fits import SeriesFit, series_fits
from denoisers.report.sweep_folder import REPORT_FILES, require_own_report
from denoisers.report.table import Results, as_csv, read_sweep

_MOST_SHOWN = 8


def _draw(
    results: Results, x: str | None, metric: str, joint: list[JointFit], single: list[SeriesFit]
) -> dict[str, bytes]:
    """The content of each figure's files, by name."""
    numeric = results.numeric
    fits: list[SeriesFit | JointFit] = [*joint, *single]
    x = x or (numeric or results.keys)[0]
    if x not in results.keys:
        raise UserError(f"`x` must be a swept key ({', '.join(results.keys)}); got {x!r}")
    if results.frame[figures.METRICS[metric][0]].isna().all():
        raise UserError(f"`y` is {metric}, which these results do not have")
    second = next((key for key in numeric if key != x), None) if x in numeric else None
    drawn = {
        "curves": figures.curves(results, x, metric, fits),
        "excess": figures.excess(results, x, fits) if metric == "risk" else None,
        "budgets": budget_figure(results, joint) if joint else None,
        "heat_map": heat_maps(results, x, second, metric) if second else None,
    }
    return {
        f"{name}.{suffix}": style.saved(figure, suffix)
        for name, figure in drawn.items()
        for suffix in ("png", "pdf")
        if figure
    }


def _write(folder: Path, files: dict[str, bytes]) -> None:
    """The page goes first, since it marks the folder as a report. Outdated figures are removed."""
    folder.mkdir(exist_ok=True)
    for name in REPORT_FILES:
        if name not in files:
            (folder / name).unlink(missing_ok=True)
            continue
        with atomic(folder / name) as partial:
            partial.write_bytes(files[name])


def _in_short(fits: list[SeriesFit]) -> list[str]:
    shown = [str(fit) for fit in fits if not isinstance(fit.law, str)]
    refused = [fit.law for fit in fits if isinstance(fit.law, str)]
    shown = shown if len(shown) <= _MOST_SHOWN else [f"{len(shown)} series are fitted in fits.csv"]
    return shown + [f"no fit for {len(refused)} series: {reason}" for reason in refused[:1]]


def write_report(source: Path, x: str | None = None, y: str | None = None) -> str:
    """Writes the report's folder, and returns the lines to show.

    `source` is a sweep's folder or a CSV of results. `x` is the key or column to plot against,
    and `y` the metric or column to plot.

        print(write_report(Path("sweep"), y="psnr"))
    """
    if source.is_dir():
        results, folder = read_sweep(source), source / "report"
        x, metric = x or results.options.get("x"), y or results.options.get("metric", "risk")
        if metric not in figures.METRICS:
            raise UserError(f"`y` must be one of {', '.join(figures.METRICS)}; got {metric!r}")
    else:
        results, folder = read_csv(source, x, y), source.with_name(f"{source.stem}-report")
        x, metric = None, "risk"
    require_own_report(folder)
    joint, no_joint, rest = joint_fits(results)
    single = series_fits(results, rest) if len(rest) else []
    files = _draw(results, x, metric, joint, single)
    pictures = {name[:-4]: content for name, content in files.items() if name.endswith(".png")}
    laws = [line for fit in joint for line in fit.lines()]
    records = [row for fit in joint for row in fit.records()] + [fit.record() for fit in single]
    lines = [*laws, *no_joint, *map(str, single)]
    texts = {
        "index.html": page(source.resolve().name, results, pictures, lines),
        "results.csv": as_csv(results.frame),
        "fits.csv": as_csv(pd.DataFrame(records)),
    }
    if joint:
        texts["joint.json"] = to_json(joint_json(joint))
    _write(folder, files | {name: text.encode() for name, text in texts.items()})
    shown = laws if len(joint) <= 3 else [f"{len(joint)} joint laws are in joint.json"]
    shown += no_joint[:1] + _in_short(single)
    if results.missing:
        shown.append(f"{len(results.missing)} points are missing; the page names them")
    return "\n".join([*shown, f"report  {folder / 'index.html'}"])
