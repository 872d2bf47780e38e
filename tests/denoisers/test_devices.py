"""Every model and layer on CUDA against the CPU; and, without a GPU, for misplaced tensors."""

import os
import subprocess
import sys

import numpy as np
import pytest
import skimage.data
import torch
from scipy import ndimage

import denoisers
from denoisers.callbacks.prediction import RiskHistory
from denoisers.data.stream import Stream
from denoisers.models import soap

NET = "model.steps=20 model.epoch_steps=5"
MODELS = [
    "model=linear data.n=48",
    "model=linear data.n=48 data.alpha=0.5 model.solver=exact model.lam=auto",
    "model=linear data.n=48 model.batch_size=20 data.redraw_noise=true",
    "model=linear data.n=48 model.batch_size=20 data.target_sigma=0.5",
    "model=linear data.n=48 model.batch_size=20 model.loss=sure",
    "model=shrinkage data.n=48",
    "model=pca data.n=48",
    "model=pca data=power_law data.n=48",
    "model=random_features data.n=48 model.width=60",
    "model=linear data=files data.path=PHOTOS data.alpha=4 data.photons=50",
    f"model=relu data.n=48 {NET}",
    f"model=relu data=files data.path=PHOTOS {NET}",
    f"model=mlp data=sparse data.alpha=8 {NET}",
    f"model=dncnn data.path=PHOTOS model.width=8 model.depth=3 trainer.precision=32 {NET}",
    f"model=unet data.path=PHOTOS model.width=8 data.sigma=[0.05,0.2] trainer.precision=32 {NET}",
    *(
        f"model=deconv data.ny=24 data.length=32 data.kernel_width=4 data.ar=0.5 model.solver={s}"
        for s in ("gd", "exact", "amp")
    ),
    "model=deconv data=files data.path=PHOTOS data.kernel=psf.npy",
    "model=deconv data.ny=24 data.length=32 data.density=0.1 data.sigma=0.1 model.solver=vamp",
]


@pytest.fixture(params=MODELS)
def setting(request, photos):
    np.save("psf.npy", np.outer([1, 2, 1], [1, 2, 1]))
    epochs = (
        "" if "exact" in request.param or "shrinkage" in request.param else " trainer.max_epochs=4"
    )
    return request.param.replace("PHOTOS", str(photos)) + epochs


def test_no_tensor_is_made_without_a_device(train, setting):
    expected = train(setting)["test_risk"]
    with torch.device("meta"):
        assert train(setting)["test_risk"] == pytest.approx(expected)


@pytest.mark.cuda
def test_models_match_the_cpu(train, setting, monkeypatch):
    own_draws = train(f"{setting} trainer.accelerator=auto")
    monkeypatch.setattr(Stream, "_drawn_on", lambda _: torch.device("cpu"))
    cpu, gpu = train(setting), train(f"{setting} trainer.accelerator=cuda")
    assert gpu["device"] == own_draws["device"] != "cpu"
    assert gpu.curve("test") == pytest.approx(
        cpu.curve("test"), rel=5e-3 if "model.width=8" in setting else 1e-4
    )
    assert gpu["theory_risk"] == pytest.approx(cpu["theory_risk"], rel=1e-4)
    assert own_draws["test_risk"] == pytest.approx(cpu["test_risk"], rel=0.3)


@pytest.mark.cuda
def test_no_step_waits_for_the_host(train, setting, monkeypatch):
    end_epoch = RiskHistory.on_train_epoch_end

    def watch_the_middle_epochs(self, trainer, model):
        end_epoch(self, trainer, model)
        torch.cuda.set_sync_debug_mode(
            "error" if trainer.current_epoch < trainer.max_epochs - 1 else 0
        )

    def may_wait(covariances, decompose=soap._eigenvectors):
        """SOAP's eigendecomposition is the one exception."""
        mode = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode(0)
        bases = decompose(covariances)
        torch.cuda.set_sync_debug_mode(mode)
        return bases

    monkeypatch.setattr(soap, "_eigenvectors", may_wait)
    monkeypatch.setattr("denoisers.callbacks.prediction._SECONDS_BETWEEN_READS", 1e9)
    monkeypatch.setattr(RiskHistory, "on_train_epoch_end", watch_the_middle_epochs)
    try:
        assert train(f"{setting} trainer.accelerator=cuda")["device"] != "cpu"
    finally:
        torch.cuda.set_sync_debug_mode(0)


@pytest.mark.cuda
@pytest.mark.parametrize(
    "model",
    ["linear", f"dncnn {NET} trainer.precision=16-mixed", "deconv data=files data.kernel=psf.npy"],
)
def test_a_gpu_checkpoint_restores_alike_without_one(train, command, photos, model):
    np.save("psf.npy", np.outer([1, 2, 1], [1, 2, 1]))
    np.save("in.npy", np.random.default_rng(0).random((1, 70, 50)))
    run = train(f"model={model} data=files data.path={photos} trainer.accelerator=cuda")
    command(f"apply {run.folder} in.npy gpu.npy --device cuda")
    without = [sys.executable, "-m", "denoisers.cli", "apply", run.folder, "in.npy", "cpu.npy"]
    subprocess.run(without, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, check=True)
    assert np.load("gpu.npy") == pytest.approx(np.load("cpu.npy"), abs=2e-3)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("shape", [(1, 1, 3, 3), (40, 24, 4), (24, 40, 16), (130, 100, 6)])
@pytest.mark.parametrize("dtype", [torch.float32, torch.complex64, torch.float64])
@pytest.mark.parametrize("lam", [0.1, 0.0])
def test_layers_match_the_cpu_even_with_tf32_on(device, shape, dtype, lam, request, monkeypatch):
    if shape[2] == 4:  # as if it were huge
        monkeypatch.setattr("denoisers.linalg.memory._CHUNK_VALUES", 64)
    torch.manual_seed(0)
    kernel = torch.randn(shape, dtype=dtype) / (shape[0] * shape[2]) ** 0.5
    kernel[0, 0].view(-1)[0] += 3
    y = torch.randn(2, shape[0], *[18] * (len(shape) - 2), dtype=dtype)

    def solve(place):
        taps = kernel.to(place, copy=True).requires_grad_()
        x = denoisers.CircularDeconv(taps, lam)(y.to(place))
        fixed = denoisers.CircularDeconv(taps.detach(), lam)(y.to(place))
        parts = (
            x,
            fixed,
            denoisers.CircularConv(taps)(x),
            *torch.autograd.grad(x.abs().square().sum(), taps),
        )
        return [part.detach().cpu() for part in parts]

    expected = solve("cpu")
    request.addfinalizer(lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "none"))
    torch.backends.cuda.matmul.fp32_precision = "tf32"
    with torch.device("meta" if device == "meta" else "cpu"):
        found = solve("cpu" if device == "meta" else device)
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=True)):
        # The backward pass runs outside the layer, under the program's own TF32 setting.
        tolerance = 1e-10 if dtype == torch.float64 else 5e-3 if index == 3 else 3e-5
        assert (ours - theirs).norm() < tolerance * theirs.norm()


@pytest.mark.cuda
def test_learning_curve_and_forecast_match_the_cpu(command, photos, monkeypatch):
    monkeypatch.setattr(Stream, "_drawn_on", lambda _: torch.device("cpu"))
    estimators = ["ridge", "pca", "early_stop", "oracle_stop"]
    curves = [
        denoisers.learning_curve([20, 90], 1, estimators, n=48, device=d) for d in ("cpu", "cuda")
    ]
    assert curves[1].test_risk.tolist() == pytest.approx(curves[0].test_risk.tolist(), rel=1e-6)
    assert (
        len({command(f"forecast {photos} --sigma 0.1 --device {d}") for d in ("cpu", "cuda")}) == 1
    )


def noisy_case(name):
    """Clean data, a noisy copy, and `fit`'s settings."""
    rng, clean = np.random.default_rng(0), skimage.data.camera()[64:320, 128:384] / 255
    if name == "volume":
        clean = ndimage.gaussian_filter(rng.standard_normal((32, 64, 64)), 2) * 4
    if name in ("signals", "repeats"):
        clean = ndimage.gaussian_filter1d(clean, 2) if name == "signals" else np.stack([clean] * 3)
    noise = 0.1 * rng.standard_normal(clean.shape)
    if name == "correlated":
        noise = 2.4 * ndimage.gaussian_filter(noise, 0.7)
    noisy = rng.poisson(8 * clean) / 8 if name == "photons" else clean + noise
    axes = {"volume": "ZHW", "signals": "NT", "repeats": "NHW"}.get(name)
    return clean, noisy, {"axes": axes, "repeats": name == "repeats"}


@pytest.mark.cuda
@pytest.mark.parametrize("name", ["white", "photons", "correlated", "repeats", "volume", "signals"])
def test_noisy_data_alone_restores_as_on_the_cpu(name, monkeypatch):
    monkeypatch.setattr(Stream, "_drawn_on", lambda _: torch.device("cpu"))
    clean, noisy, settings = noisy_case(name)
    settings |= {"width": 16, "depth": 1, "steps": 60, "batch_size": 4}
    cpu, gpu = (denoisers.fit(noisy=noisy, device=d, **settings) for d in ("cpu", "cuda"))
    errors = [np.mean((model(noisy) - clean) ** 2) for model in (cpu, gpu)]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)
    assert errors[1] < 0.8 * np.mean((noisy - clean) ** 2)
    assert gpu.result["estimated_mse"] == pytest.approx(cpu.result["estimated_mse"], rel=0.1)


@pytest.mark.cuda
def test_deblurring_matches_the_cpu(command):
    clean, noisy, _ = noisy_case("white")
    psf = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256
    np.save("psf.npy", psf)
    np.save("in.npy", blurred := ndimage.convolve(clean, psf) + (noisy - clean) / 10)
    denoisers.fit(clean, sigma=[0.01, 0.2], width=16, steps=100, device="cuda").save("prior.ckpt")
    for device in ("cpu", "cuda"):
        command(f"apply prior.ckpt in.npy {device}.npy --psf psf.npy --axes HW --device {device}")
    command("restore in.npy alone.npy --psf psf.npy --axes HW --device cuda")
    assert np.load("cuda.npy") == pytest.approx(np.load("cpu.npy"), abs=5e-3)
    for name in ("cuda.npy", "alone.npy"):
        assert np.mean((np.load(name) - clean) ** 2) < 0.8 * np.mean((blurred - clean) ** 2)


@pytest.mark.cuda
def test_a_networks_forecast_matches_the_cpu(photos, monkeypatch):
    monkeypatch.setattr(Stream, "_drawn_on", lambda _: torch.device("cpu"))
    settings = {"model": "unet", "width": 8, "depth": 1, "steps": 60, "batch_size": 4}
    cpu, gpu = (denoisers.forecast(photos, 0.1, device=d, **settings) for d in ("cpu", "cuda"))
    assert gpu.now["psnr"] == pytest.approx(cpu.now["psnr"], abs=0.1)
