"""Mini-batch training of the linear and ReLU models: the whole fit, beside two peers."""

import itertools

import expert
import machine
import plain
import torch
from ours import Run, curve
from timing import against, header, near, race, row, sized

EPOCHS = {64: 100, 512: 60, 1000: 40}
PEERS_SHARE = 10  # the peers run one epoch in ten


def compare(device, name, n, batch_size, epochs):
    data = f"data.n={n} data.samples={max(2 * n, 1024)}"
    training = f"model={name} model.batch_size={batch_size} trainer.max_epochs={epochs}"
    run, rectified = Run(f"{data} {training}", device), name == "relu"
    model, (y, x) = run.untrained(), run.pairs()
    # The peers get our start, rate and batches, so that the curves must agree.
    passes = [
        model.source.stream("order", epoch).permutation(len(y)).tensor_split(model.per_pass)
        for epoch in range(epochs // PEERS_SHARE)
    ]
    risk = expert.subspace_risk(model.source.covariance.basis.float(), 0.5, rectified)
    start, lr = model.matrix().detach().float(), model.optimizer.arguments["lr"]
    predicted, bare, making, usual, best = race(
        run.predicted,
        run.bare,
        run.pairs,
        lambda: plain.sgd(start, y, x, passes, lr, risk, rectified),
        lambda: expert.sgd(start, y, x, passes, lr, risk, rectified),
    )
    ours = curve(bare.result)[: len(passes)]
    gap = max((ours / torch.tensor(peer.result) - 1).abs().max() for peer in (usual, best))
    peers = (against(bare, peer.times(PEERS_SHARE) + making) for peer in (usual, best))
    flops = 4 * len(y) * n * (n if rectified else n // 4) * epochs  # linear, in the subspace
    least = machine.arithmetic(flops, device, torch.float32)
    extra = predicted.seconds - bare.seconds
    cost = f"{extra:.2f} s, {extra / bare.seconds:.0%}"
    row(name, n, batch_size, bare, *peers, f"{gap:.0e}", cost, near(bare, least))


def main(device, only=()):
    peers = "plain Lightning", "expert's script"
    header(
        "model", "n", "batch", "ours, bare", *peers, "curves within", "the prediction adds", "limit"
    )
    sizes, batches = sized((EPOCHS, (8, 32, 256)), ({32: 10}, (8,)))
    for name, n, batch_size in itertools.product(("linear", "relu"), sizes, batches):
        if not only or any(text in f"{name} n={n} batch={batch_size}" for text in only):
            compare(device, name, n, batch_size, sizes[n])
