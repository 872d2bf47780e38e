"""Sweeps and `learning_curve` against plain Hydra, scikit-learn and stepping; and being killed."""

import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import Ridge, RidgeCV
from timing import ROOT, TRAIN, process, row, timed

import denoisers

EMPTY = "import hydra; hydra.main(None, version_base='1.3')(lambda config: None)()"


def against_hydra(device):
    ours = ["-m", "data.n=1024", "model.lr=0.1", "data.alpha=0.5,1,2,4", "seed=range(6)"]
    theirs = [
        sys.executable,
        ROOT / "benchmarks/plain.py",
        "-m",
        "alpha=0.5,1,2,4",
        "seed=range(6)",
        f"device={device}",
    ]
    row(
        "24 points, n=1024, 200 epochs",
        process([*TRAIN, *ours, f"trainer.accelerator={device}"])[0],
        "plain Hydra and Lightning",
        process(theirs)[0],
    )


def tiny_points(device):
    tiny = [*TRAIN, "-m", "data.n=16", "trainer.max_epochs=3", f"trainer.accelerator={device}"]
    (few, small), (many, large) = (process([*tiny, f"seed=range({count})"]) for count in (20, 500))
    short, long = (
        process([sys.executable, "-c", EMPTY, "-m", f"+seed=range({count})"])[0]
        for count in (20, 220)
    )
    row(
        "a tiny point",
        (many - few) / 480,
        "an empty Hydra job",
        (long - short) / 200,
        f"{small:.2f} GB at 20 points, {large:.2f} GB at 500",
    )


def scikit_learn_loop(make, sizes, n=256):
    risks = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        basis = np.linalg.qr(rng.standard_normal((n, n // 4)))[0]
        x = rng.standard_normal((sizes[-1], n // 4)) @ basis.T
        y = x + 0.5 * rng.standard_normal(x.shape)
        for size in sizes:
            w = make(size).fit(y[:size], x[:size]).coef_
            risks.append((((w @ basis - basis) ** 2).sum() + 0.25 * (w**2).sum()) / (n // 4))
    return np.mean(risks)


def curves(device):
    sizes = np.geomspace(32, 16384, 20).round().astype(int).tolist()
    peers = {
        0.05: lambda size: Ridge(0.05 * size, fit_intercept=False),
        "auto": lambda size: RidgeCV(size * np.geomspace(1e-4, 10, 10), fit_intercept=False),
    }
    for lam, make in peers.items():
        seconds, curve = timed(
            lambda: denoisers.learning_curve(sizes, 5, n=256, lam=lam, device=device)
        )
        theirs, risk = timed(lambda: scikit_learn_loop(make, sizes), 2)
        row(
            f"learning_curve, 100 points, lam={lam}",
            seconds,
            "scikit-learn loop",
            theirs,
            f"mean risk {curve.test_risk.mean():.3f} against {risk:.3f}",
        )

    sizes, settings = (
        [2**k for k in range(15)],
        {"n": 1000, "d": 10, "sigma": 0.05, "device": device},
    )
    seconds, _ = timed(
        lambda: denoisers.learning_curve(sizes, 5, ["pca", "ridge", "oracle_stop"], **settings), 1
    )
    stepping, w, basis = (
        0,
        torch.zeros(1000, 1000, device=device),
        torch.randn(1000, 10, device=device),
    )
    for size in sizes:
        y = torch.randn(1000, size, device=device)
        step = timed(lambda: ((w - 1e-3 * (w @ y - y) @ y.T) @ basis).square().sum(), 4)[0]
        stepping += step * 5000 * 5
    row("Klug and Heckel, n=1000", seconds, "5000 steps a point, scaled", stepping)


def killed(device):
    points = [
        *TRAIN,
        "-m",
        "data.n=256",
        "data.alpha=0.5,1,2,4,8",
        "seed=range(24)",
        f"trainer.accelerator={device}",
    ]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(20):
            finished = len(list(Path(folder).glob("killed/*/result.json")))
            sweep = subprocess.Popen([*points, "hydra.sweep.dir=killed"], cwd=folder, **quiet)
            while (
                sweep.poll() is None
                and len(list(Path(folder).glob("killed/*/result.json"))) == finished
            ):
                time.sleep(0.02)
            time.sleep(random.uniform(0, 0.8))
            assert sweep.poll() is None, "the sweep ended before it could be killed"
            sweep.kill()
            sweep.wait()
        for name in ("killed", "whole"):
            subprocess.run([*points, f"hydra.sweep.dir={name}"], cwd=folder, check=True, **quiet)
        tables = {
            Path(folder, name, "report/results.csv").read_text() for name in ("killed", "whole")
        }
    print(f"killed 20 times: the table is {'the same' if len(tables) == 1 else 'DIFFERENT'}")


def main(device):
    against_hydra(device)
    tiny_points(device)
    curves(device)
