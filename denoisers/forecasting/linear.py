"""What more data would buy a linear denoiser, checked on the pilot itself."""

from collections.abc import Sequence

import numpy as np

from denoisers.data.files import Files
from denoisers.data.source import POOL_SIZE
from denoisers.errors import UserError
from denoisers.forecasting.answer import FACTORS, Forecast, curve_point
from denoisers.forecasting.extrapolation import ENDLESS, extrapolate
from denoisers.forecasting.pilot import Pilot, held_out_errors, trained_errors
from denoisers.io.progress import Bar
from denoisers.layers.layout import KINDS
from denoisers.linalg.moments import Pairs
from denoisers.prediction.pool import MAX_FEATURES
from denoisers.restoring.quality import mse_at, psnr
from theory.spectrum import Array

_LEAST_PATCHES, _BACK_TEST_FOLDS = 32, 10
_WORTH_FACTORS = (*FACTORS, 8, 64, 512)  # between which a clean pair's worth is interpolated


def noise_draws(patches: int, width: int) -> int:
    """How many noisy copies of each patch make a pool large enough to stand for the noise."""
    # With few patches their own scatter outweighs that of the noise, so a smaller pool will do.
    rows = np.clip(32 * patches, 12 * width, 48 * width)
    return -(-int(np.clip(rows, 8192, POOL_SIZE)) // patches)


def read_pilot(source: Files) -> tuple[Pilot, int]:
    """Every file of the source as a pilot, and how many patches they hold."""
    patches = source.patches_of(source.all_frames, None)
    distinct = min(len(patches), POOL_SIZE)
    groups = patches.groups(distinct)
    if len(np.unique(groups)) < 2 or distinct < _LEAST_PATCHES:
        raise UserError(
            f"`patch` leaves {distinct} patches in the pilot; a forecast takes {_LEAST_PATCHES}"
        )
    if source.n > MAX_FEATURES:
        raise UserError(f"`patch` must give at most {MAX_FEATURES} values; it gives {source.n}")
    draws = 1 if source.paired else noise_draws(distinct, source.n)
    pairs = Pairs.join(source.blocks_of(patches, "pilot", distinct * draws))
    y, x = (side.cpu().numpy() for side in pairs)
    if source.sigma == 0 or not x.var(0).any():
        raise UserError("a forecast needs noise (`sigma` above 0), and a pilot that varies")
    noisy_x = source.noisy_targets(pairs).x.cpu().numpy() if source.target_sigma else None
    labels = np.tile(groups, draws), np.arange(len(y)) // distinct
    return Pilot(y, x, *labels, noisy_x, source.target_sigma), len(patches)


def back_test(pilot: Pilot) -> dict[str, float] | None:
    """The gain from a quarter of the pilot to all of it: forecast by the quarter, and measured.

    Measuring needs test pairs, so "all" is nearly all: a small part is held out in turn.
    """
    chosen = pilot.folds(4) == 0
    quarter = pilot.part(chosen)
    if len(np.unique(quarter.groups)) < 2:
        return None
    # The quarter cannot be tested on itself, so both are tested on the other three.
    fold = np.where(chosen, -1, pilot.folds(_BACK_TEST_FOLDS))
    quarter_mse = trained_errors(quarter, pilot.part(~chosen)).mean()
    whole_mse = held_out_errors(pilot, fold)[~chosen].mean()
    held_sizes = np.unique(fold[~chosen & (pilot.draws == 0)], return_counts=True)[1]
    estimate = extrapolate(quarter, np.array([quarter.size, pilot.size - held_sizes.mean()]))
    forecast, measured = float(estimate.gain[0, 1]), psnr(whole_mse, 1) - psnr(quarter_mse, 1)
    return {"forecast_gain": forecast, "measured_gain": measured, "miss": forecast - measured}


def _size_for(wanted: float, sizes: Array, mse: Array) -> float | None:
    """The N at which the error falls to `wanted`, if it ever does."""
    # Error is close to linear in 1/N, so that is where to interpolate.
    order = np.argsort(-sizes)
    errors = np.maximum.accumulate(mse[order])
    return float(1 / np.interp(wanted, errors, 1 / sizes[order])) if wanted > errors[0] else None


def _clean_targets(pilot: Pilot, sizes: Array, mse: Array, peak: float) -> dict[str, float | None]:
    """What clean targets give at the first of `sizes`, and the noisy pairs that one is worth."""
    clean = float(extrapolate(pilot.with_clean_targets(), sizes[:1]).mse[0, 0])
    needed = _size_for(clean, sizes, mse)
    return {"psnr": psnr(clean, peak), "worth": needed and needed / float(sizes[0])}


def linear_forecast(
    source: Files, samples: Sequence[int] | None, images: Sequence[int] | None, target: float | None
) -> Forecast:
    (pilot, now), peak = read_pilot(source), source.peak or 1.0
    frames = source.frame_count
    per_image = now / frames if source.layout.cut and len(source.catalogue.entries) > 1 else None
    shown = [*(samples or ()), *(max(round(count * now / frames), 2) for count in images or ())]
    shown = shown or [now * factor for factor in FACTORS]
    factors = _WORTH_FACTORS if source.target_sigma else FACTORS * (target is not None)
    sizes = np.array([now, *sorted({*shown, *(now * f for f in factors)} - {now}), ENDLESS])
    with Bar("forecast", 1, eager=False) as bar:
        estimate = extrapolate(pilot, sizes, lambda done, total: bar.show(done, total=total + 1))
        tested = back_test(pilot)
        bar.show(1, total=1)
    points = {
        size: curve_point(size, mse, peak, per_image)
        | dict(zip(("gain", "gain_low", "gain_high"), gain.tolist(), strict=True))
        for size, mse, gain in zip(sizes, estimate.mse.T, estimate.gain.T, strict=True)
    }
    limit = points[ENDLESS] | {"samples": None, "images": None}
    forecast = Forecast(
        "linear", peak, points[now], [points[size] for size in shown], limit, tested
    )
    forecast.kind = KINDS[source.layout.axes]
    forecast.note = "This holds for linear denoisers of this patch size. For a network, name it."
    if source.target_sigma:
        forecast.clean_targets = _clean_targets(pilot, sizes, estimate.mse[0], peak)
    if target is not None:
        size = _size_for(mse_at(target, peak), sizes, estimate.mse[0])
        needed = size and int(np.ceil(size - 1e-6))
        whole = needed and per_image and int(np.ceil(needed / per_image))
        forecast.target = {"psnr": target, "samples": needed, "images": whole}
    return forecast
