import numpy as np
import pytest
import torch

import denoisers

VAMP = "model=deconv model.solver=vamp data.delta=0.5 data.density=0.1 data.sigma=0.1"
REAL = f"{VAMP} data.complex=false data.samples=1"
LARGE = "data.ny=64 data.length=64 data.kernel_width=64 trainer.max_epochs=8"
TINY = f"{REAL} data.ny=4 data.length=1024 data.kernel_width=64"


@pytest.mark.parametrize("is_complex", [False, True])
@pytest.mark.parametrize("prior", ["sparse", "soft_threshold", "learned"])
def test_every_iteration_follows_state_evolution(train, prior, is_complex):
    run = train(f"{REAL} {LARGE} data.complex={is_complex} model.prior={prior}")
    assert run.curve("test") == pytest.approx(run.curve("theory"), rel=0.05)
    assert run["linear_risk"] == pytest.approx(0.505, rel=0.01)
    assert (run["test_risk"] < 1.1 * run["optimal_risk"]) == (prior != "soft_threshold")


def test_a_learned_prior_is_stored_and_serves_another_kernel(train, command, source):
    run = train(f"{TINY} model.prior=learned trainer.max_epochs=3")
    data = {"ny": 4, "delta": 0.5, "length": 1024, "kernel_width": 64, "complex": False}
    y, x = source("conv", **data, density=0.1, sigma=0.1).convolution().test
    np.save("y.npy", y)
    command(f"apply {run.folder} y.npy x.npy")
    assert np.mean((np.load("x.npy") - x.numpy()) ** 2) == pytest.approx(run["test_mse"], rel=1e-3)
    other = train(f"{TINY} seed=1 model.prior={run.folder} trainer.max_epochs=10")
    assert other["test_risk"] < 1.1 * other["optimal_risk"] < other["linear_risk"]
    with pytest.raises(SystemExit, match="was learned with"):
        train(f"{TINY} data.complex=true model.prior={run.folder}")


def test_a_network_is_a_prior_and_is_stored_inside_the_checkpoint(train, source, tmp_path):
    clean = source("conv", complex=False, density=0.1).clean_rows(128).flatten().numpy()
    denoisers.fit(clean, sigma=0.2, model="mlp", patch=1, width=16, steps=200).save("mlp.ckpt")
    run = train(f"{REAL} {LARGE} model.prior=mlp.ckpt")
    assert run.curve("test") == pytest.approx(run.curve("theory"), rel=0.05)
    assert run["test_risk"] < 0.1 * run["linear_risk"]
    (tmp_path / "mlp.ckpt").unlink()
    data = {"ny": 64, "delta": 0.5, "length": 64, "kernel_width": 64, "complex": False}
    y, x = source("conv", **data, density=0.1, sigma=0.1).convolution().test
    error = (denoisers.load(run.folder)(y) - x).square().mean()
    assert float(error) == pytest.approx(run["test_mse"], rel=1e-3)


def test_a_resumed_run_is_an_unbroken_one_and_makes_no_tensor_without_a_device(train):
    setting = f"{TINY} model.prior=learned model.prior_signals=2"
    with torch.device("meta"):
        whole = train(f"{setting} trainer.max_epochs=4")
    half = train(f"{setting} trainer.max_epochs=2")
    resumed = train(f"{setting} trainer.max_epochs=4 resume={half.folder}")
    assert half["test_risk"] > resumed["test_risk"] == pytest.approx(whole["test_risk"])


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("data.ny=50 data.kernel_width=1", "too few non-zero samples"),
        ("data.ny=50 data.kernel_width=16 data.density=0.27", "short of the transition"),
    ],
)
def test_no_prediction_where_it_would_miss(train, setting, reason):
    run = train(f"{REAL} data.length=64 {setting}")
    assert run["theory_risk"] is None and reason in run["theory_method"]
    assert 1.05 * run["optimal_risk"] < run["test_risk"] < 0.1 * run["linear_risk"]


def test_density_thins_the_signal_and_keeps_its_power_spectrum_known(source):
    problem = source("conv", ny=64, length=16, ar=0.8, density=0.3).convolution()
    x = problem.test.x
    assert float((x != 0).float().mean()) == pytest.approx(0.3, rel=0.02)
    periodogram = torch.fft.fft(x, norm="ortho").abs().square().mean((0, 1))
    assert periodogram.numpy() == pytest.approx(problem.power, rel=0.05)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("model.lam=0.1", "model.lam has no effect"),
        ("model.per_frequency=false", "model.per_frequency has no effect"),
        ("model.prior_signals=4", "model.prior_signals has no effect"),
        ("model.solver=exact model.prior=sparse", "model.prior has no effect"),
        ("model.prior=spares", "model.prior must be sparse, soft_threshold"),
    ],
)
def test_a_setting_that_cannot_act_is_refused(train, setting, message):
    with pytest.raises(SystemExit, match=message):
        train(f"{TINY} {setting}")


@pytest.mark.parametrize(
    "setting",
    [
        "data.ny=50 data.kernel_width=16",
        "data.ny=50 data.kernel_width=4",
        "data.ny=32 data.kernel_width=16 model.prior=learned",  # wrong signs are rare
    ],
)
def test_signs_are_predicted_only_where_the_prediction_holds(train, setting):
    run = train(f"{REAL} data.length=64 data.innovations=sign trainer.max_epochs=10 {setting}")
    shown = run.curve("theory") if run["theory_method"].startswith("VAMP") else []
    assert len(shown) < 11
    assert run.curve("test")[: len(shown)] == pytest.approx(shown, rel=0.05)
