"""Networks: the same layers, data, batch size, steps and precision in two peers."""

import copy
import tempfile
from functools import partial
from pathlib import Path

import expert
import machine
import numpy as np
import plain
import torch
from ours import Run
from real_data import crops, shipped
from timing import near, peers_header, peers_row, race, sized

from denoisers.layers.networks import MLP


def compare(case, settings, device):
    run = Run(settings, device)
    model, config = run.untrained(), run.config["model"]
    result = run.bare().result
    bfloat16 = result["precision"] == "bf16-mixed"
    layout, steps = model.restorer.layout, config["steps"]
    shape = (-1,) if layout.reach is None else layout.patch

    def peer(train):
        source = run.source()
        pairs = *source.pairs("train", source.samples), *source.test
        y, x, test_y, test_x = (side.unflatten(1, shape) for side in pairs)
        network = copy.deepcopy(model.restorer.network).train()
        network = expert.PlainMlp(network) if isinstance(network, MLP) else network
        network = train(network, y, x, config["batch_size"], steps, bfloat16).eval()
        with torch.no_grad():
            restored = torch.cat([network(part) for part in test_y.split(2**16 // source.n)])
        return float((restored - test_x).square().mean())

    peers = (partial(peer, each.train_network) for each in (plain, expert))
    timings = race(run.full, run.bare, *peers)
    dtype = torch.bfloat16 if bfloat16 else torch.float32
    limit = near(timings[1], machine.arithmetic(result["flops"], device, dtype))
    peers_row(f"{case}, {steps} steps", *timings, str(dtype).removeprefix("torch."), limit)


def main(device, only=()):
    peers_header()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "pictures.npy")
        np.save(path, crops(shipped()["photographs"], (108, 108), sized(40, 5)))
        data = f"data.path={path} data.axes=NHW data.sigma=0.1"
        wide = f"model=mlp data=sparse data.n=256 data.alpha=64 model.width={sized(1024, 16)}"
        cases = {
            "`mlp`, sparse data": f"model=mlp data=sparse model.steps={sized(1000, 5)}",
            "a wide `mlp`": f"{wide} model.depth=2 model.steps={sized(200, 2)}",
            "`dncnn`": f"model=dncnn {data} model.steps={sized(100, 2)}",
        }
        for case, settings in cases.items():
            if not only or any(text in case for text in only):
                compare(case, settings, device)
