"""`denoisers theory`."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Annotated, Any

from typer import Context, Option

from denoisers.cli.options import Json, value, values
from denoisers.cli.startup import quick_imports
from denoisers.errors import UserError
from denoisers.io.storage import to_json
from denoisers.settings import COUNT, DEVIATION, PENALTY, RATE, SIZE, number, one_of, whole

_TRAINING = ("batch_size", "momentum", "epochs", "schedule", "batches", "redraw_noise")


def theory(
    context: Context,
    alpha: Annotated[str, Option(help="N/n; several may be given, as 0.5,1,2.")] = "2",
    beta: Annotated[str, Option(help="n/d.")] = "4",
    sigma: Annotated[str, Option(help="The noise's deviation.")] = "0.5",
    target_sigma: Annotated[
        str | None, Option(help="Noise on the training targets: what is a clean pair worth?")
    ] = None,
    lam: Annotated[str, Option(help="The penalty, several, or auto.")] = "0",
    lr: Annotated[str, Option(help="Descent's learning rate, or auto.")] = "auto",
    steps: Annotated[
        int | None, Option(help="Give descent's or AMP's risk up to this step.")
    ] = None,
    exponent: Annotated[
        float | None, Option(help="A power-law spectrum, in place of --beta.")
    ] = None,
    n: Annotated[int, Option(help="The dimension, for --exponent and --batch-size.")] = 512,
    batch_size: Annotated[int | None, Option(help="Pairs in a step, of N = alpha·n.")] = None,
    momentum: Annotated[float, Option(help="Heavy-ball momentum, as in torch's SGD.")] = 0.0,
    epochs: Annotated[int, Option(help="Passes over the data.")] = 200,
    schedule: Annotated[str, Option(help="The rate: constant, linear or cosine.")] = "constant",
    batches: Annotated[str, Option(help="With --batch-size: shuffle or independent.")] = "shuffle",
    redraw_noise: Annotated[
        bool, Option("--redraw-noise", help="Draw new noise at every step.")
    ] = False,
    delta: Annotated[str | None, Option(help="n_y/n_x, or several: predict deconvolution.")] = None,
    signal_var: Annotated[float, Option(help="With --delta: the signal's variance.")] = 1.0,
    ar: Annotated[float, Option(help="With --delta: the AR(1) coefficient.")] = 0.0,
    length: Annotated[int, Option(help="With --delta: T.")] = 256,
    as_json: Json = False,
) -> None:
    """Print the predicted risks of a setting.

    With --batch-size, --momentum, --epochs, --schedule or --redraw-noise, it also gives the risk
    after each epoch, the largest stable rate, the best rate and the best epoch to stop.
    """
    given = {name for name in context.params if _was_given(context, name)}
    _refuse_idle_options(given)
    common = {
        "sigma": value("sigma", sigma, DEVIATION),
        "steps": value("steps", steps, whole(1, 10**6)),
    }
    penalties = values("lam", lam, PENALTY)
    with quick_imports("denoisers.cli.theory_table"):
        from denoisers.cli.theory_table import Training, as_text, deconvolution, denoising
        from theory import SCHEDULES, NoPrediction

    predict: Callable[..., list[dict[str, Any]]]
    if delta is None:
        ratios, rate = values("alpha", alpha, number(1e-6, 1e7)), value("lr", lr, RATE)
        training = Training(
            batch_size=value("batch_size", batch_size, COUNT),
            momentum=value("momentum", momentum, number(0, 0.999)),
            epochs=value("epochs", epochs, whole(1, 100_000)),
            schedule=value("schedule", schedule, one_of(*SCHEDULES)),
            shuffled=value("batches", batches, one_of("shuffle", "independent")) == "shuffle",
            fresh_noise=redraw_noise,
        )
        if redraw_noise and not common["sigma"]:
            raise UserError("`redraw_noise` has no effect when `sigma` is 0")
        predict = partial(
            denoising,
            training=training if given.intersection(_TRAINING) else None,
            lr=rate,
            target_sigma=value("target_sigma", target_sigma, DEVIATION),
            beta=value("beta", beta, number(1, 16_384)),
            n=value("n", n, SIZE),
            exponent=value("exponent", exponent, number(0, 10)),
        )
    else:
        ratios = values("delta", delta, number(1e-3, 4096))
        predict = partial(
            deconvolution,
            signal_var=value("signal_var", signal_var, number(1e-12, 1e12)),
            ar=value("ar", ar, number(-0.999, 0.999)),
            length=value("length", length, whole(1, 2**20)),
        )
    try:
        entries = predict(list(product(ratios, penalties)), **common)
    except NoPrediction as reason:
        raise UserError(str(reason)) from None
    for entry in entries if as_json else []:
        entry["unbounded"] = entry["test_risk"] == float("inf")
    columns = {key: [entry[key] for entry in entries] for key in entries[0]}
    print(to_json(entries[0] if len(entries) == 1 else columns) if as_json else as_text(entries))


def _was_given(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name != "DEFAULT"


def _refuse_idle_options(given: set[str]) -> None:
    """An option that the others leave with nothing to do is a mistake, so say which."""
    excluded_by = {
        "delta": ("alpha", "beta", "lr", "exponent", "n", "target_sigma", *_TRAINING),
        "exponent": ("beta",),
    }
    for cause, names in excluded_by.items():
        for name in names:
            if {cause, name} <= given:
                raise UserError(f"`{name}` has no effect with `{cause}`")
    needs = {
        "signal_var": ("delta",),
        "ar": ("delta",),
        "length": ("delta",),
        "n": ("exponent", "batch_size"),
        "batches": ("batch_size",),
    }
    for name, others in needs.items():
        if name in given and given.isdisjoint(others):
            raise UserError(f"`{name}` has no effect without `{'` or `'.join(others)}`")
    for name in _TRAINING:
        if {"steps", name} <= given:
            raise UserError(f"`steps` is for plain descent; with `{name}`, give only `epochs`")
