"""U-Net forecasts from small pilots, against really training on more images and for more steps.

    python benchmarks/network_forecasts.py --keep FOLDER [--default] [KIND ...]

The usual kinds did not serve to choose the forecast's constants; `print` did. The kind `folder` is
cut from --pictures. A pilot takes a few minutes of one core. FOLDER keeps each finished training.
"""

import argparse
import json
import sys
from functools import partial
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import imageio.v3 as iio
import numpy as np
import skimage.data
import torch
from forecasts import floor_law
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from timing import MODE, header, once, row
from unet import fit

from denoisers.forecasting.ladder import HALF, LONG, QUARTER, SHORT, Ladder, Rung
from denoisers.forecasting.networks import Question, network_forecast
from denoisers.training.fit import components, trainer_options
from denoisers.training.presets import matched

SMALL = {"steps": 720, "width": 16, "batch_size": 8, "patch": 32}
PILOTS = [(8, 0.1), (16, 0.1), (12, 0.2), (10, 0.05)]  # images, and the noise
TESTS, MORE_IMAGES, MORE_STEPS, TOLERANCE = 64, 16, 8, 0.15
EIGHTH = Rung(0, 8, 0.25)  # a third size, without which the peer has no fit


def tiles(pictures, side):
    corners = lambda size: range(0, size - side + 1, side)  # noqa: E731
    cut = [
        each[top : top + side, left : left + side]
        for each in pictures
        for top in corners(each.shape[0])
        for left in corners(each.shape[1])
    ]
    return np.array(cut, np.float32) / 255


def printed_page(seed, side):
    rng, page = np.random.default_rng(seed), Image.new("L", (side, side), 230)
    family, size = rng.choice(["DejaVu Sans", "DejaVu Serif", "STIXGeneral"]), rng.integers(10, 22)
    font = ImageFont.truetype(font_manager.findfont(family), int(size))
    letters = rng.choice(list("eeettaaoinshrdlucmfwypgb    "), (side // size + 1, side // 4))
    text = "\n".join(map("".join, letters))
    ImageDraw.Draw(page).multiline_text(tuple(-rng.integers(8, size=2)), text, 30, font)
    return np.array(page)


def spectrum(seed, length=2048):
    """Lorentzian lines on a sloping background."""
    rng, place = np.random.default_rng(seed), np.arange(length)
    centres, widths = rng.uniform(0, length, (40, 1)), rng.lognormal(1.2, 0.6, (40, 1))
    lines = rng.exponential(0.4, 40) @ (1 / (1 + ((place - centres) / widths) ** 2))
    return (lines + np.linspace(*rng.random(2), length)).astype(np.float32)


def fibres(seed, side):
    """Bright curves on black, blurred by a lens."""
    rng, canvas = np.random.default_rng(seed), np.zeros((side, side))
    for _ in range(rng.integers(4, 14)):
        heading = rng.uniform(0, 2 * np.pi) + rng.normal(0, 0.04, 4 * side).cumsum()
        path = rng.uniform(0, side, (2, 1)) + np.cumsum([np.sin(heading), np.cos(heading)], 1) / 4
        np.add.at(canvas, tuple(path.astype(int) % side), rng.uniform(30, 110))
    return ndimage.gaussian_filter(canvas, 0.9).clip(0, 255)


def population(kind, pictures, side=64):
    makers = {
        "folder": lambda: tiles(
            (iio.imread(p, mode="L") for p in sorted(pictures.iterdir())), side
        ),
        "fibres": lambda: tiles([fibres(seed, side) for seed in range(320)], side),
        "galaxies": lambda: tiles(np.moveaxis(skimage.data.hubble_deep_field(), 2, 0)[1:2], 48),
        "retina": lambda: tiles([skimage.data.retina()[130:1282, 130:1282, 1]], 64),
        "print": lambda: tiles([printed_page(seed, side) for seed in range(320)], side),
        "spectra": lambda: np.array([spectrum(seed) for seed in range(320)]),
    }
    data = makers[kind]()
    return data[np.random.default_rng(0).permutation(len(data))]


def kept(path, compute):
    if not path.exists():
        path.write_text(json.dumps(compute()))
    return json.loads(path.read_text())


def peer_gains(ladder, outcomes, eighth):
    """floor + a·size^(−b), through the rungs' errors on the half that none of them saw."""
    weights = ladder.sizes * ~ladder.seen_by(HALF)
    error = {rung: np.average(each.errors, weights=weights) for rung, each in outcomes.items()}
    shares = [ladder.sizes[ladder.seen_by(r)].sum() for r in (EIGHTH, QUARTER, SHORT)]
    by_images = [np.average(eighth, weights=weights), error[QUARTER], error[SHORT]]
    by_steps = [error[rung] for rung in (SHORT, HALF, LONG)]
    return (
        floor_law(np.array(shares) / ladder.sizes.sum(), np.array(by_images), MORE_IMAGES),
        floor_law(np.array([1 / 4, 1 / 2, 1]), np.array(by_steps), MORE_STEPS),
    )


def try_pilot(data, number, targets, settings, keep):
    """For more images and for more steps: the true gain, ours with its interval, and the peer's."""
    (count, sigma), rng = PILOTS[number % len(PILOTS)], np.random.default_rng(number)
    test, clean = data[:TESTS], rng.permutation(data[TESTS:])[: MORE_IMAGES * count]
    noisy, noisy_test = (
        x + sigma * rng.standard_normal(x.shape, np.float32) for x in (clean, test)
    )

    def given(images):
        """`fit`'s clean, sigma and noisy."""
        x, y = list(clean[:images]), list(noisy[:images])
        return {"clean": (x, sigma, None), "noisy": (None, None, y)}[targets]

    def psnr(images, steps):
        x, level, y = given(images)
        own = settings | {"steps": steps, "test": x and test[0]}
        model = fit(x, level, noisy=y, theory=False, **own)
        restored = [model(y, sigma) for y in noisy_test]
        return -10 * np.log10(np.mean((np.array(restored, float) - test) ** 2))

    source, model = components(*given(count), None, "unet", settings)
    factories, options = matched(partial(source, seed=number), model), trainer_options("cpu")
    run = once(
        lambda: network_forecast(
            "unet", *factories, options, Question(), journal=keep / "ladder.json"
        )
    )
    forecast, steps = run.result, run.result.now["steps"]
    seconds = kept(keep / "seconds.json", lambda: run.seconds)
    ladder = Ladder(factories[0](device=torch.device("cpu")), factories[1], options)
    eighth = kept(keep / "eighth.json", lambda: ladder.trained(EIGHTH).errors)
    peers = peer_gains(ladder, ladder.climb(keep / "ladder.json"), eighth)
    now = kept(keep / "now.json", lambda: psnr(count, steps))
    points, found = {(p["images"], p["steps"]): p for p in forecast.curve}, []
    for size, peer in zip(
        [(MORE_IMAGES * count, steps), (count, MORE_STEPS * steps)], peers, strict=True
    ):
        true = kept(keep / f"{size}.json", partial(psnr, *size)) - now
        ours = [points.get(size, {}).get(key, np.nan) for key in ("gain", "gain_low", "gain_high")]
        found.append([true, *ours, peer])
    cost = np.nan
    if not settings:
        usual = kept(
            keep / "usual.json", lambda: once(lambda: fit(*given(count)[:2], test=test[0])).seconds
        )
        cost = seconds / usual
    print(
        keep.name,
        np.round(found, 2).tolist(),
        forecast.back_test,
        f"cost {cost:.2f}",
        file=sys.stderr,
    )
    return found


def show(name, results):
    """Pilots that got no forecast are counted, and left out for the peer too."""
    given, cells = [each for each in results if np.isfinite(each[0][1])], []
    for true, gain, low, high, peer in np.reshape(given, (-1, 2, 5)).transpose(1, 2, 0):
        close, held = abs(gain - true) <= TOLERANCE, (low <= true) & (true <= high)
        cells += [f"{true.mean():.2f}", f"{abs(gain - true).mean():.2f}"]
        cells += [f"{abs(peer - true).mean():.2f}", close.sum(), held.sum()]
    row(name, f"{len(given)} of {len(results)}", *cells)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kinds", nargs="*", default=["galaxies", "retina", "fibres", "spectra"])
    parser.add_argument("--pictures", type=Path, help="for the kind `folder`")
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--pilots", type=int, default=3, help="of each kind")
    parser.add_argument("--targets", choices=["clean", "noisy"], default="clean")
    parser.add_argument("--default", action="store_true", help="the default U-Net, not a small one")
    options = parser.parse_args()
    MODE.cpu_time, results = True, {kind: [] for kind in options.kinds}
    for number in range(options.pilots):
        for kind in options.kinds:
            data = population(kind, options.pictures)
            small = SMALL | ({"patch": 256, "batch_size": 20} if data.ndim == 2 else {})
            keep = options.keep / f"{kind}-{options.targets}-{number}{'-default' * options.default}"
            keep.mkdir(parents=True, exist_ok=True)
            settings = {} if options.default else small
            results[kind].append(try_pilot(data, number, options.targets, settings, keep))
    columns = "true gain", "our miss", "power law's", f"within {TOLERANCE}", "intervals hold"
    header(
        "data", "forecast", *(f"{more}: {name}" for more in ("images", "steps") for name in columns)
    )
    for kind, found in results.items():
        show(kind, found)
    show("all", [each for found in results.values() for each in found])
