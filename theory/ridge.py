"""Ridge regression's risk for any spectrum, any α and any λ ≥ 0."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_minimum

from theory.kappa import kappa, overlap
from theory.optimal import optimal_risk
from theory.spectrum import Array, Spectrum, checked

_EIGENVALUES_AT_ONCE = 2**10  # over all α, each with a whole grid of penalties


@dataclass(frozen=True)
class RidgeRisk:
    """`test` = `bias` + `variance`; `bias` is the risk of the fit averaged over training sets.

    `train` is measured against the training targets, with any noise that they have.
    """

    test: Array
    train: Array
    bias: Array
    variance: Array
    kappa: Array


def ridge_risk(spectrum: Spectrum, alpha: ArrayLike, lam: ArrayLike = 0.0) -> RidgeRisk:
    """Risks of the minimiser of (1/N) Σ‖Wy − x‖² + λ‖W‖².

    Args:
        spectrum: The data.
        alpha: N/n.
        lam: The penalty λ. It broadcasts against `alpha`.

    Returns:
        The test and training risks, the test risk's two parts, and the effective penalty κ.

    Example:
        >>> ridge_risk(Spectrum.of_subspace(4, 0.5), [0.5, 2]).test.round(3).tolist()
        [0.535, 0.4]
    """
    samples, penalty = np.broadcast_arrays(
        checked("alpha", alpha, strict=True) * spectrum.dimension, checked("lam", lam)
    )
    k = kappa(spectrum, samples, penalty)
    bias = optimal_risk(spectrum, k)
    gamma, noise = overlap(spectrum, samples, k), spectrum.target_noise / spectrum.power
    slack = 1 - gamma
    at_peak = (k == 0) & (slack < 1e-11)
    with np.errstate(divide="ignore", invalid="ignore"):
        peak = np.where(bias + noise > 0, np.inf, 0.0)
        test = np.where(at_peak, peak, (bias + noise * gamma) / slack)
        unpenalised = (bias + noise) * np.maximum(slack, 0)
        train = np.where(k > 0, (test + noise) * (penalty / k) ** 2, unpenalised)
    return RidgeRisk(test, train, bias, test - bias, k)


def best_lam(spectrum: Spectrum, alpha: ArrayLike) -> Array:
    """The penalty of least test risk.

    Args:
        spectrum: The data.
        alpha: N/n, one or several.

    Returns:
        A λ ≥ 0 for each α.

    Example:
        >>> round(float(best_lam(Spectrum.of_subspace(4, 0.5), 2)), 2)
        0.16
    """
    ratios = checked("alpha", alpha, strict=True)
    grid = np.append(0.0, spectrum.variance.max() * np.geomspace(1e-12, 1e8, 81))

    def risk(lam: Array, ratio: Array) -> Array:
        return ridge_risk(spectrum, ratio, lam).test

    def search(some: Array) -> Array:
        best = risk(grid, some[:, None]).argmin(1)
        bracket = grid[best.clip(1, len(grid) - 2) + np.array([[-1], [0], [1]])]
        found = find_minimum(risk, tuple(bracket), args=(some,), tolerances={"xrtol": 1e-6})
        return np.where(found.success & (best > 0) & (best < len(grid) - 1), found.x, grid[best])

    step = max(_EIGENVALUES_AT_ONCE // len(spectrum.variance), 1)
    parts = np.split(ratios.ravel(), range(step, ratios.size, step))
    return np.concatenate(list(map(search, parts))).reshape(ratios.shape)
