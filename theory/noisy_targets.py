"""What clean training targets are worth, in pairs whose targets are noisy."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize.elementwise import find_root

from theory.ridge import best_lam, ridge_risk
from theory.spectrum import Array, Spectrum, checked

_MOST = 1e9


def clean_pair_worth(spectrum: Spectrum, alpha: ArrayLike) -> Array:
    """How many pairs with noisy targets are worth one clean pair, to tuned ridge.

    Args:
        spectrum: The data, from `Spectrum.with_noisy_targets`.
        alpha: N/n, for N clean pairs; one or several.

    Returns:
        The factor on N at which noisy targets give the risk of N clean ones, each at its own best
        penalty. For large α it tends to 1 + `target_noise`/`floor`. Past 10⁹ it is infinite.

    Example:
        >>> data = Spectrum.of_subspace(4, 0.5).with_noisy_targets(0.5)
        >>> round(float(clean_pair_worth(data, 2)), 1)
        4.7
    """

    def tuned(data: Spectrum, ratio: Array) -> Array:
        return ridge_risk(data, ratio, best_lam(data, ratio)).test

    def shortfall(log_factor: Array, ratio: Array, goal: Array) -> Array:
        return tuned(spectrum, ratio * np.exp(log_factor)) - goal

    ratios = checked("alpha", alpha, strict=True)
    given = ratios, tuned(spectrum.with_noisy_targets(0), ratios)
    found = find_root(shortfall, (0, np.log(_MOST)), args=given, tolerances={"xatol": 1e-5})
    outside = np.where(found.f_bracket[0] <= 0, 1.0, np.inf)
    return np.where(found.success, np.exp(found.x), outside)[()]
