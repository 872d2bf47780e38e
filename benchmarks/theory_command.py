"""`denoisers theory` for one value of α and for a hundred."""

import sys
from functools import partial

import numpy as np
from timing import ROOT, header, process, race, row, sized
from worker import invoke

OPTIONS = ["", "--target-sigma 0.5", "--steps 200", "--exponent 1", "--batch-size 32 --epochs 20"]


def main(only=()):
    count = sized(100, 2)
    many = ["--alpha", ",".join(f"{alpha:.4g}" for alpha in np.geomspace(0.1, 20, count))]
    new = [sys.executable, "-m", "denoisers.cli.commands"]
    header("options", f"a new process: 1 α, {count} α", f"a warm one: 1 α, {count} α", "each α")
    for options in OPTIONS:
        if only and not any(text in (options or "none") for text in only):
            continue
        both = [["theory", *options.split(), *alphas] for alphas in ([], many)]
        cold = race(*(partial(process, new + words) for words in both), fewest=1)
        warm = race(*(partial(invoke, ROOT, ["denoisers", *words]) for words in both), fewest=1)
        cells = (f"{a}, {b}: **{b.seconds / a.seconds:.1f}x**" for a, b in (cold, warm))
        each = (warm[1].seconds - warm[0].seconds) / (count - 1)
        row(f"`{options}`" if options else "none", *cells, f"{each * 1000:.1f} ms")
