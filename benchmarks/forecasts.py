"""Forecasts from small pilots of unseen kinds, against training on more data and power laws."""

import numpy as np
import torch
from expert import centred_ridge
from real_data import crops, membrane_potential, read_folder, shipped
from scipy.optimize import nnls
from timing import header, row, sized

import denoisers

SIGMA, FACTORS, N_VALUES = 25 / 255, np.array([1, 2, 4, 16]), 64


def rows_of(units):
    """Tiles as their 8×8 patches; rows as they are."""
    if units.ndim == 3:
        units = units.reshape(len(units), -1, 8, units.shape[2] // 8, 8).swapaxes(2, 3)
    return torch.from_numpy(units.reshape(-1, N_VALUES)).double()


def trained_mse(clean, test, rng):
    """The test error of tuned ridge that shares no code with the package."""
    noise = torch.from_numpy(rng.standard_normal(clean.shape))
    w, bias = centred_ridge(clean + SIGMA * noise, clean)
    return float((test @ w.T + bias - test).square().mean() + SIGMA**2 * w.square().sum() / len(w))


def floor_law(sizes, errors, factors):
    """The gain in dB from a size of 1 to `factors`, by floor + a·size^(−b) through these errors."""
    fits = {
        b: nnls(np.stack([1 / errors, sizes**-b / errors], 1), np.ones(len(sizes)))
        for b in np.linspace(0.05, 2, 79)
    }
    b = min(fits, key=lambda b: fits[b][1])
    (floor, a), _ = fits[b]
    return 10 * np.log10((floor + a) / (floor + a * np.power(factors, -b)))


def power_law_gains(pilot, rng):
    """The gains in dB by a·N^(−b), and by floor + a·N^(−b), fitted to subsets of the pilot."""
    sizes, errors = (np.geomspace(0.1, 0.8, 6) * len(pilot)).astype(int), []
    for _ in range(10):
        order = rng.permutation(pilot)
        held = rows_of(order[sizes[-1] :])
        errors.append([trained_mse(rows_of(order[:size]), held, rng) for size in sizes])
    errors, shares = np.mean(errors, 0), sizes / len(pilot)
    plain = -10 * np.polyfit(np.log10(shares), np.log10(errors), 1)[0] * np.log10(FACTORS)
    return plain, floor_law(shares, errors, FACTORS)


def score(name, units, size, rng):
    """Pilots, training sets and the test set are all independent draws from `units`."""

    def draw(count):
        return units[rng.integers(len(units), size=count)]

    test, draws = rows_of(units), sized(120, 1)
    test = test[rng.permutation(len(test))[:20_000]]
    truth = [
        np.mean([trained_mse(rows_of(draw(size * k)), test, rng) for _ in range(draws // k + 2)])
        for k in FACTORS
    ]
    gains, misses, covered = 10 * np.log10(truth[0] / np.array(truth)), [], []
    layout = {"axes": "NHW", "patch": 8} if units.ndim == 3 else {"axes": "NT", "patch": N_VALUES}
    for seed in range(sized(10, 1)):
        pilot = draw(size)
        points = denoisers.forecast(pilot, SIGMA, seed=seed, device="cpu", **layout).curve
        forecasts = [point["gain"] for point in points], *power_law_gains(pilot, rng)
        misses.append(np.abs(forecasts - gains).max(1))
        covered.append(points[-1]["gain_low"] <= gains[-1] <= points[-1]["gain_high"])
    means = (f"{miss:.2f}" for miss in np.mean(misses, 0))
    row(name, f"{gains[-1]:.2f}", *means, f"{sum(covered)} of {len(covered)}")


def main(folders):
    peers = "power law's", "with a floor"
    header("pilot", "true gain at 16x", "our miss", *peers, "intervals that hold the gain")
    rng, count = np.random.default_rng(0), sized(4000, 200)
    given = {folder.name: read_folder(folder) for folder in folders}
    for name, pictures in list((given | shipped()).items())[: sized(None, 1)]:
        score(f"{name}, 25 tiles", crops(pictures, (32, 32), count), 25, rng)
        if name in given:
            patches = crops(pictures, (8, 8), 5 * count).reshape(-1, N_VALUES)
            score(f"{name}, 128 patches", patches, 128, rng)
    signals = crops([membrane_potential()], (N_VALUES,), 5 * count)
    score("membrane potential, 128 windows", signals, 128, rng)
