"""Restoring a picture with a linear model, beside an expert's script."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import expert_apply
import imageio.v3 as iio
import machine
import numpy as np
import torch
from real_data import shipped
from timing import ROOT, against, header, near, process, race, row, sized

import denoisers
from denoisers.io.progress import shown
from denoisers.restoring.files import restore_files

SIGMA = 0.1


def as_kernel(model):
    """What the expert would have saved: the model's response to one pixel, and to none."""
    impulse = torch.zeros(45, 45)
    bias = model(impulse, SIGMA)[22, 22]
    impulse[22, 22] = 1
    return {"kernel": model(impulse, SIGMA)[15:30, 15:30] - bias, "bias": bias}


def compare(folder, model, picture, side):
    tiled = np.pad(picture, (0, side), "wrap")[:side, :side]
    noisy = tiled + np.random.default_rng(0).normal(0, SIGMA, tiled.shape)
    pixels, saved = (255 * noisy.clip(0, 1)).astype(np.uint8), as_kernel(model)
    ours, theirs, source, output = (folder / name for name in ("ours", "theirs", "a.png", "b.png"))
    model.save(ours)
    torch.save(saved, theirs)
    iio.imwrite(source, pixels)

    def on_files(sigma):
        restore_files(denoisers.load(ours), source, output, sigma=sigma, overwrite=True)

    def as_process(sigma):
        words = ["apply", ours, source, "out.png", *([f"--sigma={sigma}"] if sigma else [])]
        process([sys.executable, "-m", "denoisers.cli.commands", *words])

    script = [sys.executable, ROOT / "benchmarks/expert_apply.py", theirs, source, "out.png"]
    cases = {
        "an array": (partial(model, pixels), partial(expert_apply.restore, saved, pixels)),
        "file to file": (on_files, partial(expert_apply.apply, theirs, source, output)),
        "as a new process": (as_process, partial(process, script)),
    }
    gap = model(pixels, SIGMA).astype(int) - expert_apply.restore(saved, pixels)
    for case, (call, peer) in cases.items():
        full, told, best = race(partial(call, None), partial(call, SIGMA), peer)
        limit = (
            near(told, machine.importing("torch"), "importing torch") if call is as_process else ""
        )
        row(
            f"{side}×{side}, {case}",
            full,
            told,
            against(told, best),
            abs(gap[7:-7, 7:-7]).max(),
            limit,
        )


def main():
    pictures = shipped()["photographs"]
    model = denoisers.fit(pictures[1:], SIGMA, model="linear", solver="exact", device="cpu")
    header("picture", "ours", "ours, told σ", "expert's script", "grey levels apart", "limit")
    with tempfile.TemporaryDirectory() as folder, shown(False):
        for side in sized((181, 2048), (32,)):
            compare(Path(folder), model, pictures[0], side)
