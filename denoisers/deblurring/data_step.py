"""The linear half of deblurring: the least change to a guess that explains the blurred data."""

from math import inf

import torch
from torch import Tensor
from torch.nn import functional

from denoisers.deblurring.brightness import Brightness
from denoisers.deblurring.filters import Filters, filters_for
from denoisers.noise.correlation import noise_spectrum
from denoisers.noise.measurement import MeasuredNoise

_MOST_ITERATIONS = 50
_NEGLIGIBLE = 0.15  # a gain, in units of the noise over the widest spread
_TOLERANCE = 0.025
# A volume's denoiser averages more, and bears a rougher solve, unless the guess's variance is
# somewhere `_EVEN` times its usual size. Noise above the share `_EASY` of it needs one iteration.
_TOLERANCE_IF_EVEN, _EVEN, _EASY = 0.12, 6.0, 0.05
_LEAST_COLOUR = 0.05  # no frequency is taken to be free of noise


class DataStep:
    """Minimises (y − Hx)ᵀN⁻¹(y − Hx) + (x − guess)ᵀΓ⁻¹(x − guess) over a scene x larger than y.

    H blurs and keeps only what the camera saw, so nothing is assumed of the borders. N is the
    noise's covariance, and the diagonal Γ is the guess's. The answer is guess + ΓHᵀa, where
    (HΓHᵀ + N)a = y − H·guess. That system is circulant but for its edges and its weights, so
    conjugate gradients need few iterations.

    Args:
        y: The blurred data, (channels, *space).
        psf: Has the same spatial axes, sums to one, and has its centre at side//2.
        noise: The noise in `y`.
        brightness: How Γ grows with the guess, if it does.
        widest: The largest spread that will be asked for. It tells which gains are negligible.

    Example:
        step = DataStep(y, psf, noise)
        guess = step.extended(y)
        sharper = step.seen(guess + step.change(guess, spread=0.1))
    """

    def __init__(
        self,
        y: Tensor,
        psf: Tensor,
        noise: MeasuredNoise,
        brightness: Brightness | None = None,
        widest: float = inf,
    ) -> None:
        self.y, self.sides = y.contiguous(), psf.shape
        self.noise, self.brightness = noise, brightness
        self.scene = [n + k - 1 for n, k in zip(y.shape[1:], psf.shape, strict=True)]
        self.filters = Filters(self.scene)
        if not noise.correlation:
            self.filters = filters_for(psf.to(y), self.scene, _NEGLIGIBLE * noise.sigma / widest)
        self.adjoint = self.filters.response(psf.flip(list(range(psf.ndim))).to(y))
        self.blur = self.adjoint.conj().resolve_conj()
        self.power = self.adjoint.real.square() + self.adjoint.imag.square()
        self.colour: Tensor | None = None
        if noise.correlation:
            spectrum = noise_spectrum(noise.taps, self.filters.size)
            self.colour = y.new_tensor(spectrum.clip(_LEAST_COLOUR))
        # Where the light is all but gone, a stray photon is no reason to believe in a source.
        self.least_variance = max(noise.least_variance, noise.gain**2)
        self.last: tuple[Tensor, Tensor] | None = None  # a and Hᵀa: a good first direction

    def extended(self, values: Tensor) -> Tensor:
        """Values like `y`, with their edges repeated out to the scene's."""
        padding = [end for k in reversed(self.sides) for end in ((k - 1) // 2, k // 2)]
        return functional.pad(values[None], padding, "replicate")[0]

    def seen(self, scene: Tensor) -> Tensor:
        """The part of a scene that lies where `y` does."""
        sides = zip(self.sides, self.scene, strict=True)
        return scene[:, *(slice((k - 1) // 2, n - k // 2) for k, n in sides)]

    def passed_noise(self, spread: float) -> float:
        """The variance of the noise that a change brings in, as a share of `spread`²."""
        gains = 1 / (1 + (self.noise.sigma / spread) ** 2 / self.power.flatten()[::7])
        return float((gains * (1 - gains)).mean()) * self.filters.share

    def change(
        self, guess: Tensor, spread: float, scale: Tensor | None = None, exact: bool = False
    ) -> Tensor:
        """x − guess, for a guess that is wrong by about `spread`.

        `scale` is `brightness.scale(guess)`, if that is at hand. Unless the answer must be `exact`,
        it is found to a small share of `spread`.
        """
        expected = self._filtered(guess, self.blur)
        variance = self.y.new_full((), (self.noise.sigma / spread) ** 2)
        if self.noise.gain:
            variance = self.noise.variance(expected).clamp_(min=self.least_variance).div_(spread**2)
        doubt, balance = None, self.y.new_ones(())
        if self.brightness:
            doubt = (self.brightness.scale(guess) if scale is None else scale).square()
            balance = self.brightness.scale(expected).reciprocal_()
        floor = float((variance * balance).mul_(balance).mean())
        inverse = 1 / (self.power + floor * (1.0 if self.colour is None else self.colour))
        # Frequencies that the filters leave out must get 1/floor, which needs no filter.
        direct = 1 / floor if self.filters.share < 1 else 0.0
        inverse -= direct
        residual = (self.y - expected).div_(spread)
        a, back_total = torch.zeros_like(self.y), torch.zeros_like(guess)

        def descend(direction: Tensor, back: Tensor | None = None) -> None:
            if doubt is None:
                effect = self._filtered(direction, self.power)
            else:
                back = self._filtered(direction, self.adjoint, self.scene) if back is None else back
                effect = self._filtered(doubt * back, self.blur)
            if self.colour is None:
                effect.addcmul_(variance, direction)
            else:
                deviation = variance.sqrt()
                effect.addcmul_(deviation, self._filtered(deviation * direction, self.colour))
            length = _dot(direction, residual) / (_dot(direction, effect) or 1.0)
            a.add_(direction, alpha=length)
            if doubt is not None and back is not None:
                back_total.add_(back, alpha=length)
            residual.sub_(effect, alpha=length)

        is_even = len(self.sides) == 3 and self.colour is None and not exact
        is_even = is_even and (doubt is None or bool(doubt.max() < _EVEN))
        is_easy = is_even and floor > _EASY
        tolerance = 1e-13 if exact else _TOLERANCE_IF_EVEN if is_even else _TOLERANCE
        if self.last is not None and not is_easy:
            descend(*self.last)
        direction, last_size = self.y.new_zeros(()), 1.0
        for iteration in range(1 if is_easy else _MOST_ITERATIONS):
            balanced = balance * residual
            improved = self._filtered(balanced, inverse).add_(balanced, alpha=direct).mul_(balance)
            if (size := _dot(residual, improved)) <= (iteration > 0) * tolerance**2 * a.numel():
                break
            direction, last_size = improved.add_(direction, alpha=size / last_size), size
            descend(direction)
        self.last = a, back_total
        if doubt is None:
            return self._filtered(a, self.adjoint, self.scene).mul_(spread)
        return (doubt * back_total).mul_(spread)

    def _filtered(self, values: Tensor, gains: Tensor, kept: list[int] | None = None) -> Tensor:
        return self.filters(values, gains, kept or list(self.y.shape[1:])).contiguous()


def _dot(a: Tensor, b: Tensor) -> float:
    return float(a.flatten() @ b.flatten())
