import numpy as np
import pytest
import torch

import denoisers
from denoisers.data.least_squares import LeastSquares


def weight(run):
    return denoisers.load(run.folder).network.weight.numpy()


@pytest.mark.parametrize("model", ["linear", "pca"])
@pytest.mark.parametrize("alpha", [0.5, 1, 2])
def test_measured_lies_on_predicted_at_every_epoch(train, model, alpha):
    run = train(f"model={model} data.n=1000 data.alpha={alpha}")
    assert len(run.curve("test")) == 201
    assert run.curve("test") == pytest.approx(run.curve("theory"), rel=0.02)


@pytest.mark.parametrize(
    "setting",
    [
        "model=linear",
        "model=pca data.alpha=0.5",
        "model=pca data=power_law",
        "model=random_features model.width=40",
    ],
)
def test_the_fast_path_equals_autograd(train, setting):
    common = f"{setting} data.n=24 model.lam=0.01 trainer.max_epochs=30 trainer.precision=64-true"
    fast, plain = train(common), train(f"{common} model.optimizer=SGD")
    for name in ("test", "train", "theory"):
        assert fast.curve(name) == pytest.approx(plain.curve(name), rel=1e-5)
    y = torch.linspace(-1, 1, 24)
    torch.testing.assert_close(denoisers.load(fast.folder)(y), denoisers.load(plain.folder)(y))


@pytest.mark.parametrize(
    ("settings", "precision"),
    [
        ({"n": 40, "samples": 15}, "32-true"),
        ({"n": 40, "samples": 90, "sigma": 0}, "32-true"),
        *[
            ({"n": 100, "samples": 100, "d": 10, "sigma": 0.01}, p)
            for p in ("32-true", "bf16-mixed", "bf16-true")
        ],
    ],
)
def test_ridgeless_equals_the_float64_pseudo_inverse(train, source, settings, precision):
    given = " ".join(f"data.{key}={value}" for key, value in settings.items())
    run, data = (
        train(f"model.solver=exact {given} trainer.precision={precision}"),
        source("subspace", **settings),
    )
    y, c = next(data.blocks("train", data.samples))
    expected = (np.linalg.pinv(y.numpy(), 1e-12) @ data.lift(c).numpy()).T
    assert np.linalg.norm(weight(run) - expected) < 1e-5 * np.linalg.norm(expected)
    risk = float(data.covariance.error(torch.tensor(expected))) / data.variance
    assert run["test_risk"] == pytest.approx(risk, rel=1e-4, abs=1e-12)


@pytest.mark.parametrize("solver", ["gd", "exact"])
def test_the_peak_is_reported_as_unbounded(train, capsys, solver):
    run = train(f"data.n=64 data.alpha=1 model.solver={solver}")
    assert run["converged_unbounded"] and run["converged_risk"] is None
    assert "unbounded" in capsys.readouterr().out


@pytest.mark.parametrize(
    "model",
    ["linear", "pca", "pca model.solver=exact", "linear model.lam=auto", "relu model.steps=5"],
)
@pytest.mark.parametrize("edge", ["data.beta=1", "data.d=1", "data.samples=1", "data.sigma=0"])
def test_edge_sizes_give_a_result(train, model, edge):
    assert 0 <= train(f"model={model} data.n=16 {edge} trainer.max_epochs=5")["test_risk"] < 2


def test_an_unstable_rate_and_a_nan_leave_no_result(train, tmp_path):
    with pytest.raises(SystemExit, match=r"model\.lr must be below 0\.\d+"):
        train("data.n=32 model.lr=5")
    with pytest.raises(SystemExit, match="NaN"):
        train("model=mlp data.n=16 model.lr=1e5 model.optimizer=SGD model.steps=50")
    assert not list(tmp_path.rglob("result.json"))


def test_auto_lam_is_near_the_best(train):
    from theory import Spectrum, best_lam, ridge_risk

    run, spectrum = (
        train("model.solver=exact model.lam=auto data.alpha=1"),
        Spectrum.of_subspace(4, 0.5),
    )
    assert run["test_risk"] == pytest.approx(
        ridge_risk(spectrum, 1, best_lam(spectrum, 1)).test, rel=0.015
    )
    assert [run["cgmt_risk"], run["cavity_risk"]] == pytest.approx([run["test_risk"]] * 2, rel=0.02)


@pytest.mark.parametrize(
    "setting",
    [
        "model.width=150",
        "model.width=600",
        "model.width=900 model.activation=tanh",
        "model.activation=gelu model.solver=gd",
    ],
)
def test_random_features_follow_theory(train, setting):
    run = train(f"model=random_features data.n=300 model.lam=0.01 model.solver=exact {setting}")
    assert run.curve("test") == pytest.approx(run.curve("theory"), rel=0.03)


@pytest.mark.parametrize(
    "setting", ["model.solver=exact", "model.solver=gd", "model.solver=exact data.photons=20"]
)
def test_prediction_holds_on_photographs(train, photos, setting):
    runs = [
        train(f"data=files data.path={photos} data.alpha=4 {setting} seed={seed}")
        for seed in range(3)
    ]
    assert np.mean([run["psnr"] - run["theory_psnr"] for run in runs]) == pytest.approx(0, abs=0.15)
    assert all(run["lam"] > 0 and run["peak"] == 1 for run in runs)


@pytest.mark.parametrize("data", ["subspace", "power_law", "files", "repeated columns"])
@pytest.mark.parametrize("lam", [0.0, 0.03])
def test_cholesky_and_the_eigenbasis_agree(source, data, lam):
    rows = np.random.default_rng(0).normal(2, 1, (300, 12)).cumsum(1)
    rows = np.tile(rows, 2) if data == "repeated columns" else rows
    files = {"path": rows, "axes": "NT", "sigma": 0.5 * (data == "files")}
    made = source(data, n=24) if data in ("subspace", "power_law") else source(**files)
    direct, spectral = LeastSquares.of(made), LeastSquares.of(made)
    h = spectral.basis.ridge(lam)
    solution = direct.ridge(lam)
    weight, train_error = solution.weight, solution.train_error
    assert ("_narrow_basis" in vars(direct)) == (data == "repeated columns" and not lam)
    torch.testing.assert_close(weight, spectral.basis.weight(h), rtol=0, atol=1e-10)
    assert train_error == pytest.approx(float(spectral.basis.train_error(h)), abs=1e-10)
    assert direct.held_out_error(lam) == pytest.approx(spectral.held_out_error(lam), abs=1e-10)
    by_gains = [float(spectral.test_error()(gains)) for gains in (h, 0 * h)]
    measured = [float(direct.test_error_of(solution)), float(direct.errors_of_mean()[0])]
    assert measured == pytest.approx(by_gains, rel=1e-5, abs=1e-8)
