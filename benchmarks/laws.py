"""How often the report's intervals hold the truth, and how near its best split is to theory's."""

from contextlib import suppress
from functools import partial
from itertools import product

import numpy as np
import torch
from scipy.interpolate import CubicSpline
from timing import header, row, sized

import denoisers
import theory
from denoisers.models import flops
from denoisers.report import budgets
from denoisers.report.fits import NoFitError, fit_power_law
from denoisers.report.joint_law import fit_joint_law
from denoisers.training.options import TrainerOptions
from denoisers.training.presets import named, preset
from denoisers.training.run import train

# The grid (None is 40 scattered runs), seeds, outliers, and the kind of noise.
DESIGNS = [
    ((4, 4), 1, 0, "even"),
    ((4, 5), 1, 1, "even"),
    ((6, 6), 1, 2, "falling"),
    (None, 1, 2, "even"),
    ((4, 5), 2, 1, "shared"),
    ((5, 5), 3, 2, "shared"),
    ((4, 4), 5, 0, "falling"),
]


def joint_hits(rng, grid, seeds, outliers, kind):
    """Whether the intervals hold the floor and each exponent of one random law."""
    exponents, floor = rng.uniform(0.25, 1, 2), rng.uniform(0.2, 1.5)
    sizes = np.exp(rng.uniform(0, 5, (40, 2)))
    if grid:
        sizes = np.array(list(product(*map(np.geomspace, (1, 1), (64, 256), grid))))
    noise = rng.standard_normal((seeds, len(sizes)))
    if kind == "falling":
        noise *= (sizes[:, 1] / 16) ** -0.25
    if kind == "shared":  # a test set shifts a whole seed, and nested training sets tilt it
        noise += rng.standard_normal((seeds, 2)) @ sizes[:, 1] ** [[0], [-0.5]]
    law = floor + sizes**-exponents @ rng.uniform(0.7, 2, 2)
    errors = (law * np.exp(rng.choice([0.002, 0.005, 0.015]) * noise)).ravel()
    errors[rng.choice(len(errors), outliers, replace=False)] *= rng.uniform(1.2, 2, outliers)
    fit = fit_joint_law(np.tile(sizes, (seeds, 1)), errors, np.repeat(range(seeds), len(sizes)))
    pairs = zip([fit.floor, *fit.exponents], [floor, *exponents], strict=True)
    return [low < truth < high for (_, low, high), truth in pairs]


def joint_coverage():
    header("runs", "seeds", "outliers", "noise", "floor", "a", "b", "refused")
    rng, trials = np.random.default_rng(0), sized(300, 3)
    for grid, *design in DESIGNS:
        hits = []
        for _ in range(trials):
            with suppress(NoFitError):
                hits.append(joint_hits(rng, grid, *design))
        shares = (f"{share:.0%}" for share in np.mean(hits, 0))
        runs = "{}×{}".format(*grid) if grid else "40, scattered"
        row(runs, *design, *shares, f"{trials - len(hits)} of {trials}")


def ridgeless():
    header("ridgeless risk, 5 seeds", "floor", "intervals that hold 1", "median width")
    ratios, sweeps = np.array([2, 3, 4, 8, 16, 32]), sized(30, 1)
    for data, settings in [("subspace", {"beta": 2, "sigma": 1}), ("power_law", {"sigma": 0.2})]:
        curve = denoisers.learning_curve(48 * ratios, 5 * sweeps, data=data, n=48, **settings)
        tables = curve.pivot_table("test_risk", "seed", "samples").to_numpy().reshape(sweeps, 5, -1)
        for name, floor in {"the optimum": curve["optimal_risk"][0], "fitted": None}.items():
            _, low, high = np.transpose([fit_power_law(ratios, each, floor).b for each in tables])
            held = ((low < 1) & (high > 1)).sum()
            row(data, name, f"{held} of {sweeps}", f"{np.median(high - low):.3f}")


def true_cost(n, width, samples):
    return flops.of_least_squares(samples, width, n) + 2 * samples * width * n


def theory_widths(source, spent):
    """For each budget, the width of least risk by the exact theory at its best λ."""
    n, known = source.n, source.covariance
    signal, widths = (known.root @ known.root.T).numpy(), n * np.array([1, 1.5, 2, 3, 5, 8, 12, 18])
    risks = np.full((3, len(widths), len(spent)), np.inf)
    for draw, (index, width) in product(range(3), enumerate(widths.astype(int))):
        weights = np.random.default_rng(draw).standard_normal((width, n)) / n**0.5
        spectrum = theory.feature_spectrum(weights, signal, known.sigma, theory.ACTIVATIONS["relu"])
        fixed = true_cost(n, width, 0)
        samples = (spent - fixed) / (true_cost(n, width, 1) - fixed)
        alpha = samples[samples > 1] / width
        best = theory.ridge_risk(spectrum, alpha, theory.best_lam(spectrum, alpha)).test
        risks[draw, index, samples > 1] = best
    for along in risks.mean(0).T:
        logs = np.log(widths[np.isfinite(along)])
        at = np.linspace(logs[0], logs[-1], 400)
        yield np.exp(at[CubicSpline(logs, along[np.isfinite(along)])(at).argmin()])


def best_widths():
    header("random features", "budget, FLOPs", "fitted best width", "theory's", "gap")
    options = TrainerOptions.of(**preset("trainer", "default") | {"enable_progress_bar": False})
    for data, settings in [("subspace", {"beta": 3, "sigma": 0.3}), ("power_law", {"sigma": 0.7})]:
        grid = list(product([36, 72, 144, 288], [48, 128, 384, 1024], range(sized(3, 1))))
        results = [
            train(
                partial(named("data", data, n=24, samples=samples, **settings), seed=seed),
                named("model", "random_features", width=width, solver="exact"),
                options,
                theory=False,
            ).result
            for width, samples, seed in grid
        ]
        sizes, seeds = np.array(grid, float)[:, :2], np.array(grid)[:, 2]
        law = fit_joint_law(sizes, [each["test_risk"] for each in results], seeds)
        cost = budgets.measured_cost(law, sizes, np.array([each["flops"] for each in results]))
        spent = budgets.budgets(law, cost, sizes)
        source = named("data", data, n=24, **settings)(seed=0, device=torch.device("cpu"))
        for budget, best in zip(spent, theory_widths(source, spent), strict=True):
            width = cost.best_split(law, budget)[0, 0]
            row(data, f"{budget:.2g}", f"{width:.0f}", f"{best:.0f}", f"{width / best - 1:+.0%}")


def main():
    joint_coverage()
    ridgeless()
    best_widths()
