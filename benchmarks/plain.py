"""The baseline: what one would write in plain Lightning. As a script, it is a plain Hydra app."""

import logging
import warnings

import hydra
import lightning
import torch
from hydra.core.config_store import ConfigStore
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Plain(lightning.LightningModule):
    def __init__(self, network, optimizer, risk):
        super().__init__()
        self.network, self.optimizer, self.risk, self.curve = network, optimizer, risk, []

    def training_step(self, batch):
        y, x = batch
        return (self.network(y) - x).square().sum() / len(y)

    @torch.no_grad()
    def on_train_epoch_end(self):
        self.curve.append(float(self.risk(self.network)))

    def configure_optimizers(self):
        return self.optimizer(self.parameters())


def fit(module, batches, device, **limits):
    logging.getLogger("lightning.pytorch").setLevel(logging.ERROR)
    warnings.filterwarnings("ignore", module="lightning")
    off = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    lightning.Trainer(accelerator=device, devices=1, **off, **limits).fit(module, batches)
    return module.curve


def descend(y, x, risk, lr, epochs):
    """Autograd on one resident batch, from zero."""
    layer = nn.Linear(y.shape[1], x.shape[1], bias=False)
    nn.init.zeros_(layer.weight)
    module = Plain(layer, lambda parameters: torch.optim.SGD(parameters, lr), risk)
    return fit(module, DataLoader([(y, x)], batch_size=None), y.device.type, max_epochs=epochs)


def subspace_risk(basis, sigma):
    return lambda layer: (
        ((layer.weight @ basis - basis).square().sum() + sigma**2 * layer.weight.square().sum())
        / basis.shape[1]
    )


def subspace(n, alpha, epochs, device, seed=0):
    torch.manual_seed(seed)
    basis = torch.linalg.qr(torch.randn(n, n // 4, device=device)).Q
    x = torch.randn(round(alpha * n), n // 4, device=device) @ basis.T
    return descend(x + 0.5 * torch.randn_like(x), x, subspace_risk(basis, 0.5), 0.1, epochs)


def minibatches(network, y, x, batch_size, steps, device):
    """A standard DataLoader and AdamW, with no validation and no test."""
    loader = DataLoader(TensorDataset(y.cpu(), x.cpu()), batch_size, shuffle=True)
    fit(Plain(network, torch.optim.AdamW, lambda _: 0), loader, device, max_steps=steps)


if __name__ == "__main__":
    ConfigStore.instance().store(
        "plain", {"n": 1024, "alpha": 2.0, "epochs": 200, "device": "cpu", "seed": 0}
    )
    hydra.main(None, "plain", version_base="1.3")(lambda config: subspace(**config))()
