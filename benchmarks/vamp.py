"""VAMP against its state evolution, and against FISTA in torch at reaching LASSO's error."""

from functools import partial
from itertools import islice, product

import torch
from timing import against, header, race, row, sized

from denoisers import CircularConv
from denoisers.layers.priors import SparsePrior
from denoisers.layers.vamp import VampDeconv
from denoisers.training.options import TrainerOptions
from denoisers.training.presets import matched, named, preset
from denoisers.training.run import train
from theory.vamp import sparse_error_curve, vamp_evolution

DATA = {"delta": 0.5, "kernel_width": 8, "density": 0.1, "sigma": 0.1, "samples": 1}
LEVEL = 1.05  # an error within this factor of LASSO's has reached it


def agreement(device, data, prior):
    source, model = matched(
        named("data", "conv", **data), named("model", "deconv", solver="vamp", prior=prior)
    )
    options = {"accelerator": device, "max_epochs": 10, "enable_progress_bar": False}
    fitted = train(
        partial(source, seed=0), model, TrainerOptions.of(**preset("trainer", "default") | options)
    )
    history, result = fitted.history, fitted.result
    gap = (history.test / history.get("theory", float("nan")) - 1).abs().max(skipna=False)
    risks = (f"{result[f'{name}_risk']:.3g}" for name in ("test", "optimal", "linear"))
    row("complex" if data["complex"] else "real", prior, f"{gap:.1%}", *risks)


def fista(conv, y, lam, step):
    """Beck and Teboulle's iterates, with O'Donoghue and Candès's restart.

    It filters by `CircularConv`, which at this size is quicker than a product at every frequency.
    """
    x = ahead = torch.zeros_like(conv.adjoint(y))
    t = 1.0
    while True:
        moved = torch.add(ahead, conv.adjoint(conv(ahead).sub_(y)), alpha=-step)
        new = torch.nn.functional.softshrink(moved, lam * step)
        change = new - x
        t = 1.0 if (ahead - new).flatten() @ change.flatten() > 0 else t
        following = (1 + (1 + 4 * t * t) ** 0.5) / 2
        x, ahead, t = new, torch.add(new, change, alpha=(t - 1) / following), following
        yield x


def vamp(layer, y):
    observed, state = layer.start(y)
    while True:
        state = layer.step(observed, state)
        yield state.estimate


def after(iterates, count):
    return next(islice(iterates, count - 1, None))


def speed(device, data):
    source = named("data", "conv", **data)(seed=0, device=torch.device(device))
    kernel, (y, x) = source.kernel, next(source.blocks("test", 16))
    conv, prior = CircularConv(kernel), SparsePrior(data["density"], 1.0)
    exact = VampDeconv(kernel, data["sigma"], prior)
    exact.start(y, factorise=True)
    # FISTA is given its step, its best λ and its stopping point for nothing.
    eigenvalues = exact.basis.all_eigenvalues().cpu().numpy()
    step = 1 / float(eigenvalues.max())

    def fresh(iterations):
        return VampDeconv(kernel, data["sigma"], prior, iterations)

    def errors(iterates, count):
        return [float((each - x[: len(each)]).square().mean()) for each in islice(iterates, count)]

    paths = {lam: errors(fista(conv, y[:1], lam, step), 100) for lam in (0.05, 0.08, 0.12, 0.17)}
    target = LEVEL * min(path[-1] for path in paths.values())

    def needed(path):
        return next((k for k, error in enumerate(path, 1) if error <= target), len(path))

    lam = min(paths, key=lambda lam: needed(paths[lam]))
    ours, theirs = needed(errors(vamp(fresh(1), y[:1]), 10)), needed(paths[lam])
    print(f"\nTo {target:.2g}: VAMP takes {ours} iterations, and FISTA at λ = {lam}, {theirs}.")
    header("signals", "VAMP with its set-up", "FISTA", "worst gap to state evolution", "errors")
    curve = sparse_error_curve(data["density"])
    predicted = vamp_evolution(curve, eigenvalues, data["sigma"], 1.0, ours)[1:]
    for count in (1, len(y)):
        cold, peer = race(
            lambda: fresh(ours)(y[:count]),
            lambda: after(fista(CircularConv(kernel), y[:count], lam, step), theirs),
        )
        path = errors(vamp(fresh(ours), y[:count]), ours)
        found = (f"{(each.result - x[:count]).square().mean():.2g}" for each in (cold, peer))
        gap = max(abs(path / predicted - 1))
        row(count, cold, against(cold, peer), f"{gap:.1%}", " and ".join(found))


def main(device, only):
    data = DATA | sized({"ny": 250, "length": 256}, {"ny": 24, "length": 16})
    if not only or "agreement" in only:
        header("signals", "prior", "worst gap to state evolution", "risk", "Bayes", "best ridge")
        for is_complex, prior in product((False, True), ("sparse", "soft_threshold", "learned")):
            agreement(device, data | {"complex": is_complex}, prior)
    if not only or "speed" in only:
        speed(device, data | {"complex": False})
