import pytest
import skimage.data
import torch
from torch.utils.flop_counter import FlopCounterMode

import denoisers


@pytest.mark.parametrize(
    ("settings", "parameters", "steps", "flops"),
    [
        ("trainer.max_epochs=5", 72, 5, 6 * 64 * 30 * 5),
        ("model.batch_size=10 trainer.max_epochs=2", 72, 6, 6 * 64 * 30 * 2),
        ("model.solver=exact", 72, 1, 30 * 8 * 24 + 512 / 3 + 1024),
        ("model=random_features model.width=3 model.solver=exact", 32, 1, 1440 + 1710 + 9 + 144),
        ("model=mlp model.width=4 model.steps=7 model.validation=0", 140, 7, 6 * 128 * 30 * 7),
    ],
)
def test_costs_are_those_counted_by_hand(train, settings, parameters, steps, flops):
    run = train(f"data.n=8 data.samples=30 {settings}")
    assert (run["parameters"], run["steps"]) == (parameters, steps)
    assert run["flops"] == pytest.approx(flops) and run["seconds"] > 0


def test_deconvolution_counts_its_penalties_and_its_frequencies(train):
    run = train("model=deconv data.ny=6 data.length=16 data.kernel_width=4 trainer.max_epochs=3")
    assert (run["parameters"], run["steps"]) == (16, 3)
    assert run["flops"] == pytest.approx(4 * 16 * (6 * 9 + 9 + 4 * 18 * 8 * 3))


def test_a_networks_flops_are_near_those_of_a_real_forward_and_backward_pass():
    picture, sizes = skimage.data.camera()[:128], {"width": 8, "depth": 2, "batch_size": 3}
    model = denoisers.fit(picture, 0.1, steps=4, patch=32, **sizes)
    network = model.network.requires_grad_()
    with FlopCounterMode(display=False) as counter:
        network(torch.rand(3, 1, 32, 32)).sum().backward()
    assert model.result["flops"] == pytest.approx(4 * counter.get_total_flops(), rel=0.05)
