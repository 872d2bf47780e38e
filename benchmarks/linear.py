"""Linear denoisers, by full-batch descent and in closed form, beside two peers each."""

import tempfile
from pathlib import Path

import expert
import imagecodecs
import imageio.v3 as iio
import machine
import numpy as np
import plain
import torch
from ours import Run, curve
from PIL import Image
from real_data import crops, shipped
from sklearn.linear_model import Ridge, RidgeCV
from timing import near, peers_header, peers_row, race, sized

import denoisers
from denoisers.models.flops import of_least_squares

LR, EPOCHS, PLAIN_EPOCHS, SIGMA = 0.1, 200, 10, 0.1


def least_squares_limit(bare, device, samples, inputs, outputs, tuned=True, other=0.0):
    """`other` is the time of further work that no method can leave out."""
    solving = machine.arithmetic(of_least_squares(samples, inputs, outputs), device)
    return near(bare, other + solving + (machine.eigenbasis(inputs, device) if tuned else 0))


def descent(device, n, alpha):
    run = Run(f"data.n={n} data.alpha={alpha} model.lr={LR} trainer.max_epochs={EPOCHS}", device)
    (y, x), risk = run.pairs(), expert.subspace_risk(run.source().covariance.basis.float(), 0.5)
    full, bare, data, usual, best = race(
        run.full,
        run.bare,
        run.pairs,
        lambda: plain.descend(y, x, risk, LR, PLAIN_EPOCHS),
        lambda: expert.descend(y, x, risk, LR, EPOCHS),
    )
    gap = max(
        (curve(bare.result)[: len(peer.result)] / torch.tensor(peer.result) - 1).abs().max()
        for peer in (usual, best)
    )
    peers = usual.times(EPOCHS / PLAIN_EPOCHS) + data, best + data
    peers_row(f"descent, n={n}, α={alpha}", full, bare, *peers, f"curves within {gap:.0e}")


def ridge(device, n, lam):
    run = Run(f"data.n={n} model.solver=exact model.lam={lam}", device)
    y, x = (side.double() for side in run.pairs())
    arrays, size = (y.cpu().numpy(), x.cpu().numpy()), len(y)
    tuned = RidgeCV(size * np.geomspace(1e-4, 10, 10), fit_intercept=False)
    peer = tuned if lam == "auto" else Ridge(size * lam, fit_intercept=False)

    def expertly():
        if lam == "auto":
            return expert.tuned_ridge(y.T @ y, y.T @ x, x.square().sum(), size)
        return expert.ridge(y.T @ y, y.T @ x, size * lam)

    full, bare, data, usual, best = race(
        run.full, run.bare, run.pairs, lambda: peer.fit(*arrays).coef_, expertly
    )
    risk = expert.subspace_risk(run.source().covariance.basis, 0.5)
    risks = bare.result.result["test_risk"], risk(y.new_tensor(usual.result)), risk(best.result)
    check = "risks " + ", ".join(f"{each:.4f}" for each in risks)
    limit = least_squares_limit(bare, device, size, n, n // 4, lam == "auto")
    peers_row(f"ridge, n={n}, λ={lam}", full, bare, usual + data, best + data, check, limit)


def by_hand(y, x, test_y):
    """Tuned ridge with an intercept, fitted in double precision and applied in that of the test."""
    w, bias = expert.centred_ridge(torch.as_tensor(y).double(), torch.as_tensor(x).double())
    test_y = torch.as_tensor(test_y)
    return torch.addmm(bias.to(test_y), test_y, w.T.to(test_y)).cpu().numpy()


def by_scikit_learn(y, x, test_y):
    y, x, test_y = (torch.as_tensor(each).cpu().double().numpy() for each in (y, x, test_y))
    return RidgeCV(np.geomspace(0.01, 1e3, 10)).fit(y, x).predict(test_y)


def in_decibels(timings):
    return "dB " + ", ".join(f"{-10 * np.log10(each.result):.2f}" for each in timings[1:])


def random_features(device, n, width):
    """Every side draws the pairs, fits a tuned read-out, and tests it on as many pairs."""
    run = Run(f"model=random_features model.solver=exact data.n={n} model.width={width}", device)
    projection = run.untrained().features.projection

    def peer(restore):
        source = run.source()
        (y, x), test = source.pairs("train", source.samples), source.test
        restored = restore((y @ projection.T).relu(), x, (test.y @ projection.T).relu())
        return np.mean((restored - test.x.cpu().numpy()) ** 2)

    timings = race(
        lambda: run.full().result["test_mse"],
        lambda: run.bare().result["test_mse"],
        lambda: peer(by_scikit_learn),
        lambda: peer(by_hand),
    )
    tested = 4 * run.source().test_samples * n * width
    drawing = race(lambda: run.source().stream().normal(run.source().test_samples, n))[0].seconds
    other = drawing + machine.arithmetic(tested, device, torch.float32)
    limit = least_squares_limit(timings[1], device, 2 * n, width, n // 4, other=other)
    peers_row(f"random features, n={n}, width {width}", *timings, in_decibels(timings), limit)


def on_files(device, count):
    """Every side reads a folder, cuts 8×8 patches, adds noise, fits, and tests on a fifth."""
    pictures = (255 * crops(shipped()["photographs"], (176, 176), count)).astype(np.uint8)
    with tempfile.TemporaryDirectory() as name:
        train, test = Path(name, "train"), Path(name, "test")
        for index, picture in enumerate(pictures):
            (folder := train if index % 5 else test).mkdir(exist_ok=True)
            iio.imwrite(folder / f"{index}.png", picture)
        data = f"data=files data.path={train} data.test_path={test} data.sigma={SIGMA}"
        run = Run(f"{data} model.solver=exact", device)

        def pairs(folder):
            stack = torch.from_numpy(np.stack([Image.open(path) for path in folder.iterdir()]))
            x = stack.to(device).unfold(1, 8, 8).unfold(2, 8, 8).reshape(-1, 64) / 255
            return x + SIGMA * torch.randn_like(x), x

        def peer(restore):
            test_y, test_x = pairs(test)
            return np.mean((restore(*pairs(train), test_y) - test_x.cpu().numpy()) ** 2)

        timings = race(
            lambda: run.full().result["test_mse"],
            lambda: run.bare().result["test_mse"],
            lambda: peer(by_scikit_learn),
            lambda: peer(by_hand),
        )
        files = [path.read_bytes() for path in Path(name).glob("*/*")]
    (decoding,) = race(lambda: list(map(imagecodecs.png_decode, files)))
    limit = least_squares_limit(timings[1], device, 387 * count, 64, 64, other=decoding.seconds)
    peers_row(f"tuned ridge on {count} files", *timings, in_decibels(timings), limit)


def small_fit(device, count):
    """`denoisers.fit` on an array. Every side adds the noise, fits, and tests on as many more."""
    clean, test = np.split(crops(shipped()["photographs"], (8, 8), 2 * count), 2)

    def ours(theory):
        settings = {"model": "linear", "solver": "exact", "axes": "NHW", "device": device}
        return denoisers.fit(clean, SIGMA, test=test, theory=theory, **settings).result["test_mse"]

    def peer(restore):
        rng, rows = np.random.default_rng(0), [side.reshape(count, -1) for side in (clean, test)]
        y, test_y = (side + SIGMA * rng.standard_normal(side.shape) for side in rows)
        return np.mean((restore(y, rows[0].astype(float), test_y) - rows[1]) ** 2)

    timings = race(
        lambda: ours(True),
        lambda: ours(False),
        lambda: peer(by_scikit_learn),
        lambda: peer(by_hand),
    )
    limit = least_squares_limit(timings[1], device, count, 64, 64)
    peers_row(f"`fit`, {count:,} patches of 8×8", *timings, in_decibels(timings), limit)


def main(device, only=()):
    cases = [(descent, *each) for each in sized([(512, 2), (1024, 8)], [(32, 2)])]
    cases += [(ridge, sized(1024, 32), lam) for lam in (0.05, "auto")]
    cases += [(random_features, *each) for each in sized([(64, 128), (512, 512)], [(16, 16)])]
    cases += [(on_files, count) for count in sized((40, 400), (5,))]
    cases += [(small_fit, count) for count in sized((300, 10_000), (300,))]
    peers_header()
    for compare, *sizes in cases:
        if not only or any(text in compare.__name__ for text in only):
            compare(device, *sizes)
