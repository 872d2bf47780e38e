"""`denoisers forecast`: what more data would buy a linear denoiser, checked on the pilot itself."""

from typing import Any

import numpy as np
import torch

from denoisers.analysis.extrapolation import ENDLESS, Pilot, extrapolate
from denoisers.callbacks.prediction import MAX_SAMPLEWISE
from denoisers.data.files import Files
from denoisers.data.source import POOL_SIZE
from denoisers.errors import UserError
from denoisers.layers.moments import Pairs, Sums
from denoisers.layers.ridge import Eigenbasis

FACTORS = (1, 2, 4, 16)
_LEAST_GROUPS, _LEAST_PATCHES, _BACK_TEST_FOLDS = 5, 32, 10
Forecast = dict[str, Any]


def read_pilot(source: Files) -> tuple[Pilot, int, int]:
    """Every file of the source as a pilot; how many patches it has; how many rows are distinct."""
    frames = np.concatenate([source.train_patches.frames, source.test_patches.frames])
    patches = source.patches_of(frames, None)
    distinct = min(len(patches), POOL_SIZE)
    repeats = 1 if source.paired else -(-min(max(8192, 48 * source.n), POOL_SIZE) // distinct)
    y, x = Pairs.join(
        source.blocks_of(
            patches, "pilot", distinct * repeats if distinct == len(patches) else distinct
        )
    )
    groups = np.resize(patches.groups(distinct), len(y))
    if len(np.unique(groups)) < _LEAST_GROUPS or distinct < _LEAST_PATCHES:
        raise UserError(
            f"a forecast takes at least {_LEAST_PATCHES} patches; the pilot has {distinct}"
        )
    if source.n > MAX_SAMPLEWISE:
        raise UserError(f"--patch must give at most {MAX_SAMPLEWISE} values; it gives {source.n}")
    if source.sigma == 0 or not x.var(0).any():
        raise UserError("a forecast needs noise (--sigma above 0), and a pilot that varies")
    return Pilot(y.double().cpu().numpy(), x.double().cpu().numpy(), groups), len(patches), distinct


def _trained_errors(train: Pilot, test: Pilot) -> float:
    """The summed test error of ridge, really trained and tuned."""
    pairs = Pairs(torch.from_numpy(train.y), torch.from_numpy(train.x))
    basis = Eigenbasis.of_sums(Sums([pairs]), centred=True)
    weight = basis.weight(basis.ridge(basis.best_lam()))
    estimate = (torch.from_numpy(test.y) - basis.means.y) @ weight.T + basis.means.x
    return float(np.square(estimate.numpy() - test.x).sum())


def back_test(pilot: Pilot, distinct: int) -> dict[str, float] | None:
    """The gain from a quarter of the pilot to all of it: forecast by the quarter, and measured.

    Measuring needs test pairs, so "all" is nine tenths, with each tenth held out in turn.
    """
    fold, quarters = pilot.folds(_BACK_TEST_FOLDS), pilot.folds(4)
    if len(np.unique(pilot.groups[quarters == 0])) < 2:
        return None
    once = np.arange(len(fold)) < distinct
    errors, sizes = np.zeros(2), []
    for held in np.unique(fold):
        whole = once & (fold != held)
        # Some quarter's worth of whole images, from those that are not held out.
        ranked = np.flatnonzero(whole)[np.argsort((quarters[whole] - held) % 4, kind="stable")]
        quarter = np.isin(np.arange(len(fold)), ranked[: distinct // 4])
        errors += [
            _trained_errors(pilot.part(chosen), pilot.part(fold == held))
            for chosen in (quarter, whole)
        ]
        sizes.append(whole.sum())
    estimate = extrapolate(pilot.part(quarters == 0), np.array([distinct // 4, np.mean(sizes)]))
    forecast, measured = float(estimate.gain[0, 1]), float(10 * np.log10(errors[0] / errors[1]))
    return {"forecast_gain": forecast, "measured_gain": measured, "miss": forecast - measured}


def decibels(mse: float, peak: float) -> float:
    return float(10 * np.log10(peak**2 / mse))


def curve_point(samples: float, mse: Any, peak: float, per_image: float | None) -> dict[str, Any]:
    point = {
        "samples": int(samples),
        **dict(zip(("mse", "low", "high"), map(float, mse), strict=True)),
    }
    return point | {
        "psnr": decibels(mse[0], peak),
        "images": per_image and round(samples / per_image),
    }


def linear_forecast(source: Files, samples: list[int] | None, target: float | None) -> Forecast:
    pilot, now, distinct = read_pilot(source)
    peak, frames = (
        source.peak or 1.0,
        len(source.train_patches.frames) + len(source.test_patches.frames),
    )
    per_image = now / frames if source.layout.cut and len(source.catalogue.entries) > 1 else None
    shown = samples or [now * factor for factor in FACTORS]
    helpers = [now * factor for factor in FACTORS] if target is not None else []
    sizes = np.array([now, *sorted({*shown, *helpers} - {now}), ENDLESS], float)
    estimate = extrapolate(pilot, sizes)
    points = {
        size: curve_point(size, mse, peak, per_image)
        | dict(zip(("gain", "gain_low", "gain_high"), gain.tolist(), strict=True))
        for size, mse, gain in zip(sizes, estimate.mse.T, estimate.gain.T, strict=True)
    }
    forecast = {
        "model": "linear",
        "peak": peak,
        "now": points[now],
        "curve": [points[size] for size in shown],
        "limit": points[ENDLESS] | {"samples": None, "images": None},
        "back_test": back_test(pilot, distinct),
        "note": "This holds for linear denoisers of this patch size; a network may gain more (see --model).",
    }
    if target is not None:
        # Error is close to linear in 1/N, so that is where to interpolate.
        order, wanted = np.argsort(-sizes), peak**2 / 10 ** (target / 10)
        errors = np.maximum.accumulate(estimate.mse[0, order])
        needed = (
            int(np.ceil(1 / np.interp(wanted, errors, 1 / sizes[order]) - 1e-6))
            if wanted > errors[0]
            else None
        )
        forecast["target"] = {
            "psnr": target,
            "samples": needed,
            "images": needed and per_image and int(np.ceil(needed / per_image)),
        }
    return forecast
