import json

import numpy as np
import pytest

import theory


@pytest.fixture
def pilot():
    signal = 8 / np.arange(1, 49)
    np.save("pilot.npy", np.random.default_rng(0).standard_normal((96, 48)) * np.sqrt(signal))
    return theory.Spectrum.of_signal(signal, 0.5)


def test_a_small_pilot_forecasts_the_known_curve(command, pilot, tmp_path):
    answer = json.loads(command("forecast pilot.npy --sigma 0.5 --json --output told"))
    alpha = np.array([point["samples"] for point in answer["curve"]]) / 48
    truth = theory.ridge_risk(pilot, alpha, theory.best_lam(pilot, alpha)).test * pilot.power / 48
    truth *= 1 + 1 / (48 * alpha)  # the mean is fitted too
    assert alpha.tolist() == [2, 4, 8, 32]
    for point, mse in zip(answer["curve"], truth, strict=True):
        assert point["low"] < mse < point["high"] < 1.2 * point["low"]
        assert point["gain_low"] <= 10 * np.log10(truth[0] / mse) <= point["gain_high"]
        assert point["gain"] == pytest.approx(10 * np.log10(truth[0] / mse), abs=0.15)
    assert abs(answer["back_test"]["miss"]) < 0.4
    assert (tmp_path / "told/forecast.png").exists()


def test_targets(command, pilot):
    point = json.loads(command("forecast pilot.npy --sigma 0.5 --samples 600 --json"))["curve"][0]
    needed = json.loads(command(f"forecast pilot.npy --sigma 0.5 --target {point['psnr']} --json"))
    assert needed["target"]["samples"] == pytest.approx(600, rel=0.05)
    printed = command("forecast pilot.npy --sigma 0.5 --target 60")
    assert "no amount" in printed and "linear denoisers" in printed and "a miss of" in printed


def test_sizes_may_be_given_in_images(command, photos):
    answer = json.loads(command(f"forecast {photos} --sigma 0.1 --patch 4 --images 96 --json"))
    (point,) = answer["curve"]
    assert (point["images"], point["samples"]) == (96, 2 * answer["now"]["samples"])
