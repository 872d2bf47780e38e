"""`CircularDeconv` against PyLops, scikit-image and FFT solves written by hand."""

from functools import partial
from itertools import product

import numpy as np
import torch
from ours import Run
from pylops.optimization.basic import lsqr
from pylops.signalprocessing import Fredholm1
from skimage.restoration import wiener
from timing import against, header, race, row, sized

import theory
from denoisers import CircularDeconv

LAM, BATCH = 0.1, 16
RUN_SIZES = ["data.ny=23 data.length=51", "", "data.ny=333 data.length=201"]
SHAPES = [  # n_y, n_x, T, k, complex
    (500, 250, 256, 32, True),
    (128, 256, 128, 128, True),
    (384, 131, 201, 9, False),
    (160, 640, 128, 128, False),
]


def response(kernel, length):
    """(frequency, n_y, n_x), with half the spectrum for real data."""
    transform = torch.fft.ifft if kernel.is_complex() else torch.fft.ihfft
    return transform(kernel, n=length, norm="forward").permute(2, 0, 1).contiguous()


def by_frequency(solve, y):
    forward, back = (
        (torch.fft.fft, torch.fft.ifft) if y.is_complex() else (torch.fft.rfft, torch.fft.irfft)
    )
    return back(solve(forward(y).permute(2, 1, 0).contiguous()).permute(2, 1, 0), n=y.shape[-1])


def ridge(h, observed):
    """A batched Cholesky solve on the smaller side."""
    tall = h.shape[1] >= h.shape[2]
    gram = h.mH @ h if tall else h @ h.mH
    gram.diagonal(0, 1, 2).add_(LAM)
    factor = torch.linalg.cholesky(gram)
    if tall:
        return torch.cholesky_solve(h.mH @ observed, factor)
    return h.mH @ torch.cholesky_solve(observed, factor)


def by_hand(kernel, y):
    return by_frequency(lambda observed: ridge(response(kernel, y.shape[-1]), observed), y)


def by_lsqr(kernel, y):
    h = response(kernel, y.shape[-1]).cpu().numpy()
    operator = Fredholm1(h, saveGt=False, usematmul=True, dtype=h.dtype)
    limits = {"atol": 1e-6, "btol": 1e-6, "niter": 500, "calc_var": False}

    def solve(observed):
        x = lsqr(operator, observed.cpu().numpy().ravel(), damp=LAM**0.5, **limits)[0]
        return observed.new_tensor(x).reshape(len(h), -1, 1)

    return by_frequency(solve, y)


def problem(device, ny, nx, length, k, is_complex):
    dtype = torch.complex64 if is_complex else torch.float32
    kernel = torch.randn(ny, nx, k, dtype=dtype, device=device) / (k * ny) ** 0.5
    y = torch.randn(BATCH, ny, length, dtype=dtype, device=device)
    return f"{ny}×{nx}, {length}, {k}, {'complex' if is_complex else 'real'}", kernel, y


def worst_error(kernel, y, timings):
    """Of any side, on the first signal and the first few frequencies, against a float64 solve."""
    double = torch.promote_types(y.dtype, torch.float64)
    h = response(kernel.to(double), y.shape[-1])[:8]
    exact = ridge(h, torch.fft.fft(y[0].to(double)).T[:8, :, None])[..., 0].T
    found = (torch.fft.fft(each.result[0].to(double))[:, :8] for each in timings)
    return f"{max((each - exact).norm() / exact.norm() for each in found):.0e}"


def first_call(case, kernel, y):
    y = y[:1]
    ours, *peers = timings = race(
        lambda: CircularDeconv(kernel, LAM)(y),
        lambda: by_lsqr(kernel, y),
        lambda: by_hand(kernel, y),
    )
    row(case, ours, *(against(ours, peer) for peer in peers), worst_error(kernel, y, timings))


def repeated(case, kernel, signals):
    """The limit is the time that it takes just to add up the inverse's values."""
    layer, h = CircularDeconv(kernel, LAM), response(kernel, signals.shape[-1])
    frozen = layer.frozen(signals)
    for _ in range(sized(40, 1)):  # until the layer has formed its inverse, as the peer has
        layer(signals[0])
    tall = h.shape[1] >= h.shape[2]
    wide = h.mH if tall else h
    solved = torch.linalg.solve(wide @ wide.mH + LAM * torch.eye(wide.shape[1]).to(h), wide)
    inverse = (solved if tall else solved.mH).resolve_conj()
    # Which layout of the matrices multiplies faster depends on the shape, so both are timed.
    by_rows, by_columns = inverse.contiguous(), inverse.mT.contiguous()
    for y in (signals[:1], signals):
        watching, ours, *peers, reading = race(
            partial(layer, y),
            partial(frozen, y),
            partial(by_frequency, by_rows.matmul, y),
            partial(by_frequency, lambda observed: (observed.mT.contiguous() @ by_columns).mT, y),
            torch.view_as_real(h).sum,
        )
        cached = min(peers, key=lambda timing: timing.seconds)
        limit = f"{reading}, {reading.seconds / ours.seconds:.0%}" if len(y) == 1 else ""
        error = worst_error(kernel, y, [watching, ours, *peers])
        sides = watching, against(watching, cached), ours, against(ours, cached)
        row(case, len(y), *sides, limit, error)


def amp_by_hand(kernel, y, x, epochs):
    """The risk after each iteration, in the data's own single precision."""
    h, (y, x) = (
        response(kernel, y.shape[-1]),
        (torch.fft.fft(side).permute(2, 0, 1).contiguous() for side in (y, x)),
    )
    forward, back, delta = h.mT.contiguous(), h.conj().resolve_conj(), h.shape[1] / h.shape[2]
    a, estimate, z = float(theory.shrinkage(delta, LAM)), torch.zeros_like(x), torch.zeros_like(y)
    for _ in range(epochs):
        z = (y - estimate @ forward).add_(z, alpha=a / delta)
        estimate = (z @ back).add_(estimate).mul_(a)
        errors = torch.view_as_real(estimate - x).square().mean((0, 2, 3)) * 2 / len(x)
    return errors


def whole_run(device, solver, size):
    """`model=deconv`. Each side makes the data, and scores the training and test signals."""
    run = Run(f"model=deconv model.solver={solver} model.lam={LAM} {size}", device)
    epochs = run.untrained().default_epochs

    def expert():
        problem = run.source().convolution()
        y, x = map(torch.cat, zip(problem.test, problem.train, strict=True))
        if solver == "amp":
            errors = amp_by_hand(problem.kernel, y, x, epochs)
        else:
            errors = 2 * torch.view_as_real(by_hand(problem.kernel, y) - x).square().mean((1, 2, 3))
        return float(errors[: len(problem.test.y)].mean())

    full, bare, peer, data = race(run.full, run.bare, expert, lambda: run.source().convolution())
    check = f"{bare.result.result['test_risk']:.5f}, {peer.result:.5f}"
    row(f"`{solver}`, {size or 'by default'}", full, bare, against(bare, peer), data, check)


def picture(device, side):
    psf = np.outer(*[np.hanning(17)[1:-1]] * 2)
    taps = (psf / psf.sum()).astype(np.float32)
    y = np.random.default_rng(0).random((side, side), np.float32)
    kernel, observed = (torch.from_numpy(a).to(device) for a in (taps[None, None], y[None]))

    def in_torch():
        h = torch.fft.rfft2(kernel[0], s=y.shape)
        return torch.fft.irfft2(torch.fft.rfft2(observed) * h / (h * h.conj() + LAM), s=y.shape)

    ours, usual, best, least = race(
        lambda: CircularDeconv(kernel, LAM)(observed),
        lambda: wiener(y, taps, LAM, np.ones((1, 1), np.float32), clip=False),
        in_torch,
        lambda: torch.fft.irfft2(torch.fft.rfft2(observed), s=y.shape),
    )
    x = ours.result[0].cpu().numpy()
    others = np.roll(usual.result, (7, 7), (0, 1)), best.result[0].cpu().numpy()
    gap = max(np.abs(x - other).max() for other in others)
    row(f"{side}×{side}", ours, against(ours, usual), against(ours, best), least, f"{gap:.0e}")


def main(device, only):
    torch.manual_seed(0)
    shapes = sized(SHAPES, [(12, 8, 16, 4, True), (8, 12, 15, 4, False)])

    def first():
        header("n_y×n_x, T, k", "first call", "PyLops' LSQR", "torch Cholesky", "worst error")
        for shape in shapes:
            first_call(*problem(device, *shape))

    def again():
        sides = "the layer", "cached inverse", "`frozen`", "cached inverse"
        header("n_y×n_x, T, k", "signals", *sides, "reading the inverse", "worst error")
        for shape in shapes:
            repeated(*problem(device, *shape))

    def pictures():
        peers = "scikit-image's `wiener`", "torch FFT"
        header("one picture, 15×15 PSF", "ours", *peers, "torch's two FFTs alone", "differ by")
        for side in sized((255, 2048), (32,)):
            picture(device, side)

    def runs():
        header("run", "ours", "ours, bare", "expert's script", "making the data", "risks")
        for solver, size in product(("exact", "amp"), sized(RUN_SIZES, RUN_SIZES[:1])):
            whole_run(device, solver, size)

    for part in (first, again, pictures, runs):
        if not only or any(text in part.__name__ for text in only):
            part()
