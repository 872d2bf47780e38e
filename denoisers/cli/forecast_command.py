"""`denoisers forecast`."""

import sys
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from denoisers.cli.options import (
    Axes,
    Columns,
    Device,
    Json,
    Peak,
    Repeats,
    columns_of,
    value,
    values,
)
from denoisers.cli.startup import quick_imports
from denoisers.errors import UserError
from denoisers.io.storage import atomic, remove_abandoned, to_json
from denoisers.settings import DEVIATION, PEAK, number, whole

_JOURNAL = ".unfinished-forecast.json"


def forecast(
    path: Annotated[Path, Argument(help="The pilot: clean files, or noisy ones alone.")],
    sigma: Annotated[str | None, Option(help="The noise to add, such as 0.1 or 25/255.")] = None,
    target_sigma: Annotated[
        str | None, Option(help="Noise on the targets: what is a clean pair worth?")
    ] = None,
    photons: Annotated[float | None, Option(help="Poisson noise: the count at 1.")] = None,
    noisy: Annotated[Path | None, Option(help="Real noisy partners of the files.")] = None,
    repeats: Repeats = False,
    patch: Annotated[int | None, Option(help="The patch's side.")] = None,
    axes: Axes = None,
    columns: Columns = None,
    peak: Peak = None,
    samples: Annotated[str | None, Option(help="Sizes to forecast, in patches: 500,5000.")] = None,
    images: Annotated[str | None, Option(help="Sizes to forecast, in images: 16,128.")] = None,
    steps: Annotated[
        str | None, Option(help="With --model, steps to forecast: 6000,48000.")
    ] = None,
    target: Annotated[float | None, Option(help="A PSNR in dB: what does it take?")] = None,
    model: Annotated[str | None, Option(help="Forecast this model, such as unet.")] = None,
    settings: Annotated[list[str] | None, Option("--set", help="With --model: key=value.")] = None,
    output: Annotated[Path | None, Option(help="A new folder for the plot and JSON.")] = None,
    seed: int = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Say what more data, longer training or a larger model would buy."""
    adds_noise = sigma is not None or photons is not None
    if (adds_noise and noisy) or not (adds_noise or noisy or model):
        raise UserError(
            "give --sigma, --photons or both; or else --noisy; or for noisy files alone, --model"
        )
    if settings and not model:
        raise UserError("--set needs --model")
    given = {"sigma": value("sigma", sigma, DEVIATION), "photons": photons, "patch": patch}
    given |= {"axes": axes, "columns": columns_of(columns), "peak": value("peak", peak, PEAK)}
    given |= {"target_sigma": value("target_sigma", target_sigma, DEVIATION)}
    data = {key: setting for key, setting in given.items() if setting is not None}
    data |= {"repeats": True} if repeats else {}
    asked: dict[str, Any] = {
        name: values(name, text, whole(1 + (name == "samples"), 10**11)) if text else None
        for name, text in {"samples": samples, "images": images, "steps": steps}.items()
    }
    asked["target"] = value("target", target, number(-200, 200))
    journal = (output or Path("outputs")) / _JOURNAL
    # The JSON is written last, so a stopped forecast may have left its picture.
    if output and any(output.glob("forecast.json" if journal.exists() else "forecast.*")):
        raise UserError(f"--output: {output} already holds a forecast")
    remove_abandoned(journal.parent, [_JOURNAL, "forecast.png", "forecast.json"])
    if model:
        clean, partners = (path, noisy) if adds_noise or noisy else (None, path)
        data |= {"path": clean and str(clean), "noisy_path": partners and str(partners)}
        answer = _by_training(model, settings or [], data, seed, device, asked, journal)
    else:
        with quick_imports("denoisers.forecasting.forecast"):
            from denoisers.forecasting.forecast import forecast as from_theory

        data |= {"noisy": noisy, "seed": seed, "device": device}
        answer = from_theory(path, announce=True, **asked, **data)
    print(to_json(answer.as_dict()) if as_json else answer)
    output = output or Path(f"outputs/{datetime.now():%Y-%m-%d/%H-%M-%S-%f}")
    output.mkdir(parents=True, exist_ok=True)
    with atomic(output / "forecast.json") as figures, atomic(output / "forecast.png") as picture:
        answer.plot().savefig(picture)
        figures.write_text(to_json(answer.as_dict()), encoding="utf-8")
    if model:
        journal.unlink(missing_ok=True)
    print(f"plot and JSON  {output}", file=sys.stderr)


def _by_training(
    model: str,
    overrides: list[str],
    data: dict[str, Any],
    seed: int,
    device: str,
    asked: dict[str, Any],
    journal: Path,
) -> Any:
    """The model is a config of the training command, so that it may be the user's own."""
    with quick_imports("denoisers.forecasting.networks"):
        from denoisers.cli.components import component, trainer_options
        from denoisers.cli.config import composed, spelling
        from denoisers.cli.startup import one_line_errors
        from denoisers.forecasting.forecast import FOR_TRAINING
        from denoisers.forecasting.networks import Question, network_forecast
        from denoisers.linalg.device import pick_device
        from denoisers.training.presets import matched

    for key in (override.lstrip("+").partition("=")[0] for override in overrides):
        fixed = key.removeprefix("data.") in (*data, "samples", *FOR_TRAINING)
        if fixed or not key.startswith(("model.", "data.", "trainer.")):
            raise UserError(f"--set {key} has no effect: the forecast sets that itself")
    fixed_settings = {"data": data, "trainer": {"accelerator": pick_device(device).type}}
    config = composed([f"model={model}", "data=files", *overrides], fixed_settings)
    with one_line_errors(spelling(config)):
        source = partial(component("data", config["data"]), seed=seed)
        factories = matched(source, component("model", config["model"]))
        options, question = trainer_options(config["trainer"]), Question(**asked)
        return network_forecast(model, *factories, options, question, True, journal, [config, seed])
