"""A sweep and `learning_curve`, beside two peers each."""

import sys
from functools import partial

import expert
import machine
import numpy as np
from sklearn.linear_model import Ridge, RidgeCV
from timing import ROOT, near, peers_header, peers_row, process, race, sized

import denoisers
from denoisers.models.flops import of_least_squares

SWEEP = [sys.executable, ROOT / "train.py", "-m"]


def compare(case, limit, *calls):
    """`calls` are ours, ours with no prediction, and the two peers."""
    timings = race(*calls)
    risks = (f"{each.result:.3f}" for each in timings[1:] if each.result is not None)
    peers_row(case, *timings, ", ".join(risks), near(timings[1], *limit))


def whole_sweep(device):
    n, sizes, seeds = sized((256, "128,512,2048", 3), (16, "32,64", 1))
    ours = f"data.n={n} data.samples={sizes} model.lr=0.1 trainer.accelerator={device}"
    theirs, repeated = f"n={n} samples={sizes} device={device}", f"seed=range({seeds})"
    commands = (
        [*SWEEP, *ours.split(), repeated],
        [*SWEEP, *ours.split(), repeated, "theory=false", "checkpoint=false"],
        [sys.executable, ROOT / "benchmarks/plain.py", "-m", *theirs.split(), repeated],
        [sys.executable, ROOT / "benchmarks/expert.py", n, sizes, seeds, device],
    )
    case = f"a sweep of {seeds * len(sizes.split(','))} points, n={n}, as a new process"
    limit = machine.importing("lightning, hydra"), "importing Lightning and Hydra"
    compare(case, limit, *(partial(process, command) for command in commands))


def by_scikit_learn(y, x, sizes, lam):
    for size in sizes:
        tuned = RidgeCV(size * np.geomspace(1e-4, 10, 10), fit_intercept=False)
        model = tuned if lam == "auto" else Ridge(lam * size, fit_intercept=False)
        yield y.new_tensor(model.fit(y[:size].cpu().numpy(), x[:size].cpu().numpy()).coef_)


def by_growing_gram(y, x, sizes, lam):
    gram = cross = energy = 0
    for start, size in zip([0, *sizes], sizes, strict=False):
        inputs, targets = y[start:size], x[start:size]
        gram, cross = gram + inputs.T @ inputs, cross + inputs.T @ targets
        energy = energy + targets.square().sum()
        if lam == "auto":
            yield expert.tuned_ridge(gram, cross, energy, size)
        else:
            yield expert.ridge(gram, cross, lam * size)


def learning_curves(device, lam):
    n, seeds = sized((256, 2), (16, 1))
    sizes = np.geomspace(n / 8, 32 * n, 20).round().astype(int).tolist()

    def ours(theory):
        settings = {"n": n, "lam": lam, "device": device, "theory": theory}
        return denoisers.learning_curve(sizes, seeds, **settings).test_risk.mean()

    def peer(fits):
        risks = []
        for seed in range(seeds):
            y, x, risk = expert.subspace(n, sizes[-1], device, seed)
            risks += [risk(w.float()) for w in fits(y.double(), x.double(), sizes, lam)]
        return np.mean(risks)

    case = f"`learning_curve`, {seeds * len(sizes)} points, n={n}, λ={lam}"
    summing = machine.arithmetic(of_least_squares(sizes[-1], n, n // 4), device)
    solving = machine.arithmetic(of_least_squares(0, n, n // 4), device)
    solving += machine.eigenbasis(n, device) if lam == "auto" else 0
    least = seeds * (summing + solving * sum(size > n for size in sizes))
    peers = (partial(peer, fits) for fits in (by_scikit_learn, by_growing_gram))
    compare(case, [least], partial(ours, True), partial(ours, False), *peers)


def main(device, only=()):
    peers_header()
    if not only or "sweep" in only:
        whole_sweep(device)
    for lam in (0.05, "auto") if not only or "learning_curve" in only else ():
        learning_curves(device, lam)
