"""Denoisers for VAMP.

Each maps q (batch, channels, T) and its noise's variance (batch, 1, T) to x̂ and the slopes ∂x̂/∂q.
"""

from math import log
from typing import Any

import torch
from torch import Tensor

from denoisers.layers.layout import Layout, Units
from denoisers.layers.restorer import Restorer
from denoisers.layers.storable import StorableLayer

_PROBE_STEP = 0.05  # of the noise's deviation

Described = tuple[str, dict[str, Any]]


def described(layer: StorableLayer) -> Described:
    """A layer's kind and settings, as a layer that holds it stores them."""
    return type(layer).__name__, layer.settings


def built(layer: StorableLayer | Described) -> StorableLayer:
    """The layer itself, or a new one from its description."""
    return layer if isinstance(layer, StorableLayer) else StorableLayer.kinds[layer[0]](**layer[1])


def squared(values: Tensor) -> Tensor:
    """|values|², without the square root that `abs` would take."""
    if values.is_complex():
        return values.real.square().addcmul_(values.imag, values.imag)
    return values.square()


def _half_parts(q: Tensor) -> float:
    """A Gaussian's log density is this times −log(variance) − |q|²/variance."""
    return 1.0 if q.is_complex() else 0.5


class SparsePrior(StorableLayer):
    """The posterior mean of samples that are Gaussian with probability `density`, or else zero.

    `power` is the mean square over all samples.

    Example:
        estimate, slopes = SparsePrior(density=0.1, power=1.0)(q, variance)
    """

    def __init__(self, density: float, power: float) -> None:
        super().__init__()
        self.settings = {"density": density, "power": power}
        self.slab, self.log_odds = power / density, log(density / max(1 - density, 1e-300))

    def forward(self, q: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        wiener, half = self.slab / (self.slab + noise), _half_parts(q)
        contrast = squared(q).mul_(wiener / noise)
        odds = self.log_odds - half * torch.log1p(self.slab / noise)
        present = torch.add(odds, contrast, alpha=half).sigmoid_()
        gain = present * wiener
        return q * gain, torch.addcmul(gain, gain, contrast.mul_(1 - present))


class SoftThreshold(StorableLayer):
    """Shrinks each magnitude by `threshold` times the noise's deviation.

    Example:
        estimate, slopes = SoftThreshold(1.3)(q, variance)
    """

    def __init__(self, threshold: float | None = None) -> None:
        from theory.vamp import THRESHOLD  # restoring files need not wait for SciPy

        super().__init__()
        self.settings = {"threshold": THRESHOLD if threshold is None else threshold}

    def forward(self, q: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        gain = (1 - self.settings["threshold"] * (noise / squared(q)).sqrt()).clamp(min=0)
        kept = gain.sign()
        # A complex value has slope 1 along itself, and `gain` across.
        return q * gain, (kept + gain) / 2 if q.is_complex() else kept


class MixturePrior(StorableLayer):
    """The posterior mean of samples from a mixture of Gaussians, which `fit` learns.

    Example:
        estimate, slopes = MixturePrior(8, is_complex=False).fit(clean, power=1.0)(q, variance)
    """

    weights: Tensor
    means: Tensor
    variances: Tensor

    def __init__(self, components: int, is_complex: bool) -> None:
        super().__init__()
        self.settings = {"components": components, "is_complex": is_complex}
        dtype = torch.complex64 if is_complex else torch.float32
        self.register_buffer("weights", torch.ones(components))
        self.register_buffer("means", torch.zeros(components, dtype=dtype))
        self.register_buffer("variances", torch.ones(components))

    def _memberships(self, q: Tensor, noise: Tensor | float) -> tuple[Tensor, Tensor, Tensor]:
        """Along a new first axis: each component's probability, q less its mean, and its gain."""
        weights, means, variances = (
            each.view(-1, *[1] * q.ndim) for each in (self.weights, self.means, self.variances)
        )
        offsets, total, half = q - means, variances + noise, _half_parts(q)
        logits = torch.addcmul(weights.log() - half * total.log(), squared(offsets), -half / total)
        return logits.softmax(0), offsets, variances / total

    def _denoise(self, q: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        chances, offsets, gains = self._memberships(q, noise)
        removed = offsets * (1 - gains)
        mean = (removed * chances).sum(0)
        # The slope of a posterior mean is the posterior's variance over the noise's.
        return q - mean, (chances * (gains + squared(removed - mean) / noise)).sum(0)

    def forward(self, q: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        step = max(2**14 // q[0].numel(), 1)  # so that every component's copy stays in the cache
        estimates, slopes = zip(*map(self._denoise, q.split(step), noise.split(step)), strict=True)
        return torch.cat(estimates), torch.cat(slopes)

    def fit(self, clean: Tensor, power: float, rounds: int = 60) -> "MixturePrior":
        """Expectation-maximisation on these samples, from components of every scale.

        The last component stays broad and counts as one more sample, so that no value which
        training did not meet is held impossible. `power` is the signal's mean square, which a few
        sparse samples can miss by far.
        """
        values, count = clean.flatten(), len(self.weights)
        scales = torch.logspace(-4, 1, count, device=values.device)
        sides = 1 - 2 * (torch.arange(count, device=values.device) % 2)
        self.weights = torch.ones_like(scales)
        self.variances, self.means = power * scales, (sides * (power * scales).sqrt()).to(values)
        self.means[-1], self.variances[-1] = 0, max(float(squared(values).max()), power)
        for _ in range(rounds):
            chances = self._memberships(values, 1e-10 * power)[0]
            totals = chances.sum(1).clamp(min=1e-10)
            means = (chances * values).sum(1) / totals
            spreads = (chances * squared(values - means[:, None])).sum(1) / totals
            spreads += power / (1 + totals) ** 2  # a few samples are no evidence of a spike
            self.means[:-1], self.variances[:-1] = means[:-1], spreads[:-1]
            totals[-1] += 1
            self.weights = totals / totals.sum()
        return self


class NetworkPrior(StorableLayer):
    """A denoiser of signals that was trained at `sigma`, on q scaled to have that much noise.

    It takes each channel, and each part of a complex one, as a signal. A random probe measures its
    slope. `layout` and `units` are those of the network's `Restorer`, as plain tuples.

    Example:
        NetworkPrior(model.network, astuple(model.layout), tuple(model.units), model.sigma)
    """

    def __init__(
        self, network: StorableLayer | Described, layout: Any, units: Any, sigma: float
    ) -> None:
        super().__init__()
        network = built(network)
        self.settings = {"layout": layout, "units": units, "sigma": sigma}
        self.settings["network"] = described(network)
        self.restorer = Restorer(network, Layout(*layout), Units(*units)).eval()

    def train(self, mode: bool = True) -> "NetworkPrior":
        return super().train(False)  # batch normalisation must keep its statistics

    def forward(self, q: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        if q.is_complex():
            parts, slopes = self(torch.cat([q.real, q.imag], 1), noise / 2)
            return torch.complex(*parts.chunk(2, 1)), slopes.unflatten(1, (2, -1)).mean(1)
        sigma, seeded = self.settings["sigma"], torch.Generator().manual_seed(0)
        signs = torch.randn(q.shape[1:], generator=seeded, device="cpu").sign().to(q.device)
        scale, probe = noise.sqrt() / sigma, _PROBE_STEP * sigma * signs
        scaled = self.restorer.like_weights(q / scale)
        estimate, probed = self.restorer(scaled), self.restorer(scaled + probe)
        return estimate * scale, ((probed - estimate) / probe).to(q.dtype)
