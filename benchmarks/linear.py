"""The main job against plain Lightning and scikit-learn; theory's speed; start-up."""

import sys

import numpy as np
import ours
import plain
from sklearn.linear_model import RidgeCV
from timing import CLI, ROOT, TRAIN, process, row, timed

import theory


def descent(device):
    for alpha in (2, 8):
        setting = f"data.n=1024 data.alpha={alpha} model.lr=0.1"
        seconds, result = timed(ours.fitter(setting, device), 4)
        data = ours.source("subspace", device, n=1024, alpha=alpha)
        y, x = data.pairs("train", data.samples)
        risk = plain.subspace_risk(data.covariance.basis.float(), 0.5)
        theirs, curve = timed(lambda: plain.descend(y, x, risk, 0.1, 200), 1 + (device != "cpu"))
        row(
            f"fit, n=1024, α={alpha}",
            seconds,
            "plain Lightning",
            theirs,
            f"final risks differ by {abs(curve[-1] - result['test_risk']):.0e}",
        )
    seconds, _ = process([*TRAIN, *setting.split(), f"trainer.accelerator={device}"], 3)
    theirs, _ = process(
        [sys.executable, ROOT / "benchmarks/plain.py", "alpha=8", f"device={device}"]
    )
    row("whole process, α=8", seconds, "plain Lightning", theirs)


def tuned_ridge(device):
    seconds, result = timed(ours.fitter("data.n=1024 model.solver=exact model.lam=auto", device), 4)
    data = ours.source("subspace", device, n=1024)
    y, x = (side.double().cpu().numpy() for side in data.pairs("train", 2048))
    theirs, model = timed(
        lambda: RidgeCV(2048 * np.geomspace(1e-4, 10, 30), fit_intercept=False).fit(y, x), 2
    )
    risk = (
        float(data.covariance.error(data.covariance.basis.new_tensor(model.coef_))) / data.variance
    )
    row(
        "exact, lam=auto, n=1024, N=2048",
        seconds,
        "RidgeCV, 30 penalties",
        theirs,
        f"risk {result['test_risk']:.4f} against {risk:.4f}",
    )


def main(device):
    descent(device)
    tuned_ridge(device)
    spectrum = theory.Spectrum.of_subspace(4, 0.5)
    row(
        "theory, 10,000 steps",
        timed(lambda: theory.DescentCurve(spectrum, 2, 0, 0.1, 10_000)(np.arange(10_001)))[0],
    )
    seconds, gigabytes = process(
        [*TRAIN, "data.n=256", "data.samples=1000000", f"trainer.accelerator={device}"]
    )
    row("whole process, n=256, N=1,000,000", seconds, note=f"{gigabytes:.2f} GB")
    imports = {
        name: process([sys.executable, "-c", f"import {name}"], 3)[0]
        for name in ("lightning", "torch")
    }
    row(
        "the default run",
        process([*TRAIN, f"trainer.accelerator={device}"], 3)[0],
        "import lightning",
        imports["lightning"],
    )
    refused = f"import subprocess; subprocess.run({[*TRAIN, 'data.alpha=-1']!r})"
    for name, command in [
        ("train.py --help", [*TRAIN, "--help"]),
        ("a config error", [sys.executable, "-c", refused]),
        ("denoisers theory", [*CLI, "theory"]),
    ]:
        row(name, process(command, 3)[0], "import torch", imports["torch"])
