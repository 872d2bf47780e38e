"""The stronger peers: what an expert would write in plain torch. As a script, a small sweep."""

import sys

import torch


def subspace_risk(basis, sigma, rectified=False):
    """The exact test risk of a matrix. A ReLU cuts half of the outputs to nothing."""

    def risk(w):
        linear = ((w @ basis - basis).square().sum() + sigma**2 * w.square().sum()) / basis.shape[1]
        return float((1 + linear) / 2 if rectified else linear)

    return risk


def subspace(n, samples, device, seed=0):
    """Noisy rows, clean rows and the risk, for the default synthetic data."""
    torch.manual_seed(seed)
    basis = torch.linalg.qr(torch.randn(n, n // 4, device=device)).Q
    x = torch.randn(samples, n // 4, device=device) @ basis.T
    return x + 0.5 * torch.randn_like(x), x, subspace_risk(basis, 0.5)


def descend(y, x, risk, lr, epochs):
    """Full-batch descent from zero on a precomputed YᵀY, so that a step is free of N."""
    rate = 2 * lr / len(y)
    kept, gained = torch.eye(y.shape[1], device=y.device) - rate * y.T @ y, rate * x.T @ y
    w, risks = torch.zeros_like(gained), []
    for _ in range(epochs):
        w = torch.addmm(gained, w, kept)
        risks.append(risk(w))
    return risks


def sgd(start, y, x, passes, lr, risk, rectified):
    """Gradients by hand, added in place. `passes` holds each epoch's batches of row numbers."""
    w, risks = start.clone(), []
    for batches in passes:
        for rows in batches:
            inputs = y.index_select(0, rows)
            output = inputs @ w.T
            error = output - x.index_select(0, rows)
            error = error.mul_(output > 0) if rectified else error
            w.addmm_(error.T, inputs, alpha=-2 * lr / len(rows))
        risks.append(risk(w))
    return risks


def ridge(gram, cross, penalty):
    """By Cholesky, from YᵀY and YᵀX."""
    shifted = gram + penalty * torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    return torch.cholesky_solve(cross, torch.linalg.cholesky(shifted)).T


def tuned_ridge(gram, cross, energy, samples):
    """One eigendecomposition serves every λ of generalised cross-validation. `energy` is ‖X‖²."""
    z, v = torch.linalg.eigh(gram)
    b, lams = cross.T @ v, z.mean() * torch.logspace(-5, 1, 100).to(z)[:, None]
    residual = energy - ((z + 2 * lams) / (z + lams) ** 2) @ b.square().sum(0)
    lam = lams[(residual / (samples - (z / (z + lams)).sum(1)).clamp(min=1e-9) ** 2).argmin()]
    return b / (z + lam) @ v.T


def centred_ridge(y, x):
    """Tuned ridge with an intercept: the matrix and the bias."""
    inputs, targets = y - y.mean(0), x - x.mean(0)
    w = tuned_ridge(inputs.T @ inputs, inputs.T @ targets, targets.square().sum(), len(y) - 1)
    return w, x.mean(0) - w @ y.mean(0)


class PlainMlp(torch.nn.Module):
    """The weights of our MLP, in torch's own layers."""

    def __init__(self, ours):
        super().__init__()
        self.hidden, self.output, self.skip = ours.hidden, ours.output, ours.skip

    def forward(self, y):
        hidden = y
        for layer in self.hidden:
            hidden = layer(hidden).relu_()
        return torch.addmm(self.output.bias, hidden, self.output.weight.T) + self.skip(y)


def train_network(network, y, x, batch_size, steps, bfloat16):
    """Resident batches gathered by index, fused AdamW, and no Trainer."""
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    for rows in torch.randint(len(y), (steps, batch_size), device=y.device):
        with torch.autocast(y.device.type, torch.bfloat16, enabled=bfloat16):
            loss = torch.nn.functional.mse_loss(network(y[rows]), x[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    return network


if __name__ == "__main__":
    n, sizes, seeds, device = sys.argv[1:]
    for samples in sizes.split(","):
        for seed in range(int(seeds)):
            print(descend(*subspace(int(n), int(samples), device, seed), 0.1, 200)[-1])
