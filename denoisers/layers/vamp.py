"""Deconvolution with any prior, by vector approximate message passing."""

import copy
from math import ceil
from typing import Any, NamedTuple

import torch
from torch import Tensor

from denoisers.errors import UserError
from denoisers.layers.conv import KernelLayer
from denoisers.layers.priors import Described, built, described, squared
from denoisers.layers.storable import StorableLayer
from denoisers.linalg.gram import full_precision
from denoisers.linalg.response_basis import SingularBasis
from denoisers.linalg.response_polynomial import PolynomialRidge

ITERATIONS = 30
_FEWEST_POOLED = 32  # values from which a local noise level or slope is estimated
_DIVERGED = 10  # times the first iteration's τ², which counts as at least 1% of q's power
_REPAYING = 0.4  # signals times iterations, for each output channel, that repay a factorisation
_FEWEST_PROBED = 2**14  # observed values, for one random probe to show the spectrum


class VampState(NamedTuple):
    """x̂; the guess r for the next linear step; and each signal's limit on τ², 0 until it is set."""

    estimate: Tensor
    guess: Tensor
    noise_limit: Tensor


class VampDeconv(KernelLayer, StorableLayer):
    """Recovers X from `CircularConv`'s K∗X in white noise (Rangan, Schniter and Fletcher).

    From r = 0, with m the error of r as the residual shows it:

        q = r + ridge(y − Hr, σ²/m), scaled so that q is x in white noise of variance τ²
        x̂ = η(q, τ)        b = mean of ∂η/∂q        r ← (x̂ − bq)/(1 − b)

    τ and b are local in time. Under a short kernel each stretch of the signal is a problem of its
    own, and one level for all makes the hard stretches diverge.

    Args:
        kernel: (n_y, n_x, k), real or complex. It is factorised at most once, for every λ.
        sigma: The noise's deviation.
        prior: The denoiser η, from `denoisers.layers.priors`.
        iterations: How many to run.

    Example:
        >>> from denoisers.layers.priors import SparsePrior
        >>> layer = VampDeconv(torch.randn(8, 16, 4), 0.1, SparsePrior(density=0.1, power=1.0))
        >>> layer(torch.randn(3, 8, 32)).shape
        torch.Size([3, 16, 32])
    """

    def __init__(
        self,
        kernel: Tensor,
        sigma: float,
        prior: StorableLayer | Described,
        iterations: int = ITERATIONS,
    ) -> None:
        super().__init__(kernel)
        if self.kernel.ndim != 3:
            raise UserError(f"VAMP's kernel must be (n_y, n_x, k), not {tuple(self.kernel.shape)}")
        self.sigma, self.prior, self.iterations = sigma, built(prior), iterations

    @property
    def settings(self) -> dict[str, Any]:  # type: ignore[override]
        plain = {"sigma": self.sigma, "iterations": self.iterations}
        return plain | {"kernel": self.kernel.detach(), "prior": described(self.prior)}

    def for_other_noise(self, ratio: float) -> "VampDeconv":
        other = copy.copy(self)  # it shares the factorisation
        other.sigma = ratio * self.sigma
        return other

    def forward(self, y: Tensor) -> Tensor:
        """(..., n_y, T) → (..., n_x, T), with no gradient. It raises if VAMP diverges."""
        observed, state = self.start(y)
        for _ in range(self.iterations):
            state = self.step(observed, state)
        return self._batched_like(state.estimate, y)

    @torch.no_grad()
    def start(self, y: Tensor, factorise: bool = False) -> tuple[Tensor, VampState]:
        """What `step` takes: y as the linear stage sees it, and the state at zero.

        The kernel is factorised if these signals repay that, or if `factorise` asks for it.
        """
        batch, grid = self._prepare(y, 0)
        ny, nx, _ = self.kernel.shape
        few = len(batch) * self.iterations < _REPAYING * ny and not factorise
        tries_polynomial = few and ny < nx and ny * grid.size[0] >= _FEWEST_PROBED
        with full_precision(batch.device):
            if self._changed(grid):
                self._stages: dict[type, Any] = {}
            for kind in [PolynomialRidge] * tries_polynomial + [SingularBasis]:
                if kind not in self._stages:
                    self._stages[kind] = kind(self.kernel, grid)
                self.basis = self._stages[kind]
                if self.basis.is_accurate:
                    break
            observed = self.basis.observe(batch)
        zero = batch.new_zeros(len(batch), self.kernel.shape[1], *grid.size)
        return observed, VampState(zero, zero.clone(), zero.real.new_zeros(len(batch)))

    @torch.no_grad()
    def step(self, observed: Tensor, state: VampState) -> VampState:
        """One iteration."""
        with full_precision(observed.device):
            q, noise = self._linear_step(observed, state.guess)
        mean_noise, power = noise.mean((1, 2)), squared(q).mean((1, 2))
        limit = _DIVERGED * mean_noise.maximum(power / 100)
        limit = torch.where(state.noise_limit > 0, state.noise_limit, limit)
        estimate, slopes = self.prior(q, noise)
        if not ((mean_noise <= limit).all() & estimate.sum().isfinite()):
            raise UserError(
                "VAMP diverged: this `prior` does not suit the signal, or too little is observed"
            )
        # A posterior mean keeps 1 − b above τ²/E|q|². Far below that, 1 − b is chance.
        least = noise / 2 / power[:, None, None].maximum(noise)
        rest = (1 - self._local_mean(slopes)).maximum(least)
        return VampState(estimate, q.addcmul_(estimate - q, 1 / rest), limit)

    def _linear_step(self, observed: Tensor, guess: Tensor) -> tuple[Tensor, Tensor]:
        """q, and its noise's variance τ² as (batch, 1, T)."""
        basis, (nx, length) = self.basis, guess.shape[1:]
        v, mean, limits = basis.eigenvalues, basis.mean, torch.finfo(basis.grid.precision)
        rounding = (8 * limits.eps) ** 2 * basis.power(observed) + limits.tiny**0.8
        noise = rounding + self.sigma**2
        residual = basis.residual(observed, guess)
        expected = noise * mean(v > 0)
        # An excess below the noise energy's own fluctuation cannot be told from none.
        excess = (basis.power(residual) - expected).maximum(expected / (nx * length) ** 0.5)
        change, gain = basis.ridge(residual, noise * mean(v) / excess)
        passed = mean(gain * v)
        change, gain = change / passed[:, None, None], gain / passed
        # With an error m in r, τ² is floor + leak·m, and the change has the power τ² + m.
        floor = (noise * mean(gain.square() * v))[:, None, None]
        unseen = max(1 - len(self.kernel) / nx, 0)
        leak = (mean((gain * v - 1).square()) + unseen)[:, None, None]
        m = (self._local_mean(squared(change)) - floor).clamp(min=0) / (1 + leak)
        return guess + change, floor + leak * m

    def _local_mean(self, values: Tensor) -> Tensor:
        """Over all channels and over the times that the kernel couples: (batch, 1, T)."""
        (_, nx, k), length = self.kernel.shape, values.shape[-1]
        lags = torch.fft.fftfreq(length, 1 / length, dtype=values.dtype, device=values.device)
        window = (max(k, ceil(_FEWEST_POOLED / nx)) - lags.abs()).clamp(min=0)
        spectrum = torch.fft.rfft(values.mean(1, keepdim=True)) * torch.fft.rfft(window)
        return torch.fft.irfft(spectrum, length) / window.sum()
