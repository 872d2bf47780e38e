"""Deblurring against scikit-image, in parts. docs/deblurring.md holds the figures."""

import subprocess
import sys
import tempfile
from functools import partial
from itertools import cycle, product
from pathlib import Path

import deblurring_data as data
import numpy as np
from deblurring_data import psnr
from timing import against, environment, header, once, race, row, sized
from unet import PEAK_MEMORY, fit, pictures
from unet_data import tissue

import denoisers
from denoisers.io.progress import shown

LEVIN_NOISE, LEVELS = 2.55 / 255, (2 / 255, 50 / 255)
SEED = 31  # of volumes that had no part in choosing any constant


def _means(cases, methods):
    """Each method's mean PSNR, over whole inputs and without a border of a PSF's side."""
    scores = []
    for clean, y, psf in cases:
        inner = tuple(slice(k, -k) for k in psf.shape)
        found = [method(y, psf, clean) for method in methods]
        scores.append([(psnr(x, clean), psnr(x[inner], clean[inner])) for x in found])
    return [f"{whole:.2f} ({inside:.2f})" for whole, inside in np.mean(scores, 0)]


def photographs(scenes, kernels, prior):
    """The noise is measured. The peers are tuned on each picture's clean copy."""
    methods = {
        "input": lambda y, psf, clean: y,
        "Wiener": lambda *case: data.best_wiener(*case)(),
        "Richardson-Lucy": lambda *case: data.best_richardson_lucy(*case)[0](),
        "no model": lambda y, psf, clean: denoisers.deblur(y, psf),
        "U-Net prior": lambda y, psf, clean: prior(y, psf=psf),
    }
    header("blur and noise", *methods)
    for name, psfs, noise in (
        ("the kernels, 2.55/255", kernels, {"sigma": LEVIN_NOISE}),
        ("Gaussian of 1.6 pixels, 200 photons", [data.bell(1.6, 1.6)], {"photons": 200}),
    ):
        rng = np.random.default_rng(0)
        cases = ((*data.observed(x, psf, rng, **noise), psf) for x, psf in product(scenes, psfs))
        row(name, *_means(cases, methods.values()))


def _volumes():
    side = sized(96, 44)
    specimens = {"tissue": tissue(SEED, side), "filaments": data.filaments(SEED, side)}
    optics = {"confocal": (data.bell(2.5, 1.2, 1.2), 100), "wide-field": (data.widefield(), 1000)}
    if side < 64:
        optics = {"confocal": (data.bell(1, 1, 1), 100)}
    for (specimen, scene), (kind, (psf, photons)) in product(specimens.items(), optics.items()):
        clean, y = data.observed(scene, psf, np.random.default_rng(SEED), photons=photons)
        yield f"{specimen}, {kind}, {photons:,} photons", clean, y, psf


def volumes():
    """With no model. Ours includes measuring the noise; the peer's search and border are free."""
    header("volume", "input", "Wiener", "Richardson-Lucy", "ours", "its time", "the peer's")
    for name, clean, y, psf in _volumes():
        peer, count = data.best_richardson_lucy(y, psf, clean)
        ours, theirs = race(partial(denoisers.deblur, y, psf), peer)
        found = (y, data.best_wiener(y, psf, clean)(), theirs.result, ours.result)
        scores = [f"{psnr(each, clean):.2f}" for each in found]
        row(name, *scores, ours, f"{count} iterations, {against(ours, theirs)}")


def large_picture(scenes, kernel):
    """With no model, on a mosaic of the scenes. The peers' searches and border are free."""
    side, tiles = sized(8, 1), cycle(scene[:256, :256] for scene in scenes)
    mosaic = np.block([[next(tiles) for _ in range(side)] for _ in range(side)])
    clean, y = data.observed(mosaic, kernel, np.random.default_rng(0), sigma=LEVIN_NOISE)
    iterate, count = data.best_richardson_lucy(y, kernel, clean)
    ours, *peers = race(
        partial(denoisers.deblur, y, kernel), iterate, data.best_wiener(y, kernel, clean)
    )
    header("picture", "ours", f"Richardson-Lucy, {count} iterations", "Wiener")
    cells = (f"{psnr(peer.result, clean):.2f} dB in {against(ours, peer)}" for peer in peers)
    row("×".join(map(str, y.shape)), f"{psnr(ours.result, clean):.2f} dB in {ours}", *cells)


def _peak(name, scene, psf, size, axes, command):
    y = data.observed(scene, psf, np.random.default_rng(0), photons=200)[1]
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "psf.npy"), psf)
        np.save(Path(folder, "in.npy"), np.pad(y, [(0, n) for n in size - y.shape], "symmetric"))
        words = [*command, "in.npy", "out.npy", "--psf", "psf.npy", "--axes", axes]
        whole = [sys.executable, "-c", PEAK_MEMORY, sys.executable, "-m", "denoisers.cli", *words]
        timing = once(partial(subprocess.check_output, whole, env=environment(), cwd=folder))
    shape = "×".join(map(str, size))
    row(f"{shape}, {name}", timing, f"{int(timing.result) * 1024 / 1e9:.2f} GB")


def picture_memory(scene, kernel, prior):
    with tempfile.TemporaryDirectory() as folder:
        prior.save(folder)
        header("input", "whole command", "peak memory")
        _peak("U-Net prior", scene, kernel, np.full(2, sized(4096, 600)), "HW", ["apply", folder])


def volume_memory():
    size = np.array(sized((256, 512, 512), (48, 48, 48)))
    header("input", "whole command", "peak memory")
    _peak("no model", tissue(20), data.widefield(), size, "ZHW", ["restore"])


def main(photos, test_photos, kernels, prior, only):
    """`kernels` holds .npy files. Unless `prior` is a checkpoint, one is trained on `photos`."""
    scenes = pictures(test_photos)[: sized(None, 1)]
    psfs = [np.load(path) for path in sorted(kernels.glob("*.npy"))][: sized(None, 1)]

    def model():
        return denoisers.load(prior) if prior else fit(photos, LEVELS, steps=sized(None, 20))

    parts = {
        "photographs": lambda: photographs(scenes, psfs, model()),
        "volumes": volumes,
        "large-picture": lambda: large_picture(scenes, psfs[0]),
        "picture-memory": lambda: picture_memory(scenes[-1], psfs[-1], model()),
        "volume-memory": volume_memory,
    }
    with shown(False):
        for name, part in parts.items():
            if not only or any(text in name for text in only):
                part()
