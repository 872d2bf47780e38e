"""Measures learning from noisy data alone, in parts. docs/noisy-data.md holds the figures.

    python benchmarks/noisy.py noise estimate kinds fmd repeats set12 noise2noise noise2void \
        --train Train400 --test Set12 --fmd FMD

FMD holds raw/FIELD_1.png to raw/FIELD_4.png, and gt/FIELD.png. Time it on a quiet machine.
"""

import argparse
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.insert(1, str(Path(__file__).resolve().parents[1]))

import imageio.v3 as iio
import numpy as np
import skimage.data
import tifffile
import torch
from noise2void import noise2void as train_noise2void
from scipy import ndimage
from timing import MODE, Timing, header, once, row
from unet import SIGMA, fit, noisy_copies, pictures, score

import denoisers
from denoisers.linalg.device import has_bfloat16
from denoisers.report.summary import likely_range
from denoisers.training.restore import restore

PUBLISHED_NOISE2VOID = 27.56  # Kim and Ye (2021), on Set12 at 25/255
RNG = np.random.default_rng(1)


def psnr(found, clean, peak=1.0):
    return float(10 * np.log10(peak**2 / np.mean((np.asarray(found, float) - clean) ** 2)))


def budget(options, seconds):
    return {"steps": options.steps} if options.steps else {"time": seconds}


def noise(options):
    """The measured sigma and gain, as a share of the true ones."""
    cleans = pictures(options.test)
    header("noise", "all files together", "median file", "worst file")

    def show(name, noisy, key, true):
        errors = [getattr(denoisers.estimate_noise(y), key) / true - 1 for y in [noisy, *noisy]]
        figures = errors[0], np.median(errors[1:]), max(errors[1:], key=abs)
        row(name, *(f"{each:+.1%}" for each in figures))

    for level in (10, 15, 25, 50):
        show(f"sigma {level}/255", noisy_copies(cleans, level / 255), "sigma", level / 255)
    for photons in (10, 30, 100):
        noisy = [RNG.poisson(photons * x) / photons for x in cleans]
        show(f"gain 1/{photons}", noisy, "gain", 1 / photons)


def estimate(options):
    """The estimated PSNR beside the true one, on synthetic noise."""
    cleans = pictures(options.test)
    fields = [ndimage.gaussian_filter(RNG.standard_normal(x.shape), 0.7) for x in cleans]
    cases = {
        "Gaussian, 25/255": noisy_copies(cleans, SIGMA),
        "Gaussian, 15/255": noisy_copies(cleans, 15 / 255),
        "Gaussian, 50/255": noisy_copies(cleans, 50 / 255),
        "Poisson, 30 photons": [RNG.poisson(30 * x) / 30 for x in cleans],
        "Gaussian, 25/255, clipped": [y.clip(0, 1) for y in noisy_copies(cleans, SIGMA)],
        "Poisson, 3 photons": [RNG.poisson(3 * x) / 3 for x in cleans],
        "correlation 0.6": [x + SIGMA * n / n.std() for x, n in zip(cleans, fields, strict=True)],
    }
    header("noise", "true PSNR", "estimated", "its range")
    for name, noisy in cases.items():
        result = (model := fit(noisy=noisy, peak=1, **budget(options, 10))).result
        true = np.mean([psnr(model(y), x) for y, x in zip(noisy, cleans, strict=True)])
        row(name, f"{true:.2f}", f"{result['estimated_psnr']:.2f}", likely_range(result))


def kinds(options):
    """Files of four kinds, restored with no option but the time."""
    camera, times = skimage.data.camera() / 255, np.arange(400)
    stack = 100 + 800 * np.stack([camera[at : at + 192, 128:320] for at in range(0, 320, 40)])
    cells = ndimage.gaussian_filter(RNG.standard_normal((32, 96, 96)), 3) > 0
    spectra = np.exp(-(((times - RNG.uniform(0, 400, (6, 100, 1))) / 8) ** 2)).sum(0)
    write_stack = partial(tifffile.imwrite, photometric="minisblack")
    write_volume = partial(tifffile.imwrite, imagej=True, metadata={"axes": "ZYX"})
    write_rows, read_rows = (partial(each, delimiter=",") for each in (np.savetxt, np.loadtxt))
    cases = {
        "stack.tif": (stack, 30, "u2", write_stack, tifffile.imread),
        "colour.png": (skimage.data.astronaut(), 20, "u1", iio.imwrite, iio.imread),
        "volume.tif": (
            ndimage.gaussian_filter(1.0 * cells, 0.7),
            0.2,
            "f4",
            write_volume,
            tifffile.imread,
        ),
        "spectra.csv": (spectra, 0.05, "f4", write_rows, read_rows),
    }
    header("file", "gain in dB", "estimated")
    for name, (clean, sigma, kind, write, read) in cases.items():
        noisy = clean + sigma * RNG.standard_normal(clean.shape)
        noisy = (noisy if kind == "f4" else noisy.round().clip(0, np.iinfo(kind).max)).astype(kind)
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name), noisy)
            done = restore(path, Path(folder, "out"), **budget(options, 8))
            gain = psnr(read(Path(folder, "out", name)), clean) - psnr(noisy, clean)
        row(name, f"{gain:.2f}", f"{next(iter(done.model.result['estimated_gains'].values())):.2f}")


def fmd(options, repeats=False):
    """Real noise, from the first frame of each field; the references are only scored against."""
    fields = sorted(path.stem for path in (options.fmd / "gt").iterdir())
    paths = sorted((options.fmd / "raw").glob("*.png" if repeats else "*_1.png"))
    model = fit(noisy=paths, repeats=repeats, **budget(options, 60))
    header("field", "input", "restored", "against the reference at the frame's brightness")
    scores = []
    for field in fields:
        y, x = (
            iio.imread(options.fmd / each) for each in (f"raw/{field}_1.png", f"gt/{field}.png")
        )
        # Lamps flicker and dyes bleach, and no denoiser could know by how much.
        matched, restored = np.polyval(np.polyfit(x.ravel(), y.ravel(), 1), x), model(y)
        scores.append((psnr(y, x, 255), psnr(restored, x, 255), psnr(restored, matched, 255)))
        row(field, *(f"{each:.2f}" for each in scores[-1]))
    row("mean", *(f"{each:.2f}" for each in np.mean(scores, 0)))
    row("estimated", *(f"{model.result[f'estimated_{k}']:.2f}" for k in ("input_psnr", "psnr")))


def repeats(options):
    """The same from all four frames, scoring the first."""
    fmd(options, repeats=True)


def bm3d(options):
    """Anscombe and BM3D on the first frames, told the noise by the reference. Install `bm3d`."""
    import bm3d

    header("field", "BM3D")
    for path in sorted((options.fmd / "gt").iterdir()):
        x, y = (iio.imread(each) / 255 for each in (path, options.fmd / f"raw/{path.stem}_1.png"))
        gain, offset = np.polyfit(x.ravel(), np.square(y - x).ravel(), 1)
        gain = max(gain, 1e-6)
        root = 2 * np.sqrt(np.maximum(gain * y + offset + 3 / 8 * gain**2, 0)) / gain
        found = ((gain * bm3d.bm3d(root - root.min(), 1.0) + gain * root.min()) / 2) ** 2
        row(path.stem, f"{psnr(((found - offset - gain**2 / 8) / gain).clip(0, 1), x):.2f}")


def set12(options):
    """From noisy training pictures alone, with the noise measured."""
    noisy = [x + SIGMA * RNG.standard_normal(x.shape, np.float32) for x in pictures(options.train)]
    run = once(lambda: fit(noisy=noisy, **budget(options, None)))
    header("loss", "time", "PSNR")
    row("sure", run, f"{score(run.result, pictures(options.test), SIGMA):.2f}")


def noise2noise(options):
    """Noisy targets beside clean ones, for the same number of steps."""
    cleans, steps = pictures(options.train), options.steps or 3000
    copies = [x + SIGMA * RNG.standard_normal(x.shape, np.float32) for x in cleans for _ in "ab"]
    runs = {
        "clean targets": partial(fit, cleans, SIGMA, theory=False),
        "two noisy copies": partial(fit, noisy=copies, repeats=True),
    }
    header("targets", "steps", "PSNR")
    for name, run in runs.items():
        row(name, steps, f"{score(run(steps=steps), pictures(options.test), SIGMA):.2f}")


def careamics(python, noisy, tests, steps):
    """Its training time, and a function that gives its restored test pictures in turn."""
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "train.npy"), noisy)
        np.savez(Path(folder, "test.npz"), *noisy_copies(tests, SIGMA))
        command = [python, Path(__file__).with_name("careamics_peer.py"), folder, str(steps)]
        seconds = float(subprocess.check_output(command, stderr=subprocess.DEVNULL).split()[-1])
        restored = iter(list(np.load(Path(folder, "restored.npz")).values()))
    return Timing(seconds, lambda y: next(restored))


def noise2void(options):
    """Noise2Void, and ours in a tenth of its time, on the same noisy pictures."""
    noisy = [x + SIGMA * RNG.standard_normal(x.shape, np.float32) for x in pictures(options.train)]
    tests, bfloat16 = pictures(options.test), has_bfloat16(torch.device("cpu"))
    fit(noisy=noisy[:4], steps=1)  # imports are no part of either time
    if options.careamics:
        name, peer = "CAREamics", careamics(options.careamics, noisy, tests, options.peer_steps)
    else:
        name, peer = "plain", once(lambda: train_noise2void(noisy, options.peer_steps, bfloat16))
    # Measuring the noise and estimating the error count against our tenth.
    left = peer.seconds / 10 - once(lambda: fit(noisy=noisy, time=0.01)).seconds
    ours = once(lambda: fit(noisy=noisy, time=max(0.9 * left, 0.5)))
    header("method", "time", "PSNR")
    row("Noise2Void, published", "", PUBLISHED_NOISE2VOID)
    row(f"{name}, {options.peer_steps} steps", peer, f"{score(peer.result, tests, SIGMA):.2f}")
    row("ours", ours, f"{score(ours.result, tests, SIGMA):.2f}")


PARTS = {
    part.__name__: part
    for part in (noise, estimate, kinds, fmd, repeats, bm3d, set12, noise2noise, noise2void)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="+", choices=PARTS)
    for name in ("train", "test", "fmd"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--steps", type=int, help="in place of each part's time limit")
    parser.add_argument("--peer-steps", type=int, default=1200)
    parser.add_argument("--careamics", help="a Python that has it, in place of the plain peer")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()
    MODE.cpu_time = arguments.cpu_time
    for chosen in arguments.parts:
        PARTS[chosen](arguments)
