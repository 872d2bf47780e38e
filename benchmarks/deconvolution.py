"""`CircularDeconv` against a hand-written FFT solve, PyLops, SPORCO and scikit-image."""

import sys

import numpy as np
import torch
from timing import TRAIN, process, row, timed

from denoisers import CircularDeconv

LAM = 0.1
SHAPES = [  # n_y, n_x, T, k, complex
    (500, 250, 256, 32, True),
    (250, 500, 256, 32, True),
    (500, 250, 256, 256, True),
    (128, 256, 128, 128, True),
    (128, 128, 256, 16, True),
    (384, 131, 201, 9, False),
    (160, 640, 128, 128, False),
]


def response(kernel, length):
    transform = torch.fft.ifft if kernel.is_complex() else torch.fft.ihfft
    return transform(kernel, n=length, norm="forward").permute(2, 0, 1).contiguous()


def by_hand(kernel, y):
    """One FFT, then a batched solve on the smaller side, with half the spectrum for real data."""
    real, length = not kernel.is_complex(), y.shape[-1]
    h = response(kernel, length)
    observed = (torch.fft.rfft if real else torch.fft.fft)(y.reshape(-1, *y.shape[-2:])).permute(
        2, 1, 0
    )
    ridge = LAM * torch.eye(min(h.shape[1:]), device=h.device)
    if h.shape[1] >= h.shape[2]:
        x = torch.linalg.solve(h.mH @ h + ridge, h.mH @ observed)
    else:
        x = h.mH @ torch.linalg.solve(h @ h.mH + ridge, observed)
    return (torch.fft.irfft if real else torch.fft.ifft)(x.permute(2, 1, 0), n=length).squeeze(0)


def by_lsqr(kernel, y):
    import pylops

    real, length = not kernel.is_complex(), y.shape[-1]
    h = response(kernel, length).numpy()
    observed = (np.fft.rfft if real else np.fft.fft)(y.numpy()).T
    operator = pylops.signalprocessing.Fredholm1(h, saveGt=False, usematmul=True, dtype=h.dtype)
    x = pylops.optimization.basic.lsqr(
        operator, observed.ravel(), damp=LAM**0.5, atol=1e-6, btol=1e-6, niter=500, calc_var=False
    )[0]
    return torch.from_numpy(
        (np.fft.irfft if real else np.fft.ifft)(x.reshape(len(h), -1).T, n=length)
    )


def sporco_seconds(kernel, y):
    """Its cost is linear in the frequencies, so two are timed and the time is scaled."""
    from sporco.linalg import solvemdbi_ism

    h = response(kernel, y.shape[-1])
    rows = h[:2].numpy()[:, :, None, :]
    target = np.ones((2, 1, 1, h.shape[2]), h.numpy().dtype)
    return timed(lambda: solvemdbi_ism(rows, LAM, target, 3, 1), 1)[0] * len(h) / 2


def channels(device, ny, nx, length, k, is_complex):
    dtype, wide = (
        (torch.complex64, torch.complex128) if is_complex else (torch.float32, torch.float64)
    )
    kernel = torch.randn(ny, nx, k, dtype=dtype, device=device) / (k * ny) ** 0.5
    y = torch.randn(ny, length, dtype=dtype, device=device)
    exact = by_hand(kernel.to(wide), y.to(wide))
    ours, x = timed(lambda: CircularDeconv(kernel, LAM)(y), 4)
    peers = {"torch FFT and solve": timed(lambda: by_hand(kernel, y), 4)}
    if device == "cpu":
        peers["PyLops LSQR"] = timed(lambda: by_lsqr(kernel, y), 1)
        peers["SPORCO"] = sporco_seconds(kernel, y), exact
    name = min(peers, key=lambda peer: peers[peer][0])
    errors = [float((found - exact).norm() / exact.norm()) for found in (x, peers[name][1])]
    others = ", ".join(f"{peer} {t:.2g} s" for peer, (t, _) in peers.items() if peer != name)
    case = f"{ny}×{nx}, T={length}, k={k}, {'complex' if is_complex else 'real'}"
    row(
        case, ours, name, peers[name][0], f"error {errors[0]:.0e} against {errors[1]:.0e}; {others}"
    )
    layer = CircularDeconv(kernel, LAM)
    row("the same, called again", timed(lambda: layer(y), 6)[0], name, peers[name][0])


def picture(device, side):
    from skimage.restoration import wiener

    psf = np.outer(*[np.hanning(17)[1:-1]] * 2)
    psf, image = psf / psf.sum(), np.random.default_rng(0).random((side, side))
    for dtype in (np.float64, np.float32):
        taps, y, identity = psf.astype(dtype), image.astype(dtype), np.ones((1, 1), dtype)
        kernel, observed = (torch.from_numpy(a).to(device) for a in (taps[None, None], y[None]))
        theirs, expected = timed(lambda: wiener(y, taps, LAM, identity, clip=False), 5)
        ours, x = timed(lambda: CircularDeconv(kernel, LAM)(observed), 5)
        gap = np.abs(np.roll(x[0].cpu().numpy(), (-7, -7), (0, 1)) - expected).max()
        row(
            f"{side}×{side} picture, {y.dtype}",
            ours,
            "scikit-image wiener",
            theirs,
            f"differ by {gap:.0e}",
        )


def main(device):
    torch.manual_seed(0)
    for shape in SHAPES:
        channels(device, *shape)
    for side in (255, 2048):
        picture(device, side)


def memory(device):
    layer = (
        "import torch, denoisers; kernel = torch.randn(500, 2000, 32, dtype=torch.complex64);"
        "denoisers.CircularDeconv(kernel.div_(126), 0.1)(torch.randn(500, 256))"
    )
    model = "model=deconv model.solver=exact data.ny=500 data.delta=0.25 data.length=256"
    for name, command in [
        ("layer, complex64", [sys.executable, "-c", layer]),
        (
            "train.py, complex128",
            [*TRAIN, *model.split(), "data.kernel_width=32", f"trainer.accelerator={device}"],
        ),
    ]:
        seconds, gigabytes = process(command)
        row(f"500×2000, T=256, k=32: {name}", seconds, note=f"{gigabytes:.2f} GB")
