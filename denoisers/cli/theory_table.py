"""`denoisers theory`: the predictions for a setting, by name."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

import theory
from denoisers.errors import UserError
from theory.pca import subspace_pcas
from theory.spectrum import Array

Entry = dict[str, Any]
_MOST_STEPS = 10**7  # a plan holds a rate for each step


@dataclass(frozen=True)
class Training:
    """The options that take descent beyond the full batch at a constant rate."""

    batch_size: int | None
    momentum: float
    epochs: int
    schedule: str
    shuffled: bool
    fresh_noise: bool


def denoising(
    settings: list[tuple[float, float | str]],
    sigma: float,
    beta: float,
    n: int,
    exponent: float | None,
    lr: float | str,
    steps: int | None,
    training: Training | None,
    target_sigma: float | None = None,
) -> list[Entry]:
    """Each (α, λ) on the subspace model or, with an `exponent`, n variances in a power law."""
    alpha = np.array([ratio for ratio, _ in settings])
    if exponent is None:
        spectrum = theory.Spectrum.of_subspace(beta, sigma)
        starts = subspace_pcas(spectrum, alpha, 1 / beta, sigma)
    else:
        spectrum = theory.Spectrum.of_power_law(n, exponent, sigma)
        starts = [theory.spiked_pca(ratio, sigma) for ratio in alpha]
    spectrum = spectrum.with_noisy_targets(target_sigma or 0)
    best = theory.best_lam(spectrum, alpha)
    lam = np.array([best[i] if given == "auto" else given for i, (_, given) in enumerate(settings)])
    ridge = theory.ridge_risk(spectrum, alpha, lam)
    columns: Entry = {
        "alpha": alpha,
        "lam": lam.astype(float),
        "test_risk": ridge.test,
        "train_risk": ridge.train,
        "bias": ridge.bias,
        "variance": ridge.variance,
        "cavity_factor": theory.cavity_factor(spectrum, alpha, lam),
        "optimal_risk": [theory.optimal_risk(spectrum)] * len(alpha),
        "best_lam": best,
        "best_lam_risk": theory.ridge_risk(spectrum, alpha, best).test,
        "pca_risk": [theory.pca_risk(spectrum, *each) for each in zip(alpha, starts, strict=True)],
    }
    if target_sigma is not None:
        columns |= _without_clean_data(spectrum, alpha, lam, sigma)
    if exponent is None and sigma > 0 and not target_sigma:
        saddle = theory.cgmt(alpha, beta, sigma, lam)
        columns |= {"cgmt_value": saddle.value, "cgmt_test_risk": saddle.test_risk}
    entries = []
    for index, point in enumerate(zip(alpha.tolist(), lam.tolist(), starts, strict=True)):
        entry = {key: column[index] for key, column in columns.items()}
        if training is None:
            entry |= _plain_descent(spectrum, *point, lr, steps)
        else:
            entry |= _training_advice(spectrum, *point, lr, sigma, n, training)
        entries.append({key: np.asarray(value).tolist() for key, value in entry.items()})
    return entries


def _without_clean_data(spectrum: theory.Spectrum, alpha: Array, lam: Array, sigma: float) -> Entry:
    """What clean targets are worth, and what one noisy copy gives with no target at all."""
    clean, points = spectrum.with_noisy_targets(0), zip(alpha, lam, strict=True)
    return {
        "clean_targets_risk": theory.ridge_risk(clean, alpha, theory.best_lam(clean, alpha)).test,
        "noisy_pairs_per_clean_pair": theory.clean_pair_worth(spectrum, alpha),
        "sure_risk": [theory.sure_risk(clean, ratio, sigma, penalty) for ratio, penalty in points],
        "shrinkage_risk": [theory.shrinkage_risk(clean, ratio, sigma) for ratio in alpha],
    }


def _stable(rate: float, limit: float) -> float:
    if rate >= limit:
        raise UserError(f"`lr` must be below {limit:.4g} for descent to be stable; got {rate:g}")
    return rate


def _plain_descent(
    spectrum: theory.Spectrum,
    alpha: float,
    lam: float,
    start: theory.PcaStart,
    lr: float | str,
    steps: int | None,
) -> Entry:
    limit = theory.stable_lr(spectrum, alpha, lam)
    rate = _stable(limit / 2 if lr == "auto" else float(lr), limit)
    curve = theory.DescentCurve(spectrum, alpha, lam, rate, steps or 10_000)
    best_stop, least = curve.best_stop()
    entry: Entry = {"lr": rate, "best_stop": best_stop, "best_stop_risk": least}
    if steps:
        from_pca = theory.DescentCurve(spectrum, alpha, lam, rate, steps, start)
        entry["descent_risk"] = curve(np.arange(steps + 1))
        entry["pca_descent_risk"] = from_pca(np.arange(steps + 1))
    return entry


def _training_advice(
    spectrum: theory.Spectrum,
    alpha: float,
    lam: float,
    start: theory.PcaStart,
    lr: float | str,
    sigma: float,
    n: int,
    training: Training,
) -> Entry:
    """The risk after each epoch, and the rate and the epoch to prefer for a start from zero."""
    samples = max(round(alpha * n), 1)
    m, epochs = ceil(samples / (training.batch_size or samples)), training.epochs
    if m * epochs > _MOST_STEPS:
        raise UserError(
            f"`epochs` and `batch_size` make {m * epochs:,} steps; theory reaches {_MOST_STEPS:,}"
        )
    descent = m, training.momentum, lam
    order: Entry = {"shuffled": training.shuffled, "fresh_sigma": sigma * training.fresh_noise}
    limit = theory.largest_stable_rate(spectrum, alpha, *descent, **order)
    automatic = theory.automatic_rate(spectrum, alpha, *descent, fresh_noise=training.fresh_noise)
    rate = automatic if lr == "auto" else float(lr)
    rates = theory.rates(_stable(rate, limit), training.schedule, m * epochs)
    plan = theory.Plan(rates, *descent, training.shuffled, training.fresh_noise)
    ends = m * np.arange(epochs + 1)
    curve = theory.training_curve(spectrum, alpha, plan, ends, sigma=sigma)
    best_lr, least = theory.best_rate(
        spectrum, alpha, epochs, *descent, schedule=training.schedule, **order
    )
    return {
        "batches_per_epoch": m,
        "lr": rate,
        "largest_stable_lr": limit,
        "best_lr": best_lr,
        "best_lr_risk": least,
        "best_epoch": curve.argmin(),
        "best_epoch_risk": curve.min(),
        "epoch_risk": curve,
        "pca_epoch_risk": theory.training_curve(spectrum, alpha, plan, ends, start, sigma),
    }


def deconvolution(settings: list[tuple[float, float | str]], **common: Any) -> list[Entry]:
    """An entry for each (δ, λ)."""
    return [_deconvolution(delta, lam, **common) for delta, lam in settings]


def _deconvolution(
    delta: float,
    lam: float | str,
    sigma: float,
    signal_var: float,
    ar: float,
    length: int,
    steps: int | None,
) -> Entry:
    g = theory.ar1_periodogram(length, signal_var, ar)
    penalty = sigma**2 / signal_var if lam == "auto" else float(lam)
    law = theory.joint_law(signal_var, delta, sigma, penalty)
    best = theory.deconvolution_mse(g, delta, sigma, theory.best_penalty(g, sigma))
    entry = {
        "delta": delta,
        "lam": penalty,
        "test_risk": law.mse / signal_var,
        "train_risk": None,
        "test_mse": law.mse,
        "shrinkage": law.a,
        "tau_squared": law.tau_squared,
        "optimal_risk": best / signal_var,
        "optimal_mse": best,
    }
    if steps:
        entry["amp_risk"] = (
            theory.state_evolution(signal_var, delta, sigma, penalty, steps) / signal_var
        )
    return {key: np.asarray(value).tolist() for key, value in entry.items()}


def as_text(entries: list[Entry]) -> str:
    """A line for each quantity, and a column for each setting. Curves are shown at a few steps."""

    def line(name: str, values: list[float]) -> str:
        return f"{name:<26}" + "".join(
            f"{'unbounded' if value == np.inf else f'{value:.5g}':>12}" for value in values
        )

    lines = []
    for key, first in entries[0].items():
        if isinstance(first, list):
            steps = sorted({0, *np.geomspace(1, len(first) - 1, 6).round().astype(int).tolist()})
            lines += [
                line(f"{key}[{step}]", [entry[key][step] for entry in entries]) for step in steps
            ]
        elif first is not None:
            lines.append(line(key, [entry[key] for entry in entries]))
    return "\n".join(lines)
