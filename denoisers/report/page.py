"""A report as one self-contained HTML page."""

import base64
from html import escape

from denoisers.report.sweep_folder import PAGE_SIGNATURE
from denoisers.report.table import FIGURES, Results, label

_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body {{ font: 15px/1.5 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }}
h1 {{ font-size: 1.6em }}
h1, p, li {{ overflow-wrap: anywhere }}
ul {{ padding-left: 1.2em }}
.figures {{ display: flex; flex-wrap: wrap; gap: 2em 3em; align-items: start }}
figure {{ margin: 0; max-width: 100% }}
figcaption {{ color: #555; font-size: 90%; width: 0; min-width: 100% }}
img {{ max-width: 100%; zoom: .75 }}
.settings {{ columns: 17em; list-style: none; padding: 0 }}
.settings span {{ color: #555 }}
.table {{ overflow-x: auto }}
table {{ border-collapse: collapse; font-size: 90%; white-space: nowrap }}
td, th {{ border-bottom: 1px solid #ddd; padding: .15em .6em; text-align: right }}
</style>
<h1>{title}</h1>
<p>{count} results over {keys}. {signature} the 10th to the 90th percentile.
{missing}<div class="figures">{pictures}</div>{fits}{settings}
<h2>Medians</h2>
<div class="table">{medians}</div>
"""
_LAWS = (
    "<p>error = floor + a·size<sup>−b</sup>, where a joint law has a term for each size. "
    "Intervals are at 90%."
)
_CAPTIONS = {
    "curves": "The results, with whatever theory and fits there are.",
    "excess": "What is left to gain. A power law is a straight line here.",
    "budgets": "Error along each budget, and the sizes that make the most of it.",
    "heat_map": "The same results over both keys. Hatched cells have no value.",
}


def _section(heading: str, items: list[str], lead: str = "") -> str:
    listed = "".join(f"<li>{escape(item)}" for item in items)
    return f"<h2>{heading}</h2>{lead}<ul>{listed}</ul>" if items else ""


def _picture(name: str, png: bytes) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    caption = f"<figcaption>{_CAPTIONS[name]}</figcaption>"
    return f'<figure><img alt="{name}" src="{source}">{caption}</figure>'


def _settings(fixed: dict[str, object]) -> str:
    listed = "".join(
        f"<li><span>{escape(key)} =</span> {escape(label(fixed[key]))}" for key in sorted(fixed)
    )
    return f'<h2>Fixed settings</h2><ul class="settings">{listed}</ul>' if fixed else ""


def page(title: str, results: Results, pictures: dict[str, bytes], fits: list[str]) -> str:
    """The page's HTML. `pictures` are PNG files by name, and `fits` lines of text."""
    figures = [name for name in FIGURES if name != "interpolates_at"]
    figures = [name for name in figures if name != "samples" or not results.headers]
    by_settings = results.frame.groupby(results.keys + results.implied)
    medians = by_settings[figures].median().dropna(axis=1, how="all").reset_index()
    medians = medians.rename(columns=results.headers)
    return _PAGE.format(
        title=escape(title),
        signature=PAGE_SIGNATURE,
        count=len(results.frame),
        keys=escape(", ".join(results.headers.get(key, key) for key in results.keys)),
        missing=_section("Missing points", results.missing),
        pictures="".join(map(_picture, pictures, pictures.values())),
        fits=_section("Fitted laws", fits, _LAWS),
        settings=_settings(results.fixed),
        medians=medians.to_html(index=False, na_rep="", border=0, float_format="{:.5g}".format),
    )
