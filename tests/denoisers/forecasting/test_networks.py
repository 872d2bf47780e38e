"""Forecasts that rest on a ladder of small trainings."""

import json
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import pytest
import skimage.data
import torch

import denoisers
import theory
from denoisers.data.noisy import NoisyFiles
from denoisers.forecasting import ladder
from denoisers.forecasting.network_law import NetworkLaw
from denoisers.training.presets import named

CAMERA = skimage.data.camera()[64:320, 128:384] / 255
TILES = [tile for row in np.split(CAMERA, 4) for tile in np.split(row, 4, 1)]
NOISY = list(TILES + 0.1 * np.random.default_rng(0).standard_normal((16, 64, 64)))
TINY = {"width": 8, "depth": 1, "batch_size": 8, "patch": 16, "steps": 200}
RUNGS = [ladder.QUARTER, ladder.HALF, ladder.OTHER_HALF, ladder.SHORT, ladder.NARROW, ladder.LONG]


def made_up(rung, slope=0.0, overfit=0.0, width=0.0, parts=8):
    """Errors on parts of very different difficulty. `overfit` is that of the whole pilot."""
    seen = np.arange(parts) % rung.every == rung.first
    gap = overfit * rung.every * rung.steps**0.5 * np.where(seen, 1, -1)
    decibels = 30 + slope * np.log2(rung.steps) + width * np.log2(rung.width) + gap
    return 10 ** (-decibels / 10) * np.random.default_rng(0).lognormal(0, 0.7, parts)


def pretend(monkeypatch, **law):
    """Replaces training, and returns the rungs that are asked for."""
    asked = []

    def trained(self, rung):
        asked.append(rung)
        return ladder.Outcome(made_up(rung, **law, parts=len(self.sizes)).tolist(), 60 * rung.steps)

    monkeypatch.setattr(ladder.Ladder, "trained", trained)
    return asked


def test_how_hard_the_images_are_is_no_gain():
    law = NetworkLaw.of({rung: made_up(rung) for rung in RUNGS}, np.ones(8))
    assert [law.gain(16, 1)[0], law.gain(1, 8)[0], *law.back_test] == pytest.approx([0] * 4)
    even = NetworkLaw.of(dict.fromkeys(RUNGS, np.ones(8)), np.ones(8))
    assert law.gain(16, 8) == pytest.approx(even.gain(16, 8)) and law.level_margin() > 1


def test_a_ladder_of_ridge_finds_the_gain_that_theory_knows():
    signal = 8 / np.arange(1, 33)
    pilot = np.random.default_rng(0).standard_normal((256, 32)) * np.sqrt(signal)
    settings = {"axes": "NT", "patch": 32}
    answer = denoisers.forecast(pilot, 0.5, model="linear", solver="exact", lam=0, **settings)
    alpha = np.array([point["samples"] for point in answer.curve]) / 33  # the mean is fitted too
    truth = theory.ridge_risk(theory.Spectrum.of_signal(signal, 0.5), alpha, 0).test
    gains = 10 * np.log10(truth[0] / truth)
    assert gains[-1] > 0.5
    assert [point["gain"] for point in answer.curve] == pytest.approx(gains, abs=0.12)
    assert answer.curve[-1]["gain_low"] < gains[-1] < answer.curve[-1]["gain_high"]
    assert answer.advice.startswith("Spend on more signals: 4,096")
    by_theory = denoisers.forecast(pilot, 0.5, **settings).now
    assert (answer.now["samples"], answer.now["images"]) == (by_theory["samples"], 256)
    assert answer.now["psnr"] == pytest.approx(by_theory["psnr"], abs=0.2)


@pytest.mark.parametrize(
    "pilot",
    [{"clean": TILES, "sigma": 0.1}, {"clean": TILES, "noisy": NOISY}, {"noisy": NOISY}],
    ids=["clean", "paired", "noisy alone"],
)
def test_now_is_what_training_on_the_whole_pilot_gives(pilot, monkeypatch):
    # So tiny a training has barely begun, and would rightly get no gains.
    monkeypatch.setattr("denoisers.forecasting.networks._STEEPEST", np.inf)
    answer = denoisers.forecast(**pilot, model="unet", **TINY)
    model = denoisers.fit(**pilot, theory=False, **TINY)
    patches = np.reshape([TILES, NOISY], (2, 16, 4, 16, 4, 16)).swapaxes(3, 4).reshape(2, -1, 256)
    clean, noisy = torch.tensor(patches).float()
    error = float((model.on_rows(noisy) - clean).square().mean())
    assert 10 * np.log10(answer.now["mse"] / error) == pytest.approx(0, abs=0.5)
    assert error < 0.3 * 0.1**2
    assert (answer.now["images"], answer.now["steps"], answer.wider["width"]) == (16, 200, 16)
    assert sum(point["steps"] for point in answer.trained) <= 3 * 200


@pytest.mark.parametrize("shape", [(1, 32, 256), (2, 32, 64), (9, 32, 32)])
@pytest.mark.parametrize("alone", [False, True])
def test_parts_share_no_pixel_and_leave_none_out(shape, alone):
    frames = list(np.random.default_rng(0).standard_normal(shape).astype("f4"))
    common = {"seed": 0, "device": torch.device("cpu"), "patch": 16}
    make = named("data", "files", path=frames, sigma=0.1)
    source = NoisyFiles(frames, **common) if alone else make(**common)
    parts = [source.only([part]) for part in source.parts(32)]
    values = [part.pairs("train", part.samples)[0 if alone else 1] for part in parts]
    assert len(parts) >= 4 and source.frame_count == shape[0]
    assert len(torch.cat(values).unique(dim=0)) * 256 == np.prod(shape)
    assert sum(map(len, values)) * 256 == np.prod(shape)


@pytest.mark.parametrize(
    ("law", "advice"),
    [
        ({"overfit": 0.5}, "more images: 768"),
        ({"slope": 0.3}, "longer training: 8,000 steps (8.0 min)"),
        ({"slope": 0.05, "width": 0.8}, "a larger model: a width of 64"),
        ({}, "none of these"),
    ],
)
def test_it_says_what_to_spend_on(command, photos, monkeypatch, law, advice):
    pretend(monkeypatch, **law)
    printed = command(f"forecast {photos} --sigma 0.1 --model unet --set model.steps=1000")
    assert f"Spend on {advice}" in printed


def test_sizes_and_a_target(command, photos, monkeypatch):
    pretend(monkeypatch, slope=0.3, overfit=0.1)
    line = f"forecast {photos} --sigma 0.1 --model unet --set model.steps=1000 --json"
    curve = json.loads(command(f"{line} --images 48,384 --steps 1000,8000 --output a"))["curve"]
    sizes = [(point["images"], point["steps"], point["minutes"]) for point in curve]
    assert sizes == [(48, 1000, 1), (48, 8000, 8), (384, 1000, 1), (384, 8000, 8)]
    assert iio.imread("a/forecast.png").std() > 0
    target = json.loads(command(f"{line} --target {curve[-1]['psnr'] - 1e-6}"))["target"]
    assert 48 * 8000 < target["images"] * target["steps"] <= 384 * 8000
    assert json.loads(command(f"{line} --target 60"))["target"]["images"] is None


def test_it_declines_with_a_next_step(command, photos, monkeypatch):
    pretend(monkeypatch, overfit=3)
    answer = json.loads(command(f"forecast {photos} --sigma 0.1 --model unet --json"))
    assert answer["curve"] == [answer["now"]] and "advice" not in answer
    assert "memorises" in answer["note"] and "a pilot of about" in answer["note"]
    pretend(monkeypatch, slope=1.5)
    printed = command(f"forecast {photos} --sigma 0.1 --model unet --set model.steps=100")
    assert "barely begun" in printed and "model.steps=400" in printed
    with pytest.raises(ValueError, match="add some, or lower `patch`"):
        denoisers.forecast(TILES[:2], 0.1, model="unet")
    with pytest.raises(ValueError, match="needs a `model`"):
        denoisers.forecast(noisy=NOISY)


def test_a_stopped_forecast_keeps_its_trainings(command, photos, monkeypatch):
    asked = pretend(monkeypatch, slope=0.2, overfit=0.1)
    line, trained = f"forecast {photos} --sigma 0.1 --model unet --json", ladder.Ladder.trained
    unbroken = command(line)

    def stopped_at_the_last(self, rung):
        if rung == ladder.LONG:
            raise KeyboardInterrupt
        return trained(self, rung)

    for options, again in [("", [ladder.LONG]), (" --set model.lr=0.01", RUNGS)]:
        with monkeypatch.context() as patch, pytest.raises((SystemExit, KeyboardInterrupt)):
            patch.setattr(ladder.Ladder, "trained", stopped_at_the_last)
            command(line)
        asked.clear()
        assert command(line + options) == unbroken
        assert asked == again
        assert not list(Path("outputs").glob(".*"))


def test_the_curve_follows_the_documented_law(command, photos, monkeypatch):
    pretend(monkeypatch, slope=0.4)
    line = f"forecast {photos} --sigma 0.1 --model unet --set model.steps=1000 --json"
    answer = json.loads(command(f"{line} --steps 2000,4000,8000"))
    doubling = 0.75 * 0.4 + 0.25 * 0.4 / 2
    gains = doubling * np.cumsum(0.72 ** np.arange(1, 4))
    errors = answer["now"]["mse"] * 10 ** (-gains / 10)
    assert [point["mse"] for point in answer["curve"]] == pytest.approx(errors, rel=1e-3)


def test_the_command_really_trains_any_network(command, photos):
    answer = json.loads(
        command(f"forecast {photos} --sigma 0.1 --patch 4 --model mlp --set model.steps=200 --json")
    )
    assert [point["images"] for point in answer["trained"]] == [12, 24, 24, 24, 24, 24]
    assert answer["trained"][-1]["psnr"] > 24 > 20 * np.log10(1 / 0.1)  # the input's
