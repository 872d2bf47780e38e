"""U-Net forecasts from small pilots, against really training on more images and for more steps.

    python benchmarks/network_forecasts.py kinds.npz --keep FOLDER

Each array in the file is one kind of data, as 8-bit pictures; forecast_data.py makes such a file.
A pilot takes 10 to 30 minutes of one core. FOLDER keeps each finished training.
"""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial
from multiprocessing import get_context
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import numpy as np
from forecasts import floor_law
from timing import header, row
from unet import fit

from denoisers.forecasting.ladder import HALF, LONG, QUARTER, SHORT, Ladder, Rung
from denoisers.forecasting.networks import Question, network_forecast
from denoisers.linalg.device import pick_device
from denoisers.training.fit import components, trainer_options
from denoisers.training.presets import matched

PILOTS = [(8, 0.1), (16, 0.1), (12, 0.2), (10, 0.05)]  # images, and the noise
TESTS, MORE_IMAGES, MORE_STEPS, TOLERANCE = 32, 16, 8, 0.15
EIGHTH = Rung(0, 8, 0.25)  # a third size, without which the peer has no fit


@dataclass(frozen=True)
class Pilot:
    """A few pictures of one kind, with the others that the truth takes."""

    kind: str
    number: int
    size: int
    sigma: float
    options: argparse.Namespace

    @cached_property
    def pictures(self):
        """Clean and noisy: those for the test, then the pilot, then the rest."""
        clean, rng = np.load(self.options.kinds)[self.kind], np.random.default_rng(self.number)
        clean = np.concatenate([clean[:TESTS], rng.permutation(clean[TESTS:])]) / np.float32(255)
        return clean, clean + self.sigma * rng.standard_normal(clean.shape, np.float32)

    def given(self, images):
        """`fit`'s clean, sigma and noisy."""
        x, y = (list(side[TESTS : TESTS + images]) for side in self.pictures)
        return (None, None, y) if self.options.noisy else (x, self.sigma, None)

    def path(self, name):
        folder = self.options.keep / f"{self.kind}-{self.number}{'-noisy' * self.options.noisy}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{name}.json"

    def kept(self, name, compute):
        if not self.path(name).exists():
            self.path(name).write_text(json.dumps(compute()))
        return json.loads(self.path(name).read_text())

    @property
    def parts(self):
        """The factories of the source and the model, and the Trainer's options."""
        source, model = components(*self.given(self.size), None, "unet", {})
        factories = matched(partial(source, seed=self.number), model)
        return *factories, trainer_options(self.options.device)

    @cached_property
    def ladder(self):
        source, model, options = self.parts
        return Ladder(source(device=pick_device(self.options.device)), model, options)

    def true_psnr(self, more_images, more_steps):
        def train():
            x, sigma, y = self.given(more_images * self.size)
            clean, noisy = (side[:TESTS] for side in self.pictures)
            settings = {"steps": more_steps * self.ladder.steps, "device": self.options.device}
            model = fit(x, sigma, noisy=y, test=x and clean[0], theory=False, **settings)
            restored = np.array([model(each, self.sigma) for each in noisy], float)
            return -10 * np.log10(np.mean((restored - clean) ** 2))

        return self.kept(f"truth-{more_images}-{more_steps}", train)

    def peer_gains(self):
        """floor + a·size^(−b), through the rungs' errors on the half that none of them saw."""
        ladder, weights = self.ladder, self.ladder.sizes * ~self.ladder.seen_by(HALF)
        errors = {rung: each.errors for rung, each in ladder.climb(self.path("ladder")).items()}
        errors[EIGHTH] = self.kept("eighth", lambda: ladder.trained(EIGHTH).errors)

        def gain(rungs, sizes, more):
            unseen = [np.average(errors[rung], weights=weights) for rung in rungs]
            return floor_law(np.array(sizes), np.array(unseen), more)

        by_images, by_steps = (EIGHTH, QUARTER, SHORT), (SHORT, HALF, LONG)
        shares = [np.average(ladder.seen_by(rung), weights=ladder.sizes) for rung in by_images]
        steps = [rung.steps for rung in by_steps]
        return gain(by_images, shares, MORE_IMAGES), gain(by_steps, steps, MORE_STEPS)

    def score(self):
        """For more images and for more steps: the true gain, ours with its ends, and the peer's."""
        forecast = network_forecast("unet", *self.parts, Question(), journal=self.path("ladder"))
        points = {
            (p["images"] / self.size, p["steps"] / self.ladder.steps): p for p in forecast.curve
        }
        found = []
        for more, peer in zip([(MORE_IMAGES, 1), (1, MORE_STEPS)], self.peer_gains(), strict=True):
            ours = [
                points.get(more, {}).get(key, np.nan) for key in ("gain", "gain_low", "gain_high")
            ]
            found.append([self.true_psnr(*more) - self.true_psnr(1, 1), *ours, peer])
        print(self.kind, self.number, np.round(found, 2).tolist(), file=sys.stderr)
        return found


def pilots(options):
    """Each kind begins with another size."""
    return [
        Pilot(kind, number, *PILOTS[(number + at) % len(PILOTS)], options)
        for number in range(options.pilots)
        for at, kind in enumerate(np.load(options.kinds))
    ]


def show(name, results):
    """Pilots that got no forecast are counted, and left out for the peer too."""
    given, cells = [each for each in results if np.isfinite(each[0][1])], []
    for true, gain, low, high, peer in np.reshape(given, (-1, 2, 5)).transpose(1, 2, 0):
        close, held = abs(gain - true) <= TOLERANCE, (low <= true) & (true <= high)
        cells += [f"{true.mean():.2f}", f"{abs(gain - true).mean():.2f}"]
        cells += [f"{abs(peer - true).mean():.2f}", close.sum(), held.sum()]
    row(name, f"{len(given)} of {len(results)}", *cells)


def parser():
    add = (found := argparse.ArgumentParser(description=__doc__.splitlines()[0])).add_argument
    add("kinds", type=Path)
    add("--keep", type=Path, required=True)
    add("--pilots", type=int, default=3, help="of each kind")
    add("--noisy", action="store_true", help="learn from noisy pictures alone")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--jobs", type=int, default=1, help="pilots at a time")
    return found


if __name__ == "__main__":
    every = pilots(options := parser().parse_args())
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        results = list(pool.map(Pilot.score, every))
    columns = "true gain", "our miss", "power law's", f"within {TOLERANCE}", "intervals hold"
    names = (f"{more}: {name}" for more in ("images", "steps") for name in columns)
    header("data", "forecast", *names)
    for kind in np.load(options.kinds):
        show(
            kind, [found for pilot, found in zip(every, results, strict=True) if pilot.kind == kind]
        )
    show("all", results)
