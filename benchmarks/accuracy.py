"""Measured beside predicted at full size, and restored images beside scikit-image's."""

import itertools
import tempfile
from pathlib import Path

import imageio.v3 as iio
import numpy as np
import ours
import torch
from real_data import digits, image_sets
from scipy.signal import wiener
from skimage.restoration import denoise_wavelet
from skimage.restoration import wiener as skimage_wiener
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from timing import row, timed

import denoisers
import theory

AR = "data.ar=0.9 data.signal_var=0.526316 data.sigma=0.316228"
PAPER = "model=deconv data.ny=500 data.length=256 data.kernel_width=32 checkpoint=false"


def worst_epoch(setting, device):
    with tempfile.TemporaryDirectory() as folder:
        result = ours.train(setting, device, folder)
        events = EventAccumulator(folder, {"scalars": 0}).Reload()
        test, predicted = (
            np.array([e.value for e in events.Scalars(f"risk/{n}")]) for n in ("test", "theory")
        )
    return np.abs(test / predicted - 1).max(), result


def synthetic(device):
    cases = {
        "linear and pca, n=1000": [
            f"model={m} data.n=1000 data.alpha={a}" for m in ("linear", "pca") for a in (0.5, 1, 2)
        ],
        "random_features, n=300": [
            f"model=random_features data.n=300 model.lam=0.01 model.width={w} model.solver={s}"
            for w in (150, 300, 600, 1200, 2400)
            for s in ("gd", "exact")
        ],
    }
    for name, settings in cases.items():
        print(
            f"{name}: worst gap at any epoch "
            f"{max(worst_epoch(s, device)[0] for s in settings):.2%}",
            flush=True,
        )


def deconvolution(device):
    gaps = []
    for signal, delta in itertools.product(["", AR, f"{AR} data.innovations=sign"], (0.5, 1, 2)):
        setting = (
            f"{PAPER} {signal} data.delta={delta} data.samples=1 model.solver=exact model.lam=0.01"
        )
        results = [ours.fitter(f"{setting} seed={seed}", device)() for seed in range(3)]
        gaps.append(np.mean([r["test_risk"] / r["theory_risk"] - 1 for r in results]))
    print(f"exact, the paper's size, λ=0.01: worst gap {np.abs(gaps).max():.2%}", flush=True)
    for delta, lam in [(0.5, 0.1), (1, 0.01), (2, 0.01)]:
        setting = f"{PAPER} {AR} data.delta={delta} data.samples=1 model.lam={lam}"
        gap, amp = worst_epoch(f"{setting} model.solver=amp", device)
        exact = ours.fitter(f"{setting} model.solver=exact", device)()["test_risk"]
        print(
            f"AMP, δ={delta}, λ={lam}: worst gap {gap:.2%}; ends "
            f"{abs(amp['test_risk'] / exact - 1):.0e} from exact",
            flush=True,
        )
    learned = ours.fitter(f"{PAPER} {AR}", device)()
    print(
        f"learned λ(ω): mse {learned['test_mse']:.4f}, "
        f"{learned['test_risk'] / learned['optimal_risk'] - 1:+.2%} from the best"
    )


def real_data(device, photos):
    """Measured less predicted PSNR of tuned ridge: the mean over seeds, worst over the grid."""
    alphas, sets = np.array([0.25, 1, 4, 32]), image_sets(photos)
    with tempfile.TemporaryDirectory() as folder:
        cases = [(f"photographs, patch {side}", photos, side) for side in (8, 12, 16)]
        for name, array in (
            ("textures", sets["textures"]),
            ("microscopy", sets["microscopy"]),
            ("digits", digits()),
        ):
            np.save(path := Path(folder, f"{name}.npy"), array)
            cases.append((name, path, 8 if array.ndim == 3 else 64))
        for name, path, side in cases:
            sizes = (
                alphas.clip(max=16 if name == "digits" else None) * (64 if side == 64 else side**2)
            ).astype(int)
            for sigma in (15, 25, 50):
                curve = denoisers.learning_curve(
                    sizes,
                    32 if side in (8, 64) else 8,
                    data="files",
                    path=path,
                    patch=side,
                    sigma=sigma / 255,
                    device=device,
                )
                means = curve.groupby("samples")[["test_risk", "theory_risk"]].mean()
                print(
                    f"{name}, σ={sigma}: "
                    f"{(10 * np.log10(means.theory_risk / means.test_risk)).round(3).tolist()} dB",
                    flush=True,
                )
    y, x = (
        side.double().numpy()
        for side in ours.source("files", path=photos, patch=16).pairs("pool", 30_000)
    )
    row(
        "per-sample prediction, n=256",
        timed(lambda: theory.Pool(y, x).ridge(256, 0.01).errors(y, x), 1)[0],
    )


def restoring(device, photos, test_photos, model="linear"):
    sigma, rng = 25 / 255, np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        result = ours.train(
            f"model={model} data=files data.path={photos} data.test_path={test_photos} "
            "data.sigma=25/255",
            device,
            folder,
        )
        restorer = denoisers.load(folder, device=device)
    methods = {
        f"{model} ({result['seconds']:.0f} s of training)": lambda y: restorer(
            torch.tensor(y)
        ).numpy()
    }
    methods |= {f"SciPy wiener {k}×{k}": lambda y, k=k: wiener(y, k, sigma**2) for k in (3, 5)}
    methods["scikit-image wavelet"] = lambda y: denoise_wavelet(
        y, sigma, "sym8", rescale_sigma=True
    )
    methods |= {
        f"scikit-image wiener, balance {b}": lambda y, b=b: skimage_wiener(y, np.ones((1, 1)), b)
        for b in (0.1, 0.2, 0.4)
    }
    clean = [iio.imread(path) / 255 for path in sorted(test_photos.iterdir())]
    noisy = [image + sigma * rng.standard_normal(image.shape) for image in clean]
    for name, method in methods.items():
        scores = [
            -10 * np.log10(np.mean((method(y) - x) ** 2)) for y, x in zip(noisy, clean, strict=True)
        ]
        print(f"{name}: {np.mean(scores):.2f} dB", flush=True)
