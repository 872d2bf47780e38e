"""The `denoisers` command. Each subcommand imports only what it needs."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from denoisers.cli.apply_command import apply
from denoisers.cli.export_command import export
from denoisers.cli.forecast_command import forecast
from denoisers.cli.noise_command import noise
from denoisers.cli.restore_command import restore
from denoisers.cli.startup import import_from_working_folder, one_line_errors, quick_imports
from denoisers.cli.theory_command import theory
from denoisers.errors import UserError

app = typer.Typer(
    help="Theory, reports, forecasts and restoring. To train, use denoisers-train.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

app.command()(theory)


@app.command()
def report(
    source: Annotated[Path, Argument(help="A sweep's folder, or a CSV of results.")],
    x: Annotated[str | None, Option(help="The key to plot against, or a CSV's sizes: a,b.")] = None,
    y: Annotated[
        str | None, Option(help="risk, objective, psnr, image_psnr; or a CSV column.")
    ] = None,
) -> None:
    """Write a table, figures, power-law fits and an HTML page."""
    with quick_imports("denoisers.report.writing"):
        from denoisers.report.writing import write_report

    print(write_report(source, x, y))


app.command()(forecast)
app.command()(noise)
app.command()(restore)
app.command()(apply)
app.command()(export)


def main() -> None:
    import_from_working_folder()
    with one_line_errors(lambda name: f"--{name.replace('_', '-')}"):
        try:
            status = app(sys.argv[1:] or ["--help"], prog_name="denoisers", standalone_mode=False)
        except typer.Abort:
            raise KeyboardInterrupt from None
        except Exception as error:
            if not hasattr(error, "format_message"):  # Typer does not export its usage error
                raise
            raise UserError(error.format_message()) from None
    if status:
        raise SystemExit(status)


if __name__ == "__main__":
    main()
