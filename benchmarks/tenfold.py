"""Every command at a usual size and at ten times that; and the limits, under a memory cap."""

import re
import tempfile
from functools import cache
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from footprint import footprint
from real_data import crops, shipped
from timing import Timing, header, row, sized

import denoisers
from denoisers.io.progress import shown

ROOM = 2**30
TRAIN, APPLY = "denoisers-train", "denoisers apply"
# What grows, the command, and its usual size. A word in capitals is an input of that size.
GROWING = [
    ("train: N", f"{TRAIN} data.samples=SIZE", 1024),
    ("train: epochs", f"{TRAIN} trainer.max_epochs=SIZE", 200),
    ("train: N in batches", f"{TRAIN} data.n=128 data.samples=SIZE model.batch_size=32", 1024),
    ("train: `mlp`'s steps", f"{TRAIN} model=mlp data=sparse model.steps=SIZE", 400),
    ("train: files", f"{TRAIN} data=files data.path=CLEAN data.sigma=0.1", 40),
    ("sweep: points", f"{TRAIN} -m data.n=64 model.solver=exact seed=range(SIZE)", 10),
    ("theory: steps", "denoisers theory --steps SIZE --json", 10_000),
    ("report: rows", "denoisers report RESULTS", 440),
    ("apply: files", f"{APPLY} LINEAR(8) NOISY out", 40),
    ("apply: pixels", f"{APPLY} UNET(16) PICTURE out.png", 10**6),
    ("apply: rows of a CSV", f"{APPLY} SIGNAL(8) TABLE out.csv", 30_000),
    ("restore: files", "denoisers restore NOISY out --steps 10", 12),
    ("noise: files", "denoisers noise NOISY", 40),
    ("noise: pixels", "denoisers noise PICTURE", 10**6),
    ("forecast: files", "denoisers forecast CLEAN --sigma 0.1", 40),
    ("export: weights", "denoisers export WEIGHTS out.onnx", 50_000),
]
EXACT, FILES = f"{TRAIN} model.solver=exact", "data=files data.sigma=0.1 data.path"
# A case, its command, and whether it must run. The others must be refused.
CAPPED = [
    ("n = 3000, exact", f"{EXACT} data.n=3000", True),
    ("n = 2500, descent", f"{TRAIN} data.n=2500 trainer.max_epochs=3", True),
    ("n = 4500", f"{TRAIN} data.n=4500", False),
    ("n = 16,385", f"{TRAIN} data.n=16385", False),
    ("width 16,384", f"{TRAIN} model=random_features model.width=16384", False),
    ("N = 10⁷, spectral", f"{EXACT} data.n=32 data.samples=10000000", True),
    ("N = 10⁷, in batches", f"{TRAIN} data.n=32 data.samples=10000000 model.batch_size=32", False),
    ("N = 10⁹ + 1", f"{EXACT} data.samples=1000000001", False),
    ("10⁶ + 1 epochs", f"{TRAIN} trainer.max_epochs=1000001", False),
    ("over 2²³ patches", f"{EXACT} {FILES}=PICTURE(12000000) data.patch=2 data.stride=1", True),
    ("5000×5000", f"{APPLY} LINEAR(8) PICTURE(25000000) out.png", True),
    ("13,000×13,000", f"{APPLY} LINEAR(8) BLANK(13000) out.png", False),
    ("over 2²⁹ pixels", f"{APPLY} LINEAR(8) BLANK(23200) out.png", False),
    ("a CSV of 100 MB", f"{APPLY} SIGNAL(8) ZEROS(100) out.csv", False),
    ("a CSV over 512 MB", f"{APPLY} SIGNAL(8) ZEROS(540) out.csv", False),
    ("the longest signals", f"{TRAIN} model=deconv data.ny=4096 data.length=1048576", False),
    (
        "a PSF of 257×257",
        f"{TRAIN} model=deconv {FILES}=CLEAN(40) data.kernel=PICTURE(66049)",
        False,
    ),
    ("a forecast at 65×65", "denoisers forecast CLEAN(40) --sigma 0.1 --patch 65", False),
]


@cache
def photographs():
    return shipped()["photographs"]


def as_bytes(clean, sigma):
    noise = np.random.default_rng(0).standard_normal(clean.shape, np.float32)
    return (255 * (clean + sigma * noise).clip(0, 1)).astype(np.uint8)


def write_folder(path, count, sigma):
    path.mkdir()
    for index, picture in enumerate(as_bytes(crops(photographs(), (180, 180), count), sigma)):
        iio.imwrite(path / f"{index}.png", picture, compress_level=1)


def write_picture(path, pixels):
    side = round(pixels**0.5)
    tiled = np.pad(photographs()[0].astype(np.float32), (0, side), "symmetric")[:side, :side]
    iio.imwrite(path, as_bytes(tiled, 0.1), compress_level=1)


def write_results(path, rows):
    index = np.arange(rows)
    samples, scatter = 2 ** (3 + index % 11), np.random.default_rng(0).normal(1, 0.02, rows)
    table = np.column_stack([index // 11 % 4, index // 44, samples, 0.1 + scatter / samples**0.5])
    np.savetxt(path, table, "m%d,%d,%d,%g", header="model,seed,samples,mse", comments="")


def signals(length):
    return np.sin(np.arange(length)[:, None] / [9, 20]) / 2


def write_table(path, rows):
    noisy = signals(rows) + np.random.default_rng(0).normal(0, 0.1, (rows, 2))
    table = np.column_stack([np.arange(rows) / 100, noisy])
    np.savetxt(path, table, "%.5f", ",", header="time,left,right", comments="")


def write_model(path, clean=None, **settings):
    data = photographs()[:2] if clean is None else clean
    with shown(False):
        denoisers.fit(data, 0.1, theory=False, device="cpu", **settings).save(path)


LINEAR = {"model": "linear", "solver": "exact"}
# Each input's extension, and what writes it at a size.
INPUTS = {
    "CLEAN": ("", lambda path, size: write_folder(path, size, 0)),
    "NOISY": ("", lambda path, size: write_folder(path, size, 0.1)),
    "PICTURE": (".png", write_picture),
    "BLANK": (".png", lambda path, side: iio.imwrite(path, np.zeros((side, side), bool))),
    "RESULTS": (".csv", write_results),
    "TABLE": (".csv", write_table),
    "ZEROS": (".csv", lambda path, size: path.write_bytes(b"0.25,0.75\n" * 10**5 * size)),
    "LINEAR": (".ckpt", lambda path, size: write_model(path, patch=size, **LINEAR)),
    "SIGNAL": (".ckpt", lambda p, size: write_model(p, signals(900)[:, 0], patch=size, **LINEAR)),
    "UNET": (".ckpt", lambda path, size: write_model(path, width=size, depth=1, steps=2)),
    "WEIGHTS": (".ckpt", lambda p, size: write_model(p, width=round((size / 200) ** 0.5), steps=2)),
}


def filled_in(command, folder, size=None):
    """The command with its `size`, and the paths of its inputs, which are written as needed."""

    def path_of(found):
        (extension, write), own_size = INPUTS[found[1]], int(found[2] or size)
        if not (path := Path(folder, f"{found[1].lower()}{own_size}{extension}")).exists():
            write(path, own_size)
        return str(path)

    return re.sub(rf"({'|'.join(INPUTS)})(?:\((\d+)\))?", path_of, command).replace(
        "SIZE", str(size)
    )


def chosen(cases, only):
    return [case for case in cases if not only or any(text in case[0] for text in only)]


def main(only=()):
    header("what grows", "from", "time", "memory beyond the imports'")
    with tempfile.TemporaryDirectory() as folder:
        for case, command, usual in chosen(GROWING, only)[: sized(None, 1)]:
            small, large = (footprint(filled_in(command, folder, k * usual)) for k in (1, 10))
            if error := small.error or large.error:
                raise RuntimeError(f"{case}: {error}")
            time = f"{Timing(small.seconds)} to {Timing(large.seconds)}"
            memory = f"{small.megabytes:,.0f} to {large.megabytes:,.0f} MB"
            growth = large.seconds / small.seconds, large.megabytes / small.megabytes
            row(
                case,
                f"{usual:,}",
                f"{time}, **{growth[0]:.1f}x**",
                f"{memory}, **{growth[1]:.1f}x**",
            )


def limits(only=()):
    header(f"with {ROOM / 1e9:.1f} GB beyond the imports'", "time", "memory", "outcome")
    with tempfile.TemporaryDirectory() as folder:
        for case, command, must_run in chosen(CAPPED, only)[sized(0, -1) :]:
            seconds, megabytes, error = footprint(filled_in(command, folder), ROOM)
            outcome = (error or "it runs").replace(f"{folder}/", "").removeprefix("error: ")
            failed = bool(error) == must_run or bool(re.search("out of memory|DIED", outcome))
            row(case, Timing(seconds), f"{megabytes:,.0f} MB", "WRONG: " * failed + outcome)
