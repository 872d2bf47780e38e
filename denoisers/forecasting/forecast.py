"""`denoisers.forecast`."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any

import torch
from torch import nn

from denoisers.data.catalogue import Data
from denoisers.errors import UserError
from denoisers.forecasting.answer import Forecast
from denoisers.forecasting.linear import linear_forecast
from denoisers.linalg.device import pick_device
from denoisers.settings import NULL, checks_settings, list_of, number, refuse_unused, whole
from denoisers.training.fit import components, trainer_options
from denoisers.training.presets import matched, named

SIZES, TARGET = list_of(whole(2, 10**11)), number(-200, 200)
COUNTS = list_of(whole(1, 10**9))
FOR_TRAINING = ("test_path", "test_fraction", "alpha", "images")
_FOR_NETWORKS = ("stride", "redraw_noise")  # the linear forecast's patches do not overlap


@checks_settings
def forecast(
    clean: Data = None,
    sigma: Any = None,
    *,
    noisy: Data = None,
    model: str | nn.Module | None = None,
    samples: Annotated[Sequence[int] | None, SIZES | NULL] = None,
    images: Annotated[Sequence[int] | None, COUNTS | NULL] = None,
    steps: Annotated[Sequence[int] | int | None, COUNTS | whole(1, 10**8) | NULL] = None,
    target: Annotated[float | None, TARGET | NULL] = None,
    seed: int = 0,
    device: str | torch.device = "auto",
    announce: bool = False,
    **settings: Any,
) -> Forecast:
    """Says what more data like the pilot would buy; for a network, more steps and width too.

    Args:
        clean: The pilot: arrays, files or folders, as `fit` takes them.
        sigma: The deviation of the noise to add. By default, about a tenth of the data's span.
        noisy: Real noisy partners of `clean`, in place of added noise. Without `clean`, the
            `model` learns from these alone.
        model: A model for a ladder of small trainings, such as "unet". By default the forecast is
            theory's, for the tuned linear denoiser.
        samples: The sizes to forecast, in patches. By default 1, 2, 4 and 16 times the pilot.
        images: The same in images.
        steps: A list of the numbers of steps to forecast. A single number is the model's setting,
            and so the training that counts as now.
        target: A PSNR in dB, for which to find the amount of data and training.
        seed: That of the noise, and of the trainings.
        device: "auto", "cpu" or "cuda".
        announce: Whether to print how the data was read.
        **settings: Keys of the data (`axes`, `patch`, `photons`) and of `model`. With
            `target_sigma` the targets are noisy, and the linear forecast says what that costs.

    Returns:
        A `Forecast`, which prints as a table and has `curve`, `limit` and `plot`.

    Example:
        print(denoisers.forecast(pictures, sigma=25 / 255, target=28))
    """
    require_question(model, clean, steps, settings)
    if model is None:
        refuse_unused({k: settings.get(k) for k in _FOR_NETWORKS}, [None], "on the linear forecast")
        make = named("data", "files", path=clean, sigma=sigma, noisy_path=noisy, **settings)
        source = make(seed=seed, device=pick_device(device))
        source.require_rows()
        if announce:
            print(*source.catalogue.description(), sep="\n", file=sys.stderr)
        return linear_forecast(source, samples, images, target)
    from denoisers.forecasting.networks import Question, network_forecast  # it imports Lightning

    if isinstance(steps, int):  # the model's own setting
        settings, steps = settings | {"steps": steps}, None
    source, network = components(clean, sigma, noisy, None, model, settings)
    name = model if isinstance(model, str) else type(model).__name__
    factories, question = (
        matched(partial(source, seed=seed), network),
        Question(samples, images, steps, target),
    )
    return network_forecast(name, *factories, trainer_options(device), question, announce)


def require_question(model: Any, clean: Data, steps: Any, data: dict[str, Any]) -> None:
    """Refuses what no forecast can use."""
    refuse_unused(
        {key: data.get(key) for key in FOR_TRAINING},
        [None],
        "on a forecast, which takes the whole pilot",
    )
    if model is None and clean is None:
        raise UserError("a forecast from noisy data alone needs a `model`, such as unet")
    if model is None:
        refuse_unused({"steps": steps}, [None], "on the linear forecast; name a `model`")
