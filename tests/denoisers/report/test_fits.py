import numpy as np
import pytest

from denoisers.report.fits import NoFitError, fit_power_law

SIZES = 100 * 2.0 ** np.arange(9)


@pytest.mark.parametrize(("floor", "a", "b"), [(0.2, 30, 1), (0, 2, 0.25), (0.01, 3, 0.5)])
def test_known_laws_are_recovered(floor, a, b):
    law = fit_power_law(SIZES, floor + a * SIZES**-b)
    assert (law.floor[0], law.a[0], law.b[0]) == pytest.approx((floor, a, b), rel=1e-3, abs=1e-5)


@pytest.mark.parametrize("seeds", [1, 3, 8])
def test_intervals_cover_about_nine_times_in_ten(seeds):
    rng, hits, widths = np.random.default_rng(seeds), [], []
    for _ in range(120):
        noise = 0.01 * rng.standard_normal((seeds, 9)) + 0.01 * (seeds > 1) * rng.standard_normal(
            (seeds, 1)
        )
        law = fit_power_law(SIZES, (0.1 + 5 * SIZES**-0.5) * (1 + noise))
        intervals = [(law.b_from_noise, 0.5), (law.b, 0.5), (law.floor, 0.1)]
        hits.append([low < truth < high for (_, low, high), truth in intervals])
        widths.append(law.b[2] - law.b[1])
    noise_alone, *with_drift = np.mean(hits, 0)
    assert noise_alone == pytest.approx(0.9, abs=0.07)
    assert 0.85 <= min(with_drift) <= max(with_drift) <= 0.97 and np.median(widths) < 0.1


@pytest.mark.parametrize(
    ("excess", "b"),
    [
        (30 / (SIZES - 55), 1),
        (4 * (SIZES + 150) ** -0.6, 0.6),
        (40 / SIZES - 100 * SIZES**-1.5, 1),
    ],
)
def test_intervals_cover_the_drift_of_a_curve_that_is_nearly_a_power_law(excess, b):
    rng, hits, widths = np.random.default_rng(0), [], []
    for _ in range(100):
        law = fit_power_law(SIZES, (0.15 + excess) * (1 + 0.005 * rng.standard_normal((5, 9))))
        hits.append([low < b < high for _, low, high in (law.b, law.b_from_noise)])
        widths.append(law.b[2] - law.b[1])
    with_drift, noise_alone = np.mean(hits, 0)
    assert 0.8 <= with_drift <= 0.96 and noise_alone < 0.3 and np.median(widths) < 0.15


def test_the_excess_over_a_known_floor_gives_the_exponent_of_least_squares():
    law = fit_power_law(SIZES[:5], 0.15 + 30 / (SIZES[:5] - 50), floor=0.15)
    assert (*law.b, law.shift) == pytest.approx((1, 1, 1, -50), rel=2e-3)


def test_a_peak_is_left_out():
    errors = 0.1 + 5 * SIZES**-0.5
    errors[:3] = 0.7, 9, 0.9
    assert fit_power_law(SIZES, errors).b[0] == pytest.approx(0.5, rel=1e-3)


@pytest.mark.parametrize(
    "errors",
    [
        SIZES[:3] ** -1,
        np.ones(9),
        SIZES**0.1,
        1 + 0.02 * np.cos(np.arange(9) * 2),
        2 - np.arange(9) ** 3 / 300,
    ],
)
def test_data_that_supports_no_fit_gets_none(errors):
    with pytest.raises(NoFitError):
        fit_power_law(SIZES[: len(errors)], errors)
