"""A finished run's figures: its errors beside their predictions, and where they came from."""

import math
import time
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

import denoisers
from denoisers.data.noise import RealPairs
from denoisers.data.source import Source
from denoisers.io.migration import FORMAT
from denoisers.layers.restorer import Restorer
from denoisers.restoring.quality import psnr


def _input_error(source: Source) -> float:
    """Real pairs may differ in gain and offset, which is no error of the input's."""
    y, x = (side.flatten() for side in source.test)
    if isinstance(source.noise, RealPairs):
        y, x = y - y.mean(), x - x.mean()
        y = y * (x @ x / (x @ y)).nan_to_num(1, 1, 1)
    return float((y - x).square().mean())


def risks(model: Any, prediction: Any, epochs: int) -> dict[str, Any]:
    """Of the weights that `model` reports, after so many epochs."""
    source, (measured, facts) = model.source, model.outcome()
    mse, predicted = float(measured.test) / source.n, math.nan
    if prediction.curve is not None:
        at = np.array([epochs if measured.epochs is None else measured.epochs], float)
        predicted = float(prediction.curve(at, [measured.lam])[0])
    named = {"optimal": math.nan, "converged": math.nan, "theory": predicted} | prediction.baselines
    result: dict[str, Any] = {
        "test_risk": float(measured.test) / source.variance,
        "train_risk": float(measured.train) / source.variance,
        **{f"{name}_risk": risk if math.isfinite(risk) else None for name, risk in named.items()},
        "test_mse": mse,
        "theory_method": prediction.method,
        "theory_unbounded": predicted == math.inf,
        "converged_unbounded": named["converged"] == math.inf,
        "theory_objective": prediction.objective,
        "epochs": epochs,
        "steps": epochs,
        "redraw_noise": source.redraw_noise,
    }
    if (peak := source.peak) is not None:
        given = _input_error(source)
        result |= {"psnr": psnr(mse, peak), "input_psnr": psnr(given, peak), "peak": peak}
        if result["theory_risk"]:
            result["theory_psnr"] = psnr(predicted * source.variance / source.n, peak)
    return result | facts | source.facts()


def costs(model: Any, restorer: Restorer, epochs: int) -> dict[str, Any]:
    """The fitted weights or, for a model that holds them as constants, those that it trained."""
    counts = (sum(each.numel() for each in part.parameters()) for part in (restorer, model))
    return {"parameters": next(filter(None, counts), 0), "flops": model.flops(epochs)}


@torch.no_grad()
def on_whole_images(restorer: Restorer, source: Source) -> float | None:
    """The mean of the test images' PSNRs."""
    errors = list[float]()
    for y, x in source.whole_test_images():
        restored = Restorer.forward(restorer, restorer.like_weights(y)).to(y)
        errors += (restored - x).flatten(1).double().square().mean(1).tolist()
    scores = [psnr(error, source.peak or 1.0) for error in errors]
    return sum(scores) / len(scores) if scores else None


@cache
def _versions() -> dict[str, str]:
    others = {name: version(name) for name in ("torch", "lightning", "numpy")}
    return {"denoiser-scaling": denoisers.__version__} | others


def provenance(device: torch.device, started: float) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "versions": _versions(),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "seconds": time.perf_counter() - started,
    }
