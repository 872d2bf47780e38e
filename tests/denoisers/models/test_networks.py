from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from scipy import ndimage
from sklearn.datasets import load_digits

import denoisers
from denoisers.linalg.gram import linear


def test_relu_nears_its_optimum_and_its_exact_risk_is_right(train, source, capsys):
    run = train("model=relu data.n=64 data.alpha=48 model.start=random model.steps=1000")
    assert run["optimal_risk"] == pytest.approx(0.6)
    assert 0.6 < run["test_risk"] < 0.6 * 1.03
    assert "cannot beat linear" in capsys.readouterr().out
    y, x = source("subspace", n=64).test
    assert float((denoisers.load(run.folder)(y) - x).square().sum(1).mean()) / 16 == pytest.approx(
        run["test_risk"], rel=0.01
    )


def test_relu_beats_linear_on_digits(train):
    np.save("digits.npy", load_digits().data / 16)
    relu, linear = (
        train(f"model={model} data=files data.path=digits.npy data.sigma=0.25")
        for model in ("relu", "linear")
    )
    assert relu["test_risk"] < 0.96 * linear["test_risk"]


def test_mlp_wins_on_sparse_data_and_not_on_gaussian(train, source):
    run = train("model=mlp data=sparse")
    closed = (run["linear_optimal_risk"] - run["test_risk"]) / (
        run["linear_optimal_risk"] - run["optimal_risk"]
    )
    assert 0.75 < closed < 1.02
    gaussian = train("model=mlp data.n=32 data.alpha=2048 model.width=32 model.steps=2000")
    data = source("subspace", n=32)
    (y, x), basis = data.test, data.covariance.basis.float()
    best = float((y @ basis @ basis.T / 1.25 - x).square().sum(1).mean()) / 8  # 0.2, but for chance
    assert best <= min(gaussian.curve("test")) < 0.21


def test_weights_are_chosen_on_validation_and_not_on_test(train):
    rng = np.random.default_rng(0)
    np.save("train.npy", rng.standard_normal((60, 3)) @ rng.standard_normal((3, 24)))
    runs = []
    for scale in (1, 5):
        np.save(f"test{scale}.npy", scale * rng.standard_normal((30, 24)))
        runs.append(
            train(
                "model=mlp model.steps=600 data=files data.path=train.npy "
                f"data.test_path=test{scale}.npy data.sigma=1 data.redraw_noise=false"
            )
        )
    assert runs[0]["weights"] == runs[1]["weights"]
    assert "6 validation pairs" in runs[0]["weights"] and "step 600" not in runs[0]["weights"]
    assert runs[0]["test_risk"] != pytest.approx(runs[0].curve("test")[-1])


@pytest.mark.parametrize("extra", ["", "model.batch_norm=true trainer.precision=bf16-mixed"])
def test_dncnn_denoises_and_shows_examples(train, source, photos, extra):
    run = train(
        f"model=dncnn data.path={photos} model.width=16 model.depth=4 model.steps=300 "
        f"data.patch=16 theory=false {extra}"
    )
    blurred = [
        [np.mean((ndimage.uniform_filter(y[0, 0], side) - x[0, 0].numpy()) ** 2) for side in (3, 5)]
        for y, x in source(path=photos, patch=16).whole_test_images()
    ]
    assert run["image_psnr"] > (-10 * np.log10(blurred)).mean(0).max() + 1.5
    assert run["image_psnr"] > 25
    assert "clean, noisy, restored/0" in run.events().Tags()["images"]


def test_the_schedule_ends_with_a_time_limit(train):
    run = train("model=mlp data.n=16 model.steps=1000000 trainer.max_time=00:00:00:02")
    optimizer = torch.load(run.folder / "model.ckpt")["optimizer_states"][0]
    assert 0 <= optimizer["param_groups"][0]["lr"] / run["lr"] < 0.001


def test_the_published_network_has_its_size(train, photos):
    run = train(
        f"model=dncnn17 data.path={photos} data.images=1 data.test_fraction=0.02 "
        "trainer.max_epochs=0"
    )
    assert sum(p.numel() for p in denoisers.load(run.folder).parameters()) == 556_096


def test_psnr_does_not_depend_on_the_batch_size(train):
    rng = np.random.default_rng(0)
    for folder in ("clean", "noisy"):
        Path(folder).mkdir()
    for index in range(10):
        image = rng.random((16, 16), np.float32)
        tifffile.imwrite(f"clean/{index}.tif", image)
        tifffile.imwrite(
            f"noisy/{index}.tif",
            image + 0.05 * (index + 1) * rng.standard_normal((16, 16), np.float32),
        )
    common = "model=dncnn data.path=clean data.noisy_path=noisy data.patch=16"
    common += " data.test_fraction=0.5 trainer.max_epochs=0"
    runs = [train(f"{common} model.batch_size={size}") for size in (1, 2, 5)]
    assert len({(run["psnr"], run["image_psnr"], run["peak"]) for run in runs}) == 1


@pytest.mark.parametrize("model", ["linear", "mlp model.steps=500"])
def test_output_is_in_the_targets_units(train, model):
    rng = np.random.default_rng(0)
    clean = rng.standard_normal((2000, 2)) @ rng.standard_normal((2, 12))
    noisy = clean + 0.1 * rng.standard_normal(clean.shape)
    np.save("clean.npy", 5000 + 1000 * clean)
    np.save("noisy.npy", noisy)
    run = train(f"model={model} data=files data.path=clean.npy data.noisy_path=noisy.npy")
    restored = denoisers.load(run.folder)(torch.tensor(noisy)).numpy()
    assert (
        np.sqrt(np.mean((restored - 5000 - 1000 * clean) ** 2)) < 60 < 1000 * np.std(noisy - clean)
    )


@pytest.mark.parametrize("width", [16, 512])
def test_an_mlp_is_the_same_with_no_trainer(width):
    rows = np.random.default_rng(0).laplace(size=(900, 128)).cumsum(1) / 10
    settings = {"model": "mlp", "axes": "NT", "width": width, "steps": 25, "epoch_steps": 10}
    alone, under_trainer = (
        denoisers.fit(rows, 0.5, theory=False, device="cpu", trainer=others, **settings)
        for others in ({}, {"logger": False})
    )
    assert alone.rows == under_trainer.rows and len(alone.rows) == 4
    assert alone.result["weights"] == under_trainer.result["weights"]
    torch.testing.assert_close(alone.state_dict(), under_trainer.state_dict(), rtol=0, atol=0)


def test_large_layers_have_torchs_own_gradients():
    draw = partial(torch.randn, generator=torch.Generator().manual_seed(0), requires_grad=True)
    parts, found = (draw(64, 300), draw(500, 300), draw(500)), []
    for layer in (linear, torch.nn.functional.linear):
        first = torch.autograd.grad((layer(*parts) / 20).tanh().sum(), parts, create_graph=True)
        found.append(first + torch.autograd.grad(first[0].square().sum(), parts))
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)
